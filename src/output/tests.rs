use std::collections::BTreeSet;
use std::sync::Arc;

use super::*;
use crate::fetch::ErrorCode;
use crate::layout::CrawlDir;
use crate::process::PageResult;
use crate::spill::Spool;
use crate::store::{Error, Position, Unsynced};
use crate::urldb::JournalOffset;

fn spool() -> Spool {
    Spool::new(Arc::new((&std::env::temp_dir()).into()), 1000)
}

fn page(number: u32) -> Page {
    let content =
        (0..number * 40).map(|n| format!("{:x}\n", n.wrapping_mul(0x9e37_79b9))).collect();
    Page { content: Some(content), ..Page::new(format!("http://a/{number}"), None, number) }
}

#[test]
fn the_records_between_any_two_checkpoints_can_be_read_back() {
    for compress in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let dir = CrawlDir::named(folder.path());
        let options = OutputOptions { compress, rotate_size: 5000, ..OutputOptions::default() };
        let mut outputs = Outputs::open(&dir, &options, &OutputMark::default()).unwrap();
        let (files, mut ends) = (PageFiles::new(dir.root(), compress), vec![Position::default()]);
        for number in 0..30 {
            let result = PageResult::from(Record::new(page(number), spool()).unwrap());
            outputs.write(&result, JournalOffset(0)).unwrap();
            if number % 3 == 2 {
                ends.push(outputs.mark(&mut Unsynced::default()).unwrap().end(files.kind()));
            }
        }
        assert_eq!(ends[10].file > 2, compress);
        for (first, last) in (0..=10).flat_map(|last| (0..=last).map(move |first| (first, last))) {
            let mut read = Vec::new();
            let take = |line: &[u8]| {
                read.push(serde_json::from_slice::<Page>(line).unwrap());
                Ok::<_, Error>(true)
            };
            files.for_each_line(ends[first]..ends[last], take).unwrap();
            assert!(read.into_iter().eq((3 * first as u32..3 * last as u32).map(page)));
        }
    }
}

#[test]
fn an_error_that_is_found_late_reaches_the_line() {
    let mut record = Record::new(page(9), spool()).unwrap();
    record.set_error(ErrorCode::RedirectLoop, "round".into(), spool).unwrap();
    let mut line = Vec::new();
    record.line().for_each(|piece| Ok::<_, Error>(piece).map(|piece| line.extend(piece))).unwrap();
    let expected =
        Page { error: Some(ErrorCode::RedirectLoop), message: Some("round".into()), ..page(9) };
    assert!(record.has_failed() && serde_json::from_slice::<Page>(&line).unwrap() == expected);
}

#[test]
fn outputs_share_no_name_or_path() {
    let dir = CrawlDir::named("crawl".as_ref());
    let paths = BTreeSet::from(OUTPUTS.map(|kind| (kind.files)(&dir).path().shown().to_owned()));
    assert_eq!(
        [paths.len(), BTreeSet::from(OUTPUTS.map(|kind| kind.name)).len()],
        [OUTPUTS.len(); 2]
    );
}

//! The input is tried as a journal file, and as the payloads of well-framed records. Reading
//! either gives values or an error, and every path of referrers ends.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use bloomcrawl::fuzzing::{Access, Error, Log, LogReader, TableMark, Unsynced, UrlId, UrlTable};
use tempfile::TempDir;

static DIR: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

fn read(dir: &Path, journal_bytes: u64) -> Result<(), Error> {
    let mark = TableMark { journal_bytes, ..TableMark::default() };
    let mut table = UrlTable::open(&dir.into(), mark, Access::Read)?;
    table.verify(|| true).expect("what replays is sound");
    for id in (0..table.len()).map(UrlId) {
        let status = table.status(id)?;
        let mut next = table.entry(status).ok().and_then(|entry| entry.referrer);
        while let Some(offset) = next {
            next = table.referrer(offset).ok().and_then(|(_, referrer)| referrer);
            assert!(next < Some(offset));
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (dir, path) = (DIR.path(), DIR.path().join("journal"));
    std::fs::write(&path, input).unwrap();
    _ = read(dir, input.len() as u64);

    let mut log = Log::open(path.as_path().into(), 0, Access::Write).unwrap();
    let mut rest = input;
    while let Some((&length, tail)) = rest.split_first() {
        let payload;
        (payload, rest) = tail.split_at(tail.len().min(length.into()));
        let offset = log.append(|out| out.extend(payload)).unwrap();
        assert_eq!(LogReader::random().read(&log, offset).unwrap(), payload);
    }
    _ = read(dir, log.mark(&mut Unsynced::default()).unwrap());
});

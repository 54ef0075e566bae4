//! The stored crawl in `tests/fixtures`, which every version must open, whole and damaged.

use std::fs;
use std::path::{Path, PathBuf};

use crate::files::{edit, files_below};
use crate::released::{Fixture, OUT, ReleasedCrawl, SITE};

/// The first file in `state/` whose name ends with `part`.
fn state_file(crawl: &ReleasedCrawl, part: &str) -> PathBuf {
    let mut files = files_below(&crawl.dir().join("state")).into_iter();
    files.find(|path| path.to_str().unwrap().ends_with(part)).unwrap()
}

type Damage = fn(&Path);

const DAMAGES: [Damage; 3] = [
    |path| edit(path, |bytes| bytes.iter_mut().skip(600).step_by(9000).for_each(|it| *it ^= 1)),
    |path| edit(path, |bytes| bytes.truncate(500)),
    |path| fs::remove_file(path).unwrap(),
];

#[test]
fn the_first_format_opens_and_resumes() {
    let crawl = ReleasedCrawl::new(Fixture::Stopped);
    let stats = crawl.folder.stats(OUT);
    assert_eq!(stats["status"], "limit_reached");
    let urls = r#"{"seen":1508,"queued":3,"fetched":3,"failed":1,"skipped":1501}"#;
    assert_eq!(stats["urls"], urls.parse::<serde_json::Value>().unwrap());
    assert!(stats["visited"]["disk_bytes"].as_u64().unwrap() > 0);
    assert!(!crawl.resume().exits(0).stderr.contains("damaged"));
    crawl.assert_fetched_only_the_rest();
    crawl.assert_whole();
}

#[test]
fn damage_to_a_derived_file_or_to_one_manifest_is_mended() {
    for name in ["ledger", ".run", "manifest.0", "manifest.1"] {
        for damage in DAMAGES {
            let crawl = ReleasedCrawl::new(Fixture::Stopped);
            damage(&state_file(&crawl, name));
            crawl.resume().exits(0).logs("is damaged");
            crawl.assert_whole();
            assert_eq!(crawl.proxy.count(&format!("{SITE}/")), 0);
            assert!(!crawl.resume().exits(0).stderr.contains("damaged"), "{name}");
        }
    }
}

#[test]
fn damage_that_cannot_be_mended_is_reported_and_costs_no_record() {
    for names in [&["journal"][..], &["manifest.0", "manifest.1"]] {
        for damage in DAMAGES {
            let crawl = ReleasedCrawl::new(Fixture::Stopped);
            names.iter().for_each(|name| damage(&state_file(&crawl, name)));
            for _ in 0..2 {
                crawl.resume().exits(1).logs("is damaged: ");
            }
            assert!(fs::read_to_string(crawl.dir().join("pages.jsonl")).unwrap().contains("/1\""));
        }
    }
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let crawl = ReleasedCrawl::new(Fixture::Stopped);
    edit(&state_file(&crawl, "manifest.1"), |bytes| bytes.insert("bloomcrawl state ".len(), b'9'));
    let before = crawl.files();
    crawl.resume().exits(1).logs("format version 91").logs("upgrade");
    crawl.folder.run(&format!("stats {OUT}")).exits(1).logs("upgrade");
    assert!(crawl.files() == before);
}

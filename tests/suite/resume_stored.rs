//! The stored crawl in `tests/fixtures`, which every version must open, whole and damaged.

use std::fs;
use std::path::{Path, PathBuf};

use crate::cli_support::{Folder, Ran};
use crate::files::{Snapshot, edit, files_below, text_below};
use crate::mock::{Mock, links, redirect, reply};
use crate::support::records;

const SITE: &str = "http://fixture.test";
/// Its default directory.
const OUT: &str = "crawls/fixture.test";

/// A proxy that plays the site which the crawl was made of.
fn proxy() -> Mock {
    Mock::new(|url, _| match url.strip_prefix(SITE).unwrap() {
        "/robots.txt" => reply(200, "User-agent: *\nDisallow: /barred"),
        "/fails" => reply(500, ""),
        "/moved" => redirect("/target"),
        path @ ("/" | "/3") => {
            let own = ["/", "/fails", "/moved", "/barred", "/1", "/2", "/3", "/target"];
            let own = own[..own.len() - usize::from(path == "/")].iter().map(|it| it.to_string());
            links(own.chain((0..1500).map(|number| format!("//o.test/{number}"))))
        }
        _ => links(["/"]),
    })
}

fn stored() -> Folder {
    let folder = Folder::new();
    Snapshot::fixture("crawl-v1").restore(&folder.path(OUT));
    folder
}

fn resume(folder: &Folder, proxy: &Mock) -> Ran {
    folder.run(&format!("crawl {SITE} --max-pages 99 --set fetch.proxy={}", proxy.url("/")))
}

#[track_caller]
fn assert_whole(folder: &Folder) {
    let mut urls: Vec<String> = records(&folder.path(OUT)).into_iter().map(|it| it.url).collect();
    urls.sort();
    assert_eq!(urls.concat().replace(SITE, " "), " / /1 /2 /3 /fails /moved /target");
    let stats = folder.stats(OUT);
    assert_eq!((&stats["status"], &stats["urls"]["seen"]), (&"finished".into(), &1508.into()));
    assert_eq!(text_below(&folder.path(OUT).join("warc")).matches("Type: response").count(), 7);
}

/// The first file in `state/` whose name ends with `part`.
fn state_file(folder: &Folder, part: &str) -> PathBuf {
    let mut files = files_below(&folder.path(OUT).join("state")).into_iter();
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
    let (folder, proxy) = (stored(), proxy());
    let stats = folder.stats(OUT);
    assert_eq!(stats["status"], "limit_reached");
    let urls = r#"{"seen":1508,"queued":3,"fetched":3,"failed":1,"skipped":1501}"#;
    assert_eq!(stats["urls"], urls.parse::<serde_json::Value>().unwrap());
    assert!(stats["visited"]["disk_bytes"].as_u64().unwrap() > 0);
    assert!(!resume(&folder, &proxy).exits(0).stderr.contains("damaged"));
    proxy.got(&format!("{SITE}/2 {SITE}/3 {SITE}/target"));
    assert_whole(&folder);
}

#[test]
fn damage_to_a_derived_file_or_to_one_manifest_is_mended() {
    for name in ["ledger", ".run", "manifest.0", "manifest.1"] {
        for damage in DAMAGES {
            let (folder, proxy) = (stored(), proxy());
            damage(&state_file(&folder, name));
            resume(&folder, &proxy).exits(0).logs("is damaged");
            assert_whole(&folder);
            assert_eq!(proxy.count(&format!("{SITE}/")), 0);
            assert!(!resume(&folder, &proxy).exits(0).stderr.contains("damaged"), "{name}");
        }
    }
}

#[test]
fn damage_that_cannot_be_mended_is_reported_and_costs_no_record() {
    for names in [&["journal"][..], &["manifest.0", "manifest.1"]] {
        for damage in DAMAGES {
            let (folder, proxy) = (stored(), proxy());
            names.iter().for_each(|name| damage(&state_file(&folder, name)));
            for _ in 0..2 {
                resume(&folder, &proxy).exits(1).logs("is damaged: ");
            }
            assert!(
                fs::read_to_string(folder.path(OUT).join("pages.jsonl")).unwrap().contains("/1\"")
            );
        }
    }
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let (folder, proxy) = (stored(), proxy());
    edit(&state_file(&folder, "manifest.1"), |bytes| bytes.insert("bloomcrawl state ".len(), b'9'));
    let before = text_below(&folder.path(OUT));
    resume(&folder, &proxy).exits(1).logs("format version 91").logs("upgrade");
    folder.run(&format!("stats {OUT}")).exits(1).logs("upgrade");
    assert!(text_below(&folder.path(OUT)) == before);
}

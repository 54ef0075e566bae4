//! Crawls that are slow to make by crawling: in several parts, spilled, or of very many hosts.

use std::path::Path;

use url::Url;

use super::{StoredCrawl, UrlState};

use crate::layout::{CrawlDir, Manifest};
use crate::link::{Priority, Role, Via, Vias};
use crate::output::{Page, PageFiles, PageWriter};
use crate::store::{Access, Manifests, Position, Unsynced, create_dir};
use crate::urldb::{
    JournalOffset, Known, Note, State, UrlDb, UrlEntry, UrlId, UrlStatus, UrlTable,
};
use crate::visited::{Fingerprint, MIN_MEMORY, VisitedMap, VisitedOptions};

/// Stores fetched URLs, each with its referrer if it has one, and 1 ms more than the one before.
fn store(dir: &Path, hash_seed: u64, pages: &[(&str, Option<&str>)]) {
    let dir = CrawlDir::named(dir);
    let (state, mut manifest) = (dir.state(), Manifest { hash_seed, ..Manifest::default() });
    create_dir(&state).unwrap();
    let mut table = UrlTable::open(&state, manifest.urls.table, Access::Write).unwrap();
    let files = PageFiles::new(dir.root(), false);
    let mut records = PageWriter::open(files.clone(), Position::default(), 0).unwrap();
    let options = VisitedOptions::default();
    let mut visited = VisitedMap::open_in(
        UrlDb::visited_dir(&state),
        &options,
        MIN_MEMORY,
        &manifest.urls.visited,
    )
    .unwrap();
    for (number, &(url, referrer)) in (0..).zip(pages) {
        let fingerprint = Fingerprint::of(hash_seed, url.as_bytes());
        let key = fingerprint.to_bytes();
        let status = UrlStatus {
            key,
            entry: JournalOffset(0),
            state: State::Fetched(Role::Page),
            http_status: 200,
            vias: Vias::default(),
            revisable: false,
        };
        visited.lookup(&[fingerprint], &mut Vec::new()).unwrap();
        visited.insert(fingerprint, Known::new(UrlId(number), status).0);
        let referrer = table.offer_referrer(referrer);
        let entry = UrlEntry {
            url,
            via: Via::Link,
            priority: Priority::Normal,
            depth: 0,
            referrer,
            chain: &[],
            note: Note::None,
        };
        table.enter(UrlId(number), status, entry).unwrap();
        let page = Page { url: url.into(), elapsed_ms: Some(number), ..Page::default() };
        records.append(format!("{}\n", serde_json::json!(page)).as_bytes()).unwrap();
    }
    manifest.stats.urls.fetched = pages.len() as u64;
    manifest.urls.visited = visited.snapshot().unwrap();
    manifest.urls.table = table.mark(&mut Unsynced::default()).unwrap();
    manifest.outputs.set(files.kind(), records.end(&mut Unsynced::default()).unwrap());
    Manifests::open(&state).unwrap().0.reset(&manifest.to_bytes()).unwrap();
}

#[test]
fn a_path_continues_from_part_to_part() {
    let folder = tempfile::tempdir().unwrap();
    let dirs = ["a", "b", "other"].map(|name| folder.path().join(name));
    let [a, b, a2, b2] = ["http://a/", "http://b/", "http://a/2", "http://b/2"];
    let [hen, egg] = ["http://a/hen", "http://b/egg"];
    store(&dirs[0], 1, &[(a, None), (a2, Some(b)), (hen, Some(egg))]);
    store(&dirs[1], 1, &[(b, Some(a)), (b2, Some(a2)), (egg, Some(hen))]);
    let crawl = StoredCrawl::open_parts(&dirs[..2]).unwrap();
    let answers = crawl.why(&[b2, a, hen].map(|url| Url::parse(url).unwrap())).unwrap();
    assert!(answers.iter().all(|answer| answer.state == Some(UrlState::Fetched)));
    let paths: Vec<_> = answers.into_iter().map(|answer| answer.path).collect();
    assert_eq!(paths, [&[a, b, a2, b2][..], &[a], &[egg, hen]]);
    let overview = crawl.overview(folder.path()).unwrap();
    assert_eq!((overview.stats.urls.fetched, overview.hosts), (6, 2));
    assert_eq!(overview.samples.last().unwrap().urls.fetched, 6);

    store(&dirs[2], 2, &[]);
    assert!(StoredCrawl::open_parts(&dirs).unwrap_err().to_string().contains("not part of"));
}

#[test]
fn hosts_are_ranked_by_all_their_records() {
    let folder = tempfile::tempdir().unwrap();
    let url = |n: u32| format!("http://h{}/{n}", if n.is_multiple_of(10_000) { 0 } else { n });
    let urls: Vec<String> = (0..40_000).map(url).collect();
    store(folder.path(), 1, &urls.iter().map(|url| (&**url, None)).collect::<Vec<_>>());
    let overview = StoredCrawl::open(folder.path()).unwrap().overview(folder.path()).unwrap();
    assert_eq!((overview.hosts, overview.slowest.len()), (39_997, 10));
    let (host, totals) = &overview.largest[0];
    assert_eq!((&**host, totals.records, totals.mean_ms()), ("h0", 4, 15_000.0));
    assert_eq!([&overview.slowest[0].0, &overview.slowest[9].0], ["h39999", "h39990"]);
}

#[test]
fn a_url_is_found_on_either_side_of_a_spill() {
    let folder = tempfile::tempdir().unwrap();
    let urls: Vec<String> = (0..=20_000).map(|n| format!("http://a/{n}")).collect();
    store(folder.path(), 1, &urls[1..].iter().map(|url| (&**url, None)).collect::<Vec<_>>());
    let crawl = StoredCrawl::open(folder.path()).unwrap();
    let spilled =
        Manifest::read(&CrawlDir::named(folder.path())).unwrap().urls.visited.spilled() as usize;
    assert!((2000..20_000).contains(&spilled));
    let asked = [1, spilled, spilled + 1, 20_000, 0].map(|n| Url::parse(&urls[n]).unwrap());
    let paths = || crawl.why(&asked).unwrap().into_iter().flat_map(|answer| answer.path);
    assert!(paths().eq(asked[..4].iter().map(Url::as_str)));
    // As when a running crawl merges its runs just after its manifest was read.
    std::fs::remove_dir_all(UrlDb::visited_dir(&CrawlDir::named(folder.path()).state()).shown())
        .unwrap();
    assert!(paths().eq(asked[..4].iter().map(Url::as_str)));
}

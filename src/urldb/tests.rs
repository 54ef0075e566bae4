use super::*;
use crate::crawl::Stats;
use crate::disk::PinnedPath;
use crate::fetch::ErrorCode;
use crate::link::{Priority, Reason, Role, Via};
use crate::store::{Committer, Manifests, Unsynced};
use crate::visited::{Fingerprint, MIN_MEMORY, VisitedOptions};

const PAGE: State = State::Queued(Role::Page);

/// A database, and what its latest checkpoint saved.
struct Fixture {
    urls: UrlDb,
    dir: PinnedPath,
    saved: (UrlDbMark, Stats),
    _folder: tempfile::TempDir,
}

fn open(dir: &PinnedPath, (mark, stats): &(UrlDbMark, Stats)) -> UrlDb {
    let sizes = UrlDbSizes { visited: &VisitedOptions::default(), memory: MIN_MEMORY };
    UrlDb::open(dir, mark, stats, sizes).unwrap()
}

fn link(url: &str) -> Candidate<'_> {
    let key = Fingerprint::of(0, url.as_bytes());
    Candidate { url, key, via: Via::Link, priority: Priority::High, depth: 2 }
}

impl Fixture {
    fn new() -> Self {
        let (folder, saved) = (tempfile::tempdir().unwrap(), Default::default());
        let dir = folder.path().into();
        Self { urls: open(&dir, &saved), dir, saved, _folder: folder }
    }

    fn add(&mut self, url: &str) -> Result<UrlId, Known> {
        let (link, mut found) = (link(url), Vec::new());
        self.urls.look_up(&[link.key], &mut found).unwrap();
        let add = || self.urls.add(link.key, link.entry(Source::default()), PAGE).unwrap();
        found[0].map_or_else(add, |known| Err(Known(known)))
    }

    fn set(&mut self, id: u64, state: State, http_status: u16, note: Note<'_>) {
        let old = self.urls.status(UrlId(id)).unwrap();
        self.urls.set_state(UrlId(id), old, state, http_status, note).unwrap();
    }

    fn checkpoint(&mut self) -> &Stats {
        let mut unsynced = Unsynced::default();
        self.saved.0 = self.urls.mark(&mut self.saved.1, &mut unsynced).unwrap();
        let mut committer = Committer::new(Manifests::open(&self.dir).unwrap().0);
        committer.begin(unsynced, Vec::new()).and_then(|()| committer.wait().map(drop)).unwrap();
        &self.saved.1
    }
}

#[test]
fn a_reopened_database_has_what_was_committed_and_no_more() {
    for keeps_derived in [true, false] {
        let mut db = Fixture::new();
        (0..9000).for_each(|n| assert_eq!(db.add(&format!("http://a/{n}")).unwrap(), UrlId(n)));
        db.checkpoint();
        db.set(7, State::Skipped(Reason::Robots), 0, Note::Rule("Disallow: /7"));
        db.checkpoint();
        db.set(8, State::Fetched(Role::Page), 200, Note::None);
        db.add("http://a/lost").unwrap();
        assert!(db.saved.0.visited.spilled() > 0);

        if !keeps_derived {
            db.saved.0.forget_derived();
        }
        db.urls = open(&db.dir, &db.saved);
        assert_eq!(db.add("http://a/8").unwrap_err().id(), UrlId(8));
        assert_eq!(db.urls.status(UrlId(8)).unwrap().state, PAGE);
        assert_eq!(db.urls.find(link("http://a/lost").key).unwrap(), None);
        let skipped = db.urls.find(link("http://a/7").key).unwrap().unwrap();
        let entry = link("http://a/7").entry(Source::default());
        assert_eq!(
            db.urls.entry(skipped).unwrap(),
            UrlEntry { note: Note::Rule("Disallow: /7"), ..entry }
        );
        assert_eq!((db.urls.counts().queued, db.urls.deepest()), (8999, 2));
    }
}

#[test]
fn queueing_a_url_again_supersedes_its_record_and_uncounts_it() {
    let mut db = Fixture::new();
    db.add("http://a/").unwrap();
    db.set(0, State::Failed(Role::Page), 503, Note::Error(ErrorCode::HttpStatus, "busy"));
    let stats = db.checkpoint();
    assert_eq!((stats.urls.failed, stats.statuses[&503], stats.errors["http_status"]), (1, 1, 1));
    assert!(!db.urls.has_superseded_records());

    db.set(0, PAGE, 0, Note::None);
    let stats = db.checkpoint();
    assert!(stats.urls.queued == 1 && stats.statuses.is_empty() && stats.errors.is_empty());
    let status = db.urls.status(UrlId(0)).unwrap();
    assert!(db.urls.has_superseded_records() && db.urls.entry(status).unwrap().note == Note::None);
}

#[test]
fn deferred_links_are_bounded_and_can_be_put_back_in_order() {
    let urls: Vec<String> = (0..100).map(|n| format!("http://a/{n}")).collect();
    let mut deferred = DeferredLookups::new(2000);
    let kept = urls.iter().take_while(|url| deferred.push(link(url), JournalOffset(9))).count();
    assert!((10..50).contains(&kept));
    deferred.sort_by_key();
    let mut indexes: Vec<usize> = (0..kept).collect();
    assert!(indexes.iter().map(|&index| deferred.get(index).0.key).is_sorted());
    deferred.sort_by_arrival(&mut indexes);
    assert!(indexes.iter().map(|&index| deferred.get(index).0.url).eq(&urls[..kept]));
}

use std::fs;
use std::io::Read;
use std::sync::mpsc::channel;

use super::*;
use crate::disk::PinnedPath;

fn folder() -> (tempfile::TempDir, PinnedPath) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().into();
    (folder, path)
}

#[test]
fn a_log_reopens_at_its_committed_length_and_notices_a_changed_byte() {
    let (_folder, dir) = folder();
    let path = dir.join("log");
    let mut log = Log::open(path.clone(), 0, Access::Write).unwrap();
    let kept = log.append(|out| out.extend(b"kept")).unwrap();
    let committed = log.mark(&mut Unsynced::default()).unwrap();
    log.append(|out| out.extend(b"lost")).unwrap();
    log.mark(&mut Unsynced::default()).unwrap();

    let log = Log::open(path.clone(), committed, Access::Write).unwrap();
    let mut records = LogReader::sequential(0);
    assert_eq!(records.next(&log).unwrap(), Some((kept, &b"kept"[..])));
    assert_eq!(records.next(&log).unwrap(), None);

    let mut bytes = path.read().unwrap();
    assert_eq!(bytes.len() as u64, committed);
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path.shown(), bytes).unwrap();
    assert!(matches!(LogReader::random().read(&log, kept), Err(Error::Damaged { .. })));
    assert!(matches!(Log::open(path, committed + 1, Access::Read), Err(Error::Damaged { .. })));
}

#[test]
fn a_torn_manifest_leaves_the_one_before() {
    let (_folder, dir) = folder();
    let (mut files, found) = Manifests::open(&dir).unwrap();
    assert!(found.is_none());
    ["first", "second", "third"].iter().for_each(|body| files.write(body.as_bytes()).unwrap());
    let latest = || Manifests::open(&dir).unwrap().1.map(|it| (it.body, it.other_lost)).unwrap();
    assert_eq!(latest(), ("third".into(), false));
    let newest = dir.join("manifest.0");
    let torn = String::from_utf8(newest.read().unwrap()).unwrap().replace("third", "thi\0\0");
    fs::write(newest.shown(), torn).unwrap();
    assert_eq!(latest(), ("second".into(), true));
}

#[test]
fn what_follows_a_commit_sees_its_manifest_and_can_fail_it() {
    let (_folder, dir) = folder();
    let mut committer = Committer::new(Manifests::open(&dir).unwrap().0);
    let (mut unsynced, (report, seen)) = (Unsynced::default(), channel());
    unsynced.afterwards(Box::new(move || {
        report.send(Manifests::open(&dir)?.1.map(|it| it.body)).unwrap();
        Err(Error::InUse { path: "it".into() })
    }));
    committer.begin(unsynced, "body".into()).unwrap();
    assert!(matches!(committer.wait(), Err(Error::InUse { .. })));
    assert_eq!(seen.recv().unwrap(), Some("body".into()));
}

#[test]
fn a_series_is_cut_back_only_over_its_own_tail() {
    let (_folder, dir) = folder();
    let series = Series { dir: dir.join("parts"), extension: "txt" };
    let mut files = Rotating::open(series.clone(), Position::default()).unwrap();
    files.current().append(b"saved ").unwrap();
    let saved = files.mark(&mut Unsynced::default()).unwrap();
    files.current().append(b"own").unwrap();
    files.rotate().unwrap();
    files.current().append(b"own").unwrap();
    files.mark(&mut Unsynced::default()).unwrap();

    let set = FileSet::Series(series.clone());
    let check = || set.check_tail(saved, &|tail| Ok(tail.bytes().flatten().eq(*b"own")));
    for (file, foreign, own) in [(0, "SAVED own", "saved own"), (1, "other", "own")] {
        fs::write(series.path(file).shown(), foreign).unwrap();
        assert!(matches!(check(), Err(Error::ForeignBytes { .. })), "{foreign}");
        fs::write(series.path(file).shown(), own).unwrap();
    }
    check().unwrap();
    Rotating::open(series.clone(), saved).unwrap();
    assert!(series.path(0).read().unwrap() == b"saved " && !series.path(1).exists());
}

#[test]
fn a_lock_has_one_holder_until_it_is_dropped() {
    let (_folder, dir) = folder();
    let lock = Lock::take(&dir).unwrap();
    assert!(Lock::is_held(&dir) && matches!(Lock::take(&dir), Err(Error::InUse { .. })));
    drop(lock);
    Lock::take(&dir).unwrap();
}

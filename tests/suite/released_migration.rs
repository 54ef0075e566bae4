//! The migration of a crawl from format 1, stopped at every point.

use bloomcrawl::crawl::{Crawl, Options};

use crate::files::{Snapshot, edit};
use crate::released::{Fixture, OUT, ReleasedCrawl};

const JOURNAL: &str = "state/journal";
const MANIFESTS: [&str; 2] = ["state/manifest.0", "state/manifest.1"];

/// The format version and the sequence number in a manifest's first line.
fn heading(manifest: &[u8]) -> (u64, u64) {
    let text = String::from_utf8_lossy(manifest);
    let number = |index| text.split(' ').nth(index).unwrap().parse().unwrap();
    (number(2), number(3))
}

/// The files as the migration leaves them, before the crawl runs.
fn migrate(crawl: &ReleasedCrawl) -> Snapshot {
    let mut options = Options::new(crawl.dir());
    (options.output.warc, options.output.save_links) = (true, true);
    options.fetch.proxy_from_env = false;
    drop(Crawl::open(options).unwrap());
    crawl.files()
}

/// What a write of `new` over `old` can leave: any beginning, or only some of its sectors.
fn torn(old: &[u8], new: &[u8]) -> Vec<Vec<u8>> {
    let end = new.trim_ascii_end().len();
    // Up to the version, through the sequence number, into the hash, and through the body.
    let beginnings = [18, 21, 30, 512, end - 1].map(|cut| [&new[..cut], &old[cut..]].concat());
    let without_first_sector = [&old[..512], &new[512..]].concat();
    beginnings.into_iter().chain([without_first_sector]).collect()
}

/// The directory at each point between `before` and `after`: the journal grows, and then each
/// manifest is written over, the older first.
fn points_between(before: &Snapshot, after: &Snapshot) -> Vec<(String, Snapshot)> {
    let mut points = Vec::new();
    let mut note = |base: &Snapshot, name: &str, bytes: &[u8]| {
        let mut files = base.clone();
        files.0.insert(name.to_owned(), bytes.to_vec());
        points.push((format!("point {}, in {name}", points.len()), files.clone()));
        files
    };
    let mut files = after.clone();
    files.0.extend(MANIFESTS.map(|name| (name.to_owned(), before.0[name].clone())));
    let (saved, journal) = (before.0[JOURNAL].len(), &after.0[JOURNAL]);
    for length in (saved..journal.len()).step_by(47).chain([journal.len()]) {
        note(&files, JOURNAL, &journal[..length]);
    }
    let mut manifests = MANIFESTS;
    manifests.sort_by_key(|name| heading(&after.0[*name]));
    for name in manifests {
        torn(&before.0[name], &after.0[name]).iter().for_each(|it| _ = note(&files, name, it));
        files = note(&files, name, &after.0[name]);
    }
    points
}

fn survives_a_stop_at_any_point(fixture: Fixture) {
    let crawl = ReleasedCrawl::new(fixture);
    let (before, after) = (crawl.files(), migrate(&crawl));
    let newest = MANIFESTS.map(|name| heading(&before.0[name])).into_iter().max().unwrap();
    let mut written = MANIFESTS.map(|name| heading(&after.0[name]));
    written.sort_unstable();
    assert_eq!((newest.0, written), (1, [(2, newest.1 + 1), (2, newest.1 + 2)]));
    for (name, bytes) in &before.0 {
        let may_change = MANIFESTS.contains(&name.as_str());
        assert!(may_change || after.0[name].starts_with(bytes), "{name} was rewritten");
    }

    for (point, files) in points_between(&before, &after) {
        println!("{point}");
        files.restore(&crawl.dir());
        crawl.folder.run(&format!("export {OUT}")).exits(0).prints("/moved\n");
        crawl.resume().exits(0);
        crawl.assert_fetched_only_the_rest();
        crawl.assert_whole();
    }
}

#[test]
fn a_stopped_crawl_migrates_whatever_write_is_torn() {
    survives_a_stop_at_any_point(Fixture::Stopped);
}

#[test]
fn a_killed_crawl_migrates_whatever_write_is_torn() {
    survives_a_stop_at_any_point(Fixture::Killed);
}

#[test]
fn a_crawl_that_needs_a_rewrite_migrates_whatever_write_is_torn() {
    survives_a_stop_at_any_point(Fixture::RewriteNeeded);
}

#[test]
fn a_crawl_with_a_staged_rewrite_migrates_whatever_write_is_torn() {
    survives_a_stop_at_any_point(Fixture::RewriteStaged);
}

/// The first resume is killed before each call of its main thread that changes a file.
#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn a_migration_survives_a_kill_before_any_write() {
    use crate::cli_support::{BINARY, Ran};

    let calls = ["write", "pwrite64", "ftruncate", "/sync$", "/^rename", "/^unlink", "/^mkdir"];
    for fixture in Fixture::ALL {
        let (crawl, mut versions_left) = (ReleasedCrawl::new(fixture), Vec::new());
        for call in calls {
            for nth in 1.. {
                fixture.files().restore(&crawl.dir());
                let mut strace = crawl.folder.program("strace");
                let inject = format!("inject={call}:signal=KILL:when={nth}");
                strace.args(["-o", "trace", "-e", &inject, BINARY, "--quiet"]);
                let ran = Ran::from(strace.args(crawl.resume_line().split(' ')).spawn().unwrap());
                if ran.code.is_some() {
                    ran.exits(0);
                    break;
                }
                println!("{fixture:?}, before {call} {nth}");
                let files = crawl.files();
                versions_left.push(MANIFESTS.map(|name| heading(&files.0[name]).0));
                crawl.resume().exits(0);
                crawl.assert_whole();
            }
        }
        // Kills fell before, between and after the writes of the two manifests.
        let sums: Vec<u64> = versions_left.iter().map(|[one, other]| one + other).collect();
        assert!([2, 3, 4].iter().all(|sum| sums.contains(sum)), "{versions_left:?}");
        let fetched_before = ["/", "/moved", "/1"].map(|it| crate::released::SITE.to_owned() + it);
        assert_eq!(fetched_before.map(|url| crawl.proxy.count(&url)), [0; 3]);
    }
}

fn refuses_respaced_records(fixture: Fixture) {
    for spaced in ["\": ", "\":        "] {
        let crawl = ReleasedCrawl::new(fixture);
        edit(&crawl.dir().join("pages.jsonl"), |bytes| {
            *bytes = String::from_utf8_lossy(bytes).replace("\":", spaced).into();
        });
        let before = crawl.files();
        crawl.resume().exits(1).logs("pages.jsonl");
        assert!(crawl.files() == before, "{fixture:?}");
        assert_eq!(crawl.proxy.connections(), 0);
    }
}

#[test]
fn respaced_records_are_refused_untouched() {
    [Fixture::Stopped, Fixture::Killed].into_iter().for_each(refuses_respaced_records);
}

#[test]
fn respaced_records_that_need_a_rewrite_are_refused_untouched() {
    refuses_respaced_records(Fixture::RewriteNeeded);
}

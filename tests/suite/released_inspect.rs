//! Commands that only read answer for a crawl in format 1, and leave it as it is.

use std::collections::BTreeSet;

use serde_json::json;

use crate::inspect_support::{json_lines, referrers, text};
use crate::released::{Fixture, OUT, ReleasedCrawl, SITE};

fn answers_and_changes_no_byte(fixture: Fixture) {
    let crawl = ReleasedCrawl::new(fixture);
    let run = |line: &str| crawl.folder.run(&line.replace("DIR", OUT).replace('@', SITE));
    let ask = |line: &str| run(line).exits(0).stdout.replace(SITE, "");
    let (away, is_retrying) = (fixture.links_out_of_scope(), fixture.retries_failed());
    let failed = usize::from(!is_retrying);

    let urls = json!({
        "seen": away + 8, "queued": 4 - failed, "fetched": 3, "failed": failed, "skipped": away + 1
    });
    assert_eq!(crawl.folder.stats(OUT)["urls"], urls);
    run("stats DIR").exits(0).prints("3 fetched");

    let cases = [
        ("@/1", "answered", "200 OK"),
        ("@/barred", "robots", "robots.txt line 2: Disallow: /barred"),
        ("http://o.test/9", "out_of_scope", "scope.stay_in"),
        ("@/nowhere", "not_discovered", "nothing that was read so far"),
    ];
    for (url, reason, words) in cases {
        let answer = &json_lines(&ask(&format!("why DIR --json {url}")))[0];
        assert!(answer["reason"] == reason && text(&answer["message"]).contains(words), "{answer}");
    }
    let whys = json_lines(&ask("why DIR --json @/target @/fails"));
    assert_eq!(whys[0]["state"], "queued");
    assert_eq!(whys[0]["path"], json!(["/", "/moved", "/target"]));
    assert_eq!(whys[1]["state"], if is_retrying { "queued" } else { "failed" });

    assert_eq!(ask("export DIR"), "/\n/moved\n/1\n");
    let states = [("fetched", 3), ("queued", 4 - failed), ("all", away + 8)];
    for (state, rows) in states {
        for (format, header) in [("txt", 0), ("jsonl", 0), ("csv", 1)] {
            let line = format!("export DIR --state {state} --format {format}");
            assert_eq!(ask(&line).lines().count(), header + rows, "{line}");
        }
    }

    let broken = [("/fails".to_owned(), vec!["/".to_owned()])].into_iter().take(failed);
    assert_eq!(referrers(&ask("broken DIR --json")), broken.collect());
    run("broken DIR --check").exits(4).prints("not finished");
    if !is_retrying {
        assert_eq!(whys[1]["reason"], "http_status");
        assert!(text(&whys[1]["message"]).contains("500"), "{}", whys[1]);
    }

    assert_eq!(ask("diff DIR DIR"), "");
    run("report DIR -o -").exits(0).prints("fixture.test").prints("302 Found");
    assert_eq!(BTreeSet::from_iter(ask("set uniq DIR").lines()), ["/", "/1", "/moved"].into());

    assert!(crawl.files() == fixture.files());
    assert_eq!(crawl.proxy.connections(), 0);
}

#[test]
fn a_stopped_crawl_is_read_and_left_unchanged() {
    answers_and_changes_no_byte(Fixture::Stopped);
}

#[test]
fn a_killed_crawl_is_read_and_left_unchanged() {
    answers_and_changes_no_byte(Fixture::Killed);
}

#[test]
fn a_crawl_that_needs_a_rewrite_is_read_and_left_unchanged() {
    answers_and_changes_no_byte(Fixture::RewriteNeeded);
}

#[test]
fn a_crawl_with_a_staged_rewrite_is_read_and_left_unchanged() {
    answers_and_changes_no_byte(Fixture::RewriteStaged);
}

/// `/fails` has a record unless it was queued again.
fn reads_only_records_that_count(fixture: Fixture) {
    let (crawl, finished) = (ReleasedCrawl::new(fixture), ReleasedCrawl::new(fixture));
    finished.resume().exits(0);
    let ask = |line: &str| crawl.folder.run(line).exits(0).stdout.replace(SITE, "");
    for format in ["txt", "jsonl", "csv"] {
        let failed = ask(&format!("export {OUT} --state failed --format {format}"));
        assert_eq!(failed.contains("/fails"), !fixture.retries_failed(), "{failed}");
    }
    let changes = json_lines(&ask(&format!("diff {OUT} {} --json", finished.dir().display())));
    assert!(changes.iter().all(|change| change["change"] == "new"), "{changes:?}");
    let new: String = changes.iter().map(|change| text(&change["url"])).collect();
    assert_eq!(new, if fixture.retries_failed() { "/2/3/fails/target" } else { "/2/3/target" });
    assert!(crawl.files() == fixture.files());
}

#[test]
fn uncommitted_and_replaced_records_are_passed_over() {
    for fixture in [Fixture::Stopped, Fixture::Killed, Fixture::RewriteStaged] {
        reads_only_records_that_count(fixture);
    }
}

#[test]
fn records_that_await_a_rewrite_are_passed_over() {
    reads_only_records_that_count(Fixture::RewriteNeeded);
}

//! Resuming after a signal, and with other settings or seeds.

use bloomcrawl::crawl::{Error, Options, Status};
use bloomcrawl::link::StayIn;
use bloomcrawl::output::Content;
use regex::Regex;
use rustix::process::Signal;

use crate::cli_support::{Folder, Ran, send_signal};
use crate::mock::{Mock, html, links, reply, silence, wait_until};
use crate::mock_crawl::{TestCrawl, allow_loopback};

type Change = fn(&mut Options);

/// Two branches of two levels below `/`.
fn tree() -> Mock {
    Mock::new(|path, _| match path {
        "/" => links(["/a/", "/b/"]),
        "/a/" | "/b/" => links(["1", "2", "/"]),
        _ => html(""),
    })
}

#[test]
fn ctrl_c_does_not_wait_for_a_silent_server() {
    let site = Mock::new(|path, request| match (path, request.earlier) {
        ("/silent", 0) => silence(),
        _ => links(["/silent"]),
    });
    let folder = Folder::new();
    // Neither the server nor a time-out ends the request.
    let patient = "--set fetch.timeout=1h --set fetch.idle_timeout=1h";
    let mut child = folder.spawn(&format!("crawl {} -o out {patient}", site.url("/")));
    wait_until(|| site.count("/silent") > 0);
    send_signal(&child, Signal::INT);
    wait_until(|| child.try_wait().unwrap().is_some());
    Ran::from(child).exits(130);
    folder.run("crawl -o out").exits(0);
    site.got("/ /silent /silent");
}

#[test]
fn a_raised_limit_or_wider_scope_takes_up_what_was_left() {
    let limits: [Change; 6] = [
        |options| options.scope.max_pages = Some(3),
        |options| options.scope.max_pages_per_host = Some(3),
        |options| options.scope.max_depth = Some(1),
        |options| options.scope.stay_in = StayIn::Path,
        |options| options.scope.exclude = vec![Regex::new("/b/").unwrap()],
        |options| options.scope.include = vec![Regex::new("/a/").unwrap()],
    ];
    for (index, limit) in limits.into_iter().enumerate() {
        let (site, mut test_crawl) = (tree(), TestCrawl::new(limit));
        assert!(test_crawl.run([site.url("/a/")]).pages.len() <= 4, "{index}");
        test_crawl.options.scope = Default::default();
        let crawled = test_crawl.run([]);
        assert_eq!((crawled.stats.status, crawled.stats.urls.skipped), (Status::Finished, 0));
        site.got("/ /a/ /a/1 /a/2 /b/ /b/1 /b/2");
    }
}

#[test]
fn a_host_limit_counts_earlier_runs() {
    let (site, mut test_crawl) = (tree(), TestCrawl::new(|_| {}));
    for (limit, records) in [(2, 2), (2, 2), (4, 4), (1, 4)] {
        test_crawl.options.scope.max_pages_per_host = Some(limit);
        assert_eq!(test_crawl.run([site.url("/")]).pages.len(), records);
    }
}

#[test]
fn a_narrower_scope_is_obeyed_by_what_was_queued() {
    let (site, mut test_crawl) =
        (tree(), TestCrawl::new(|options| options.scope.max_pages = Some(2)));
    test_crawl.run([site.url("/")]);
    site.got("/ /a/");
    test_crawl.options.scope.max_pages = None;
    test_crawl.options.scope.exclude = vec![Regex::new("/b/|/a/$|2$").unwrap()];
    assert_eq!(test_crawl.run([]).skipped("excluded"), 2);
    site.got("/a/1");
}

#[test]
fn a_new_seed_opens_what_was_skipped_or_only_checked() {
    for check_external in [false, true] {
        let other = tree();
        let site = Mock::page(format!("<a href={}>", other.url("/b/")));
        let test_crawl = TestCrawl::new(|options| {
            allow_loopback(options);
            options.scope.check_external = check_external;
        });
        test_crawl.run([site.url("/")]);
        other.got(if check_external { "/b/" } else { "" });
        assert_eq!(test_crawl.run([other.url("/leaf")]).pages.len(), 9);
        other.got("/leaf / /a/ /a/1 /a/2 /b/ /b/1 /b/2");
        site.got("/");
    }
}

#[test]
fn a_change_that_the_stored_crawl_cannot_honour_is_refused_by_name() {
    let (site, mut test_crawl) =
        (tree(), TestCrawl::new(|options| options.scope.max_pages = Some(1)));
    test_crawl.run([site.url("/")]);
    let stored = test_crawl.options.clone();
    let changes: [(Change, &str); 6] = [
        (|options| options.scope.ignore_params.clear(), "scope.ignore_params"),
        (|options| options.scope.assets = Some(true), "scope.assets"),
        (|options| options.output.content = Content::Text, "output.content"),
        (|options| options.output.save_links = true, "output.save_links"),
        (|options| options.output.warc = true, "output.warc"),
        (|options| options.output.compress = true, "output.compress"),
    ];
    for (change, name) in changes {
        change(&mut test_crawl.options);
        assert!(matches!(test_crawl.open(), Err(Error::FixedSetting { key, .. }) if key == name));
        test_crawl.options = stored.clone();
    }
    (test_crawl.options.scope.max_pages, test_crawl.options.memory_limit) = (None, 64 << 20);
    (test_crawl.options.visited.shards, test_crawl.options.visited.expected_urls) = (3, 5);
    test_crawl.run([]);
    site.got("/ /a/ /a/1 /a/2 /b/ /b/1 /b/2");
}

#[test]
fn retry_failed_leaves_one_record_a_url() {
    let site = Mock::new(|path, request| match (path, request.earlier) {
        ("/", _) => links(["/mended", "/gone", "/broken"]),
        ("/mended", 0) | ("/broken", _) => reply(500, ""),
        ("/gone", _) => reply(404, ""),
        _ => links(["/new"]),
    });
    let mut test_crawl = TestCrawl::new(|_| {});
    test_crawl.run([site.url("/")]);
    assert_eq!(test_crawl.run([]).stats.urls.failed, 2);
    site.got("/ /mended /gone /broken");
    test_crawl.options.retry_failed = true;
    let crawled = test_crawl.run([]);
    site.got("/mended /broken /new");
    assert_eq!(
        ["/mended", "/broken"].map(|path| crawled.page(path).status),
        [Some(200), Some(500)]
    );
    assert_eq!(crawled.stats.statuses, [(200, 3), (404, 1), (500, 1)].into());
}

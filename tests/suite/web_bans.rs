//! Hosts that begin to refuse the crawl, and hosts that only refuse some pages.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bloomcrawl::crawl::Status;

use crate::cli_support::Folder;
use crate::files::text_below;
use crate::mock::{Mock, Reply, Switch, html, links, redirect, reply};
use crate::mock_crawl::{TestCrawl, crawl};

/// A site of 201 pages that gives `refusal` from its 21st request on, until it is told to stop.
fn banning(refusal: fn() -> Reply) -> (Mock, Switch) {
    let ((lift, lifted), requests) = (Switch::pair(), AtomicUsize::new(0));
    let site = Mock::new(move |path, _| match path {
        _ if requests.fetch_add(1, SeqCst) >= 20 && !lifted.is_on() => refusal(),
        "/" => links(0..200),
        _ => html(""),
    });
    (site, lift)
}

#[test]
fn a_ban_keeps_every_url_queued_and_a_resume_fetches_them() {
    let refusals: [fn() -> Reply; 5] = [
        || reply(403, ""),
        || reply(429, ""),
        || html("<title>Just a moment...</title>"),
        || reply(202, "").header("X-Amzn-Waf-Action", "challenge"),
        || redirect("/captcha"),
    ];
    for (refusal, concurrency) in refusals.into_iter().zip([8, 1, 1, 8, 1]) {
        let (site, lift) = banning(refusal);
        let test_crawl =
            TestCrawl::new(|options| options.politeness.host_concurrency = concurrency);
        for _ in 0..2 {
            let stats = test_crawl.run([site.url("/")]).stats;
            assert_eq!((stats.status, stats.urls.queued), (Status::Incomplete, 182));
            assert_eq!(stats.statuses, [(200, 19)].into());
        }
        assert!(site.requests().len() < 80, "{}", site.requests().len());
        lift.turn_on();
        let stats = test_crawl.run([site.url("/")]).stats;
        assert_eq!((stats.status, stats.statuses), (Status::Finished, [(200, 201)].into()));
    }
}

#[test]
fn a_ban_is_named_and_still_known_on_a_resume_whose_urls_no_page_links_to() {
    let ((site, _), folder) = (banning(|| reply(403, "")), Folder::new());
    folder.write(
        "seeds.txt",
        (0..99).map(|n| format!("{}\n", site.url(&format!("/{n}")))).collect::<String>(),
    );
    for _ in 0..2 {
        folder
            .run("crawl seeds.txt -o out --set fetch.retries=0")
            .exits(3)
            .logs("has banned the crawl");
        assert_eq!(folder.stats("out")["urls"]["queued"], 80);
    }
}

#[test]
fn a_ban_that_ends_costs_no_page() {
    let (lift, lifted) = Switch::pair();
    let site = Mock::new(move |path, request| match (path, request.earlier) {
        ("/", _) => links(0..9),
        ("/4", 1) => {
            lift.turn_on();
            reply(403, "")
        }
        ("/5" | "/6" | "/7", _) if !lifted.is_on() => reply(403, ""),
        _ => html(""),
    });
    let crawled = crawl(site.url("/"), |options| options.fetch.retries = 1);
    assert_eq!(
        (crawled.stats.status, crawled.stats.statuses),
        (Status::Finished, [(200, 10)].into())
    );
}

#[test]
fn a_members_area_is_no_ban_and_each_of_its_pages_is_asked_for_once() {
    let site = Mock::new(|path, _| match path {
        "/" => links((0..120).map(|n| format!("/members/{n}")).chain(["/check".into()])),
        "/check" => html("<title>Security checklist</title><a href=/after>"),
        "/robots.txt" | "/after" => html(""),
        _ => reply(403, format!("Only for members: {path}")),
    });
    let test_crawl = TestCrawl::new(|options| options.output.warc = true);
    let stats = test_crawl.run([site.url("/")]).stats;
    assert_eq!((stats.status, stats.statuses), (Status::Finished, [(200, 3), (403, 120)].into()));
    assert!((0..120).all(|n| site.count(&format!("/members/{n}")) == 1));
    assert!(site.count("/") < 15, "{}", site.count("/"));
    let archive = text_below(&test_crawl.options.directory.join("warc"));
    assert_eq!(archive.matches("Only for members").count(), 120);
}

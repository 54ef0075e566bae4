//! How far a crawl goes, and how fast.

use std::num::NonZeroU32;
use std::thread::sleep;
use std::time::{Duration, Instant};

use bloomcrawl::crawl::Status;
use bloomcrawl::fetch::ErrorCode;
use bloomcrawl::link::StayIn;
use regex::Regex;

use crate::mock::{Mock, Switch, html, links, reply, typed, wait_until};
use crate::mock_crawl::{TestCrawl, allow_loopback, crawl};
use crate::support::{records, seeds};

fn wide_site(pages: u32) -> Mock {
    Mock::new(move |path, _| {
        links((1..if path == "/" { pages } else { 0 }).map(|n| format!("/{n}")))
    })
}

#[test]
fn each_form_of_stay_in_takes_in_more() {
    let site = Mock::new(|_, request| {
        let places = ["a.test/d/in", "www.a.test/host", "sub.a.test/domain", "b.test/any"];
        links(
            places.map(|it| format!("//{}", it.replacen('/', &format!(":{}/", request.port()), 1))),
        )
    });
    for (stay_in, more) in [
        (StayIn::Path, ""),
        (StayIn::Host, "/host"),
        (StayIn::Domain, "/host /domain"),
        (StayIn::Any, "/host /domain /any"),
    ] {
        crawl(site.named("a.test", "/d/"), |options| {
            allow_loopback(options);
            options.scope.stay_in = stay_in;
        });
        site.got(&format!("/d/ /d/in {more}"));
    }
}

#[test]
fn assets_come_from_any_host_and_past_the_depth_limit() {
    let cdn = Mock::new(|path, _| match path {
        "/robots.txt" => reply(200, "User-agent: *\nDisallow: /barred"),
        "/s.css" => typed("text/css", "@import 'more.css'; a { background: url(i.png) }"),
        _ => links(["/not-an-asset"]),
    });
    let at = cdn.url("/");
    let site = Mock::page(format!(
        "<img srcset='/w_1,h_2.png 1x, /b.png 2x'><link rel=stylesheet href={at}s.css>\
         <img src={at}barred><img src={at}excluded><a href={at}page><a href=/deep>"
    ));
    crawl(site.url("/"), |options| {
        allow_loopback(options);
        (options.scope.assets, options.scope.max_depth) = (Some(true), Some(0));
        options.scope.exclude = vec![Regex::new("excluded").unwrap()];
    });
    site.got("/ /w_1,h_2.png /b.png");
    cdn.got("/s.css /more.css /i.png");
}

#[test]
fn external_links_are_checked_and_not_followed() {
    let other = Mock::new(|path, _| if path == "/gone" { reply(404, "") } else { links(["/on"]) });
    let at = other.url("/");
    let site = Mock::page(format!("<a href={at}ok><a href={at}gone><a href=//no.invalid/dead>"));
    let crawled = crawl(site.url("/"), |options| {
        allow_loopback(options);
        options.scope.check_external = true;
    });
    other.got("/ok /gone");
    assert_eq!((crawled.stats.status, crawled.page("/gone").status), (Status::Finished, Some(404)));
    assert_eq!(crawled.page("/dead").error, Some(ErrorCode::Dns));
}

#[test]
fn every_trap_ends_and_shows_in_the_statistics() {
    type Onward = fn(&str) -> String;
    let traps: [(&str, Onward); 3] = [
        ("repeated_segments", |_| "more/".to_owned()),
        ("path_too_deep", |path| format!("{}/", path.len())),
        ("url_too_long", |path| format!("{path}{}", "x".repeat(500))),
    ];
    for (reason, onward) in traps {
        let site = Mock::new(move |path, _| links([onward(path)]));
        let stats = crawl(site.url("/"), |_| {}).stats;
        assert_eq!((stats.status, stats.reasons), (Status::Finished, [(reason.into(), 1)].into()));
    }
}

#[test]
fn page_limits_are_exact_at_any_concurrency() {
    let (one, other) = (wide_site(100), wide_site(100));
    let crawled = crawl(one.url("/"), |options| {
        (options.scope.max_pages, options.politeness.host_concurrency) = (Some(5), 64);
    });
    assert_eq!((crawled.pages.len(), crawled.stats.status), (5, Status::LimitReached));
    one.got("/ /1 /2 /3 /4");

    let test_crawl = TestCrawl::new(|options| {
        (options.scope.max_pages_per_host, options.politeness.host_concurrency) = (Some(3), 64);
    });
    assert_eq!(test_crawl.run([one.url("/"), other.url("/")]).skipped("host_limit"), 194);
    [one, other].iter().for_each(|site| site.got("/ /1 /2"));
}

#[test]
fn depth_is_the_shortest_path_even_if_it_answers_last() {
    let site = Mock::new(|path, _| match path {
        "/" => links(["/quick", "/slow"]),
        "/quick" => links(["/between"]),
        "/between" => links(["/target", "/too-deep"]),
        "/slow" => {
            sleep(Duration::from_millis(400));
            links(["/target"])
        }
        _ => links(["/beyond"]),
    });
    let crawled = crawl(site.url("/"), |options| {
        (options.scope.max_depth, options.politeness.host_concurrency) = (Some(2), 8);
    });
    assert_eq!(crawled.page("/target").depth, 2);
    site.got("/ /quick /slow /between /target");
}

#[test]
fn names_on_one_address_share_its_connections() {
    let full = Switch::default();
    let site = Mock::new(move |_, request| {
        if request.at_once == 3 {
            full.turn_on();
        }
        full.wait();
        // A fourth request, if one were sent, would meet these.
        sleep(Duration::from_millis(40));
        html("")
    });
    let test_crawl = TestCrawl::new(|options| options.politeness.address_concurrency = 3);
    let crawled = test_crawl.run((0..30).map(|n| site.named(&format!("h{n}.a.test"), "/")));
    let most = site.requests().iter().map(|request| request.at_once).max().unwrap();
    assert_eq!((crawled.pages.len(), most), (30, 3));
}

#[test]
fn max_rate_holds_across_hosts() {
    let (sites, start) = ([wide_site(10), wide_site(10)], Instant::now());
    let test_crawl = TestCrawl::new(|options| options.politeness.max_rate = Some(20.0));
    assert_eq!(test_crawl.run(sites.iter().map(|site| site.url("/"))).pages.len(), 20);
    // 22 requests, with robots.txt.
    let last = sites.iter().flat_map(Mock::requests).map(|request| request.at).max().unwrap();
    assert!(last - start >= Duration::from_millis(21 * 50));
}

#[test]
fn max_bandwidth_slows_a_body_without_timing_it_out() {
    let (site, start) = (Mock::page(" ".repeat(330_000) + "<a href=/next>"), Instant::now());
    let crawled = crawl(site.url("/"), |options| {
        options.politeness.max_bandwidth = NonZeroU32::new(100_000);
        options.fetch.timeout = Duration::from_secs(2);
    });
    assert_eq!(crawled.page("/").bytes, Some(330_014));
    assert!(site.requests().last().unwrap().at - start >= Duration::from_secs(3));
}

#[test]
fn max_time_ends_a_run_that_is_waiting() {
    let site = wide_site(10);
    let stats = crawl(site.url("/"), |options| {
        options.politeness.delay = Some(Duration::from_secs(3600));
        options.scope.max_time = Some(Duration::from_millis(300));
    })
    .stats;
    assert_eq!((stats.status, stats.urls.queued), (Status::LimitReached, 1));
}

#[test]
fn the_page_stream_holds_the_crawl_back_and_drops_nothing() {
    let site = Mock::new(|path, _| links([path[1..].parse().unwrap_or(0_u64) + 1]));
    let test_crawl = TestCrawl::new(|_| {});
    let mut stream = test_crawl.open().unwrap().stream(seeds([site.url("/")])).unwrap();
    // The site has no end, so only the unread stream can stop the requests.
    let mut requests = 0;
    wait_until(|| {
        sleep(Duration::from_millis(500));
        let before = std::mem::replace(&mut requests, site.requests().len());
        requests > 64 && requests == before
    });
    let mut pages: Vec<_> = stream.blocking().take(requests + 100).collect();
    assert_eq!(pages.len(), requests + 100);
    stream.handle().stop();
    pages.extend(stream.blocking());
    assert_eq!(stream.finish_blocking().unwrap().stats.status, Status::Interrupted);
    assert!(pages == records(&test_crawl.options.directory));
}

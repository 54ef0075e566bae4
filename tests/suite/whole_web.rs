//! Crawls of the practice web, judged by the server's own counts.

use std::time::Duration;

use bloomcrawl::crawl::{MIN_MEMORY_LIMIT, Options, Status};
use bloomcrawl::practice::{PracticeOptions, PracticeWeb};

use crate::mock::{Mock, links};
use crate::mock_crawl::TestCrawl;
use crate::support::{crawl, records};

fn web(options: PracticeOptions) -> PracticeWeb {
    PracticeWeb::start(PracticeOptions { page_bytes: 2000, ..options }).unwrap()
}

#[test]
fn an_overfull_filter_loses_no_page() {
    let web = web(PracticeOptions { pages: 50_000, ..PracticeOptions::default() });
    let dir = tempfile::tempdir().unwrap();
    let mut options = Options { memory_limit: MIN_MEMORY_LIMIT, ..Options::new(dir.path()) };
    (options.visited.expected_urls, options.visited.false_positive_rate) = (100, 0.5);
    options.politeness.host_concurrency = 16;
    let stats = crawl(options, [web.seed()]).stats;
    assert!((0..50_000).all(|page| web.requests(page) == 1), "{:?}", web.tally());
    assert_eq!(records(dir.path()).len(), 50_000);
    assert_eq!(
        (stats.status, stats.urls.seen, stats.visited.count),
        (Status::Finished, 50_000, 50_000)
    );
    assert!(stats.visited.bloom.false_positives > 1000, "{:?}", stats.visited.bloom);
}

#[test]
fn no_server_sees_two_requests_closer_than_the_delay() {
    for (host_concurrency, latency) in [(1, 0), (4, 0), (4, 250)] {
        let (delay, latency) = (Duration::from_millis(80), Duration::from_millis(latency));
        let web = web(PracticeOptions {
            hosts: 50,
            pages: 400,
            latency,
            record_times: true,
            ..PracticeOptions::default()
        });
        let dir = tempfile::tempdir().unwrap();
        let mut options = Options::new(dir.path());
        (options.politeness.delay, options.politeness.host_concurrency) =
            (Some(delay), host_concurrency);
        crawl(options, web.seeds());
        assert!((0..400).all(|page| web.requests(page) == 1));
        assert!(web.tally().least_gap.unwrap() >= delay, "{:?}", web.tally());
    }
}

#[test]
fn https_and_gzip_need_only_the_certificate() {
    let web = web(PracticeOptions {
        hosts: 3,
        pages: 300,
        tls: true,
        gzip: true,
        ..PracticeOptions::default()
    });
    let dir = tempfile::tempdir().unwrap();
    let mut options = Options::new(dir.path().join("crawl"));
    options.fetch.retries = 0;
    let untrusted = crawl(options.clone(), web.seeds()).stats;
    assert_eq!(
        (untrusted.status, untrusted.urls.queued, untrusted.hosts_down),
        (Status::Incomplete, 3, 3)
    );
    assert!(untrusted.down_hosts[0].message.contains("certificate"), "{:?}", untrusted.down_hosts);

    std::fs::write(dir.path().join("ca.pem"), web.ca_pem().unwrap()).unwrap();
    options.fetch.ca_file = Some(dir.path().join("ca.pem"));
    assert_eq!(crawl(options, []).stats.status, Status::Finished);
    assert!((0..300).all(|page| web.requests(page) == 1));
}

#[test]
fn a_link_that_waits_for_a_sweep_of_the_disk_is_not_lost() {
    // The root's links make the set spill. Each later page is then the only way to the next.
    let site = Mock::new(|path, _| match path[1..].parse::<u32>() {
        Ok(100) => links(["/1"]),
        Ok(number) => links([format!("/{}", number + 1)]),
        Err(_) => links((0..700_000).map(|n| format!("//other.test/{n}")).chain(["/1".into()])),
    });
    let mut test_crawl = TestCrawl::new(|options| {
        options.memory_limit = MIN_MEMORY_LIMIT;
        options.politeness.robots = false;
        (options.visited.expected_urls, options.visited.false_positive_rate) = (700_000, 0.9);
    });
    for limit in 2..8 {
        test_crawl.options.scope.max_pages = Some(limit);
        let stats = test_crawl.run([site.url("/")]).stats;
        assert_eq!((stats.status, stats.urls.queued), (Status::LimitReached, 1));
    }
    test_crawl.options.scope.max_pages = None;
    let stats = test_crawl.run([site.url("/")]).stats;
    assert!(stats.visited.spills > 0);
    assert_eq!((stats.status, stats.urls.fetched), (Status::Finished, 101));
    assert_eq!((site.requests().len(), stats.visited.count), (101, 700_101));
}

//! Delays that a host asks for or earns, and what the progress says of a low rate.

use std::thread::sleep;
use std::time::Duration;

use bloomcrawl::crawl::{Limiter, Options};

use crate::cli_support::{Folder, await_log, kill};
use crate::mock::{Mock, html, links, reply, silence, wait_until};
use crate::mock_crawl::{TestCrawl, crawl};
use crate::support::seeds;

fn with_crawl_delay(seconds: u32) -> Mock {
    Mock::new(move |_, _| reply(200, format!("User-agent: *\nCrawl-delay: {seconds}")))
}

#[test]
fn a_crawl_delay_of_a_day_is_neither_waited_out_nor_a_broken_link() {
    let (outside, folder) = (with_crawl_delay(86_400), Folder::new());
    let site = Mock::page(format!("<a href={}>", outside.url("/")));
    let flags = "-o out --check-external --set fetch.allow_networks=127.0.0.1/32";
    folder
        .run(&format!("crawl {} {flags}", site.url("/")))
        .exits(3)
        .logs("86400 s between requests");
    outside.got("");
    folder.run("broken out").exits(0).prints("0 broken of 1 URL checked; 1 unchecked");
}

#[test]
fn a_long_crawl_delay_is_announced() {
    let (site, folder) = (with_crawl_delay(600), Folder::new());
    let mut child = folder.spawn(&format!("crawl {} -o out", site.url("/")));
    assert!(await_log(&mut child, "asks in its robots.txt").contains("600 s"));
    kill(&mut child);
}

#[test]
fn an_automatic_delay_follows_the_response_time_and_never_undercuts_crawl_delay() {
    for (rules, least_ms) in [("", 5 * 60), ("User-agent: *\nCrawl-delay: 0.7", 700)] {
        let site = Mock::new(move |path, _| {
            sleep(Duration::from_millis(60));
            if path == "/robots.txt" { reply(200, rules) } else { links(0..2) }
        });
        crawl(site.url("/"), |options| options.politeness.auto_delay = true);
        let gaps: Vec<_> = site.requests().windows(2).map(|two| two[1].at - two[0].at).collect();
        assert!(gaps.len() == 3 && gaps.iter().all(|gap| gap.as_millis() >= least_ms), "{gaps:?}");
    }
}

#[test]
fn the_progress_names_what_limits_the_rate() {
    type Case = (fn(&mut Options), fn(Limiter) -> bool);
    let cases: [Case; 7] = [
        (|_| {}, |it| matches!(it, Limiter::ResponseTime(_))),
        (|it| it.politeness.auto_delay = true, |it| matches!(it, Limiter::AutoDelay(_))),
        (
            |it| it.politeness.delay = Some(Duration::from_secs(2)),
            |it| matches!(it, Limiter::Delay(_)),
        ),
        (|it| it.politeness.max_rate = Some(2.0), |it| it == Limiter::MaxRate),
        (|it| it.politeness.max_bandwidth = 2000.try_into().ok(), |it| it == Limiter::MaxBandwidth),
        (|it| it.fetch.workers = 1, |it| it == Limiter::Workers),
        (|it| it.politeness.address_concurrency = 1, |it| it == Limiter::AddressConcurrency),
    ];
    let site = Mock::new(|path, _| {
        sleep(Duration::from_millis(50));
        if path == "/" { links(0..2000) } else { html(" ".repeat(3000)) }
    });
    let watch = |test_crawl: TestCrawl, site: &Mock, is_expected: fn(Limiter) -> bool| {
        let urls = ["a.test", "b.test", "c.test"].map(|host| site.named(host, "/"));
        let mut crawl = test_crawl.open().unwrap();
        let (handle, watcher) = (crawl.handle(), crawl.handle());
        crawl.on_seeds_loaded(move || {
            std::thread::spawn(move || {
                wait_until(|| is_expected(watcher.progress().limiter));
                watcher.stop();
            });
        });
        crawl.run(seeds(urls)).unwrap();
        assert!(handle.progress().urls.queued > 0);
    };
    for (change, is_expected) in cases {
        watch(TestCrawl::new(change), &site, is_expected);
    }
    watch(TestCrawl::new(|_| {}), &Mock::new(|_, _| silence()), |it| it == Limiter::SlowHosts);
}

//! Hosts that answer never wait for hosts that do not.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use bloomcrawl::crawl::Options;
use bloomcrawl::output::Content;

use crate::cli_support::{Folder, kill};
use crate::files::read_all;
use crate::mock::{Mock, Switch, html, links, raw, silence, wait_until};
use crate::mock_crawl::{TestCrawl, spawn_limited};
use crate::support::seeds;

/// Crawls a healthy site, which answers only once `stalling` have all been asked, until it is whole.
fn crawl_beside(stalling: &[Mock], asked: impl Fn() -> bool, change: impl FnOnce(&mut Options)) {
    let (begin, begun) = Switch::pair();
    let healthy = Mock::new(move |path, _| match path {
        "/" => {
            begun.wait();
            links(0..40)
        }
        _ => html("word ".repeat(20_000)),
    });
    let mut test_crawl = TestCrawl::new(change);
    test_crawl.options.politeness.robots = false;
    test_crawl.options.fetch.idle_timeout = Duration::from_secs(3600);
    let urls = Vec::from_iter(stalling.iter().chain([&healthy]).map(|site| site.url("/")));
    let mut pages = test_crawl.open().unwrap().stream(seeds(urls)).unwrap();
    wait_until(asked);
    begin.turn_on();
    let origin = healthy.url("/");
    assert!(pages.blocking().take(41).all(|page| page.url.starts_with(origin.as_str())));
    pages.handle().stop();
    pages.finish_blocking().unwrap();
}

#[test]
fn silent_hosts_give_their_workers_up() {
    let silent: Vec<Mock> = (0..10).map(|_| Mock::new(|_, _| silence())).collect();
    let asked = || silent.iter().all(|site| site.count("/") > 0);
    crawl_beside(&silent, asked, |options| options.fetch.workers = 6);
}

#[test]
fn silent_hosts_take_up_none_of_max_pages() {
    let sites = [Mock::new(|_, _| silence()), Mock::new(|_, _| silence()), Mock::endless()];
    let test_crawl = TestCrawl::new(|options| {
        (options.scope.max_pages, options.fetch.idle_timeout) =
            (Some(2), Duration::from_secs(3600));
    });
    assert_eq!(test_crawl.run(sites.each_ref().map(|site| site.url("/"))).stats.urls.fetched, 2);
}

#[test]
fn hosts_that_drip_a_large_body_give_its_memory_up() {
    let text = Arc::new((0..30_000).map(|n| format!("<p>{n}")).collect::<String>());
    let packed = Arc::new(read_all(brotli::CompressorReader::new(text.as_bytes(), 4096, 1, 24)));
    let dripping = |coding: &'static str| {
        let start = Arc::new(if coding == "br" {
            packed[..packed.len() / 2].to_vec()
        } else {
            text.as_bytes().to_vec()
        });
        Mock::new(move |_, _| {
            let start = Arc::clone(&start);
            raw(move |out| {
                write!(out, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n")?;
                write!(out, "Content-Encoding: {coding}\r\n\r\n")?;
                out.write_all(&start)?;
                loop {
                    sleep(Duration::from_millis(10));
                    out.write_all(b" ")?;
                }
            })
        })
    };
    for content in [Content::None, Content::Text] {
        let drips = ["br", "none", "none", "none", "none"].map(dripping);
        let asked = || drips.iter().all(|site| site.count("/") > 0);
        crawl_beside(&drips, asked, |it| {
            (it.memory_limit, it.output.content) = (64 << 20, content)
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn more_hosts_may_drip_than_there_are_temporary_files_for() {
    use bloomcrawl::practice::{HostKind, PracticeOptions, RoughOptions, RoughWeb};

    let web = PracticeOptions {
        hosts: 60,
        pages: 60,
        page_bytes: 100_000,
        links: 0,
        ..Default::default()
    };
    let web = RoughWeb::start(RoughOptions {
        web,
        faults: vec![(HostKind::Drips, 0.5)],
        ..Default::default()
    })
    .unwrap();
    let folder = Folder::new();
    folder
        .write("seeds.txt", web.seeds().iter().map(|seed| format!("{seed}\n")).collect::<String>());
    let names = format!(
        "--set fetch.name_servers={} --set fetch.allow_networks=127.0.0.0/8",
        web.name_server()
    );
    let mut child =
        spawn_limited(&folder, "-n 320", &format!("crawl seeds.txt -o out --quiet {names}"));
    let lines = || {
        std::fs::read_to_string(folder.path("out/pages.jsonl")).unwrap_or_default().lines().count()
    };
    wait_until(|| lines() == 30);
    kill(&mut child);
}

#[test]
fn a_body_that_was_parked_on_disk_comes_whole() {
    let part = |from: u32| {
        (from..from + 9000).map(|n| format!("<a href=#{n}>{n} </a>")).collect::<String>()
    };
    let slow = || {
        Mock::new(move |path, _| match path {
            "/" => raw(move |out| {
                write!(out, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<a href=/first>")?;
                for from in [0, 9000, 18_000] {
                    out.write_all(part(from).as_bytes())?;
                    sleep(Duration::from_millis(100));
                }
                Ok(())
            }),
            _ => html(""),
        })
    };
    let sites = [slow(), slow(), slow(), slow()];
    let test_crawl =
        TestCrawl::new(|it| (it.memory_limit, it.output.content) = (64 << 20, Content::Html));
    let crawled = test_crawl.run(sites.each_ref().map(|site| site.url("/")));
    let whole = format!("<a href=/first>{}", [0, 9000, 18_000].map(part).concat());
    assert_eq!(
        crawled.pages.iter().filter(|page| page.content.as_ref() == Some(&whole)).count(),
        4
    );
    sites.iter().for_each(|site| site.got("/ /first"));
}

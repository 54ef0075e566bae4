//! The order in which URLs are found and answered never changes what a crawl ends with.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use bloomcrawl::crawl::{Options, Status};
use bloomcrawl::link::StayIn;
use bloomcrawl::output::Content;
use regex::Regex;
use twox_hash::XxHash3_64;

use crate::files::gzip;
use crate::mock::{Mock, Reply, Switch, html, links, redirect, reply, sitemap, typed};
use crate::mock_crawl::{TestCrawl, allow_loopback, crawl};

/// Paths, each with its target.
type Redirects = &'static [(&'static str, &'static str)];

#[test]
fn a_sitemap_that_a_page_linked_first_is_still_read() {
    let site = Mock::new(|path, request| {
        let at = |path| format!("http://{}{path}", request.host());
        match path {
            "/" => links(["/s.xml.gz"]),
            "/sitemap.xml" => typed("text/xml", sitemap("sitemapindex", [at("/inner")])),
            "/inner" => typed("text/xml", sitemap("sitemapindex", [at("/s.xml.gz")])),
            "/s.xml.gz" => typed("application/gzip", gzip(sitemap("urlset", [at("/listed")]))),
            "/listed" => html(""),
            _ => reply(404, ""),
        }
    });
    let crawled = crawl(site.url("/"), |options| options.scope.sitemaps = true);
    assert_eq!([crawled.page("/listed").status, crawled.page("/s.xml.gz").status], [Some(200); 2]);
}

#[test]
fn a_page_that_was_only_checked_is_read_when_a_seed_leads_to_it() {
    let docs = Regex::new("/docs/").unwrap();
    for is_in_flight in [false, true] {
        let ((ask, asked), (find, found)) = (Switch::pair(), Switch::pair());
        let site = Mock::new(move |path, _| match path {
            "/docs/a" => links(["/home"]),
            "/start" => redirect("/middle"),
            "/middle" => {
                asked.wait();
                find.turn_on();
                std::thread::sleep(Duration::from_millis(if is_in_flight { 0 } else { 100 }));
                redirect("/home")
            }
            "/home" => {
                ask.turn_on();
                found.wait();
                std::thread::sleep(Duration::from_millis(if is_in_flight { 100 } else { 0 }));
                html("<title>home</title><a href=/docs/b>")
            }
            _ => html(""),
        });
        let test_crawl = TestCrawl::new(|options| {
            options.scope.include = vec![docs.clone()];
            (options.scope.check_external, options.politeness.host_concurrency) = (true, 4);
        });
        let crawled = test_crawl.run([site.url("/docs/a"), site.url("/start")]);
        assert_eq!(crawled.page("/home").title.as_deref(), Some("home"));
        assert_eq!(crawled.page("/docs/b").status, Some(200));
        assert_eq!(crawled.stats.statuses, [(200, 3), (302, 2)].into());
    }
}

#[test]
fn a_new_seed_that_was_fetched_at_the_depth_limit_has_its_links_followed() {
    let site = Mock::new(|_, _| links(["more/"]));
    let test_crawl = TestCrawl::new(|options| options.scope.max_depth = Some(1));
    assert_eq!(test_crawl.run([site.url("/")]).pages.len(), 2);
    let crawled = test_crawl.run([site.url("/more/")]);
    assert_eq!((crawled.pages.len(), crawled.page("/more/more/").depth), (3, 1));
}

#[test]
fn a_page_that_was_read_is_not_asked_for_again_when_it_becomes_a_seed() {
    let (site, test_crawl) = (Mock::page("<a href=/a><a href=/b>"), TestCrawl::new(|_| {}));
    test_crawl.run([site.url("/")]);
    test_crawl.run([site.url("/a"), site.url("/b")]);
    site.got("/ /a /b");
}

const URLS: u64 = 18;

/// A site of pages, redirects, style sheets and sitemaps that point at each other at random.
#[derive(Clone, Copy)]
struct RandomSite(u64);

impl RandomSite {
    fn draw(self, question: &str, below: u64) -> u64 {
        XxHash3_64::oneshot_with_seed(self.0, question.as_bytes()) % below
    }

    /// A quarter are on another host, and `/out/` matches no `include`.
    fn url(self, question: &str, port: &str) -> String {
        let number = self.draw(question, URLS);
        let host = if number % 4 == 3 { "b" } else { "a" };
        let folder = if number % 3 == 2 { "out" } else { "in" };
        format!("http://{host}.test:{port}/{folder}/{number}")
    }

    fn answer(self, path: &str, port: &str) -> Reply {
        let target = |index: u32| self.url(&format!("{path} {index}"), port);
        let targets = || (0..2).map(target);
        match self.draw(path, 12) {
            _ if path == "/robots.txt" => reply(200, format!("Sitemap: {}", target(0))),
            0..4 => redirect(target(0)),
            4 => typed("application/gzip", gzip(sitemap("urlset", targets()))),
            5 => typed("text/xml", sitemap("sitemapindex", targets())),
            6 => typed("text/css", format!("a {{ background: url({}) }}", target(0))),
            7 => html(format!("<meta name=robots content=nofollow>x<a href={}>", target(0))),
            _ => html(format!(
                "x<a href={}><a href={}><img src={}>",
                target(0),
                target(1),
                target(2)
            )),
        }
    }

    fn configure(self, options: &mut Options) {
        allow_loopback(options);
        let (scope, is_on) = (&mut options.scope, |name| self.draw(name, 3) > 0);
        (scope.check_external, scope.sitemaps) = (is_on("check"), is_on("sitemaps"));
        scope.assets = Some(is_on("assets"));
        scope.include = Vec::from_iter(is_on("include").then(|| Regex::new("/in/").unwrap()));
        scope.max_depth = [None, Some(1), Some(2)][self.draw("depth", 3) as usize];
        scope.max_redirects = if is_on("redirects") { 20 } else { 1 };
        (options.politeness.host_concurrency, options.output.content) = (8, Content::Text);
    }
}

/// Crawls a site in three orders, which must agree. Returns how many pages they end with.
fn crawl_in_three_orders(shape: RandomSite) -> usize {
    let order = Arc::new(AtomicU64::new(0));
    let current = Arc::clone(&order);
    let site = Mock::new(move |path, request| {
        let wait = RandomSite(current.load(SeqCst)).draw(path, 4).pow(2);
        std::thread::sleep(Duration::from_millis(wait));
        shape.answer(path, request.port())
    });
    let port = site.address().port().to_string();
    let seeds = ["0", "1", "2"].map(|name| shape.url(name, &port).replace("//b.", "//a."));
    let endings = [0, 1, 2].map(|turn| {
        order.store(shape.0 * 3 + turn as u64, SeqCst);
        let test_crawl = TestCrawl::new(|options| shape.configure(options));
        let seeds = seeds.iter().cycle().skip(turn).take(3).map(|url| url.parse().unwrap());
        // The last order gives each seed a run of its own.
        let crawled = match turn {
            2 => seeds.map(|seed| test_crawl.run([seed])).reduce(|_, later| later).unwrap(),
            _ => test_crawl.run(seeds),
        };
        assert_eq!(crawled.stats.status, Status::Finished);
        let read = crawled.pages.iter().map(|page| (page.url.clone(), page.content.is_some()));
        let ending: BTreeSet<_> = read.collect();
        assert_eq!(ending.len(), crawled.pages.len());
        ending
    });
    assert!(endings.iter().all(|it| *it == endings[0]), "case {}: {endings:#?}", shape.0);
    endings[0].len()
}

/// `CASES=1000` makes it a long run.
#[test]
fn no_order_of_seeds_or_answers_changes_the_pages_that_a_crawl_ends_with() {
    let cases = std::env::var("CASES").map_or(32, |cases| cases.parse().unwrap());
    // The crawls mostly wait, so several run at once.
    let pages: usize = std::thread::scope(|scope| {
        let share =
            |first| (first..cases).step_by(8).map(RandomSite).map(crawl_in_three_orders).sum();
        let threads = [0, 1, 2, 3, 4, 5, 6, 7].map(|first| scope.spawn(move || share(first)));
        threads.into_iter().map(|thread| -> usize { thread.join().unwrap() }).sum()
    });
    assert!(pages as u64 > 5 * cases, "{pages}");
}

/// Every page links to its parent's neighbour and to a child.
fn versions(moved: Redirects) -> Mock {
    Mock::new(move |path, _| match moved.iter().find(|(from, _)| *from == path) {
        Some((_, to)) => redirect(to),
        None => links(["/d/v1.2/a", "/d/other", "/elsewhere"]),
    })
}

#[test]
fn the_answer_to_a_seed_shows_which_directory_it_stands_for() {
    let cases: [(&str, Redirects, &str); 5] = [
        ("/d/v1.2", &[("/d/v1.2", "/d/v1.2/")], "/d/v1.2 /d/v1.2/ /d/v1.2/a"),
        (
            "/d/v1.2",
            &[("/d/v1.2", "/d/v1.2?l"), ("/d/v1.2?l", "/d/v1.2/a")],
            "/d/v1.2 /d/v1.2?l /d/v1.2/a",
        ),
        ("/d/v1.2/", &[("/d/v1.2/", "/d/v1.2")], "/d/v1.2/ /d/v1.2 /d/v1.2/a"),
        ("/d/i.html", &[], "/d/i.html /d/v1.2/a /d/other"),
        ("/d/i", &[("/d/i", "/d/i.html")], "/d/i /d/i.html /d/v1.2/a /d/other"),
    ];
    for (seed, moved, paths) in cases {
        let site = versions(moved);
        let mut test_crawl = TestCrawl::new(|options| {
            (options.scope.stay_in, options.scope.max_pages) = (StayIn::Path, Some(1));
        });
        test_crawl.run([site.url(seed)]);
        test_crawl.options.scope.max_pages = None;
        test_crawl.run([site.url(seed)]);
        site.got(paths);
    }
}

#[test]
fn a_link_that_came_before_its_seed_answered_is_followed() {
    let site = Mock::new(|path, _| if path == "/x/" { links(["/d/other"]) } else { html("") });
    let test_crawl = TestCrawl::new(|options| options.scope.stay_in = StayIn::Path);
    test_crawl.run([site.url("/x/"), site.url("/d/i.html")]);
    site.got("/x/ /d/i.html /d/other");
}

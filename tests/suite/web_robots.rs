//! robots.txt, robots directives and sitemaps.

use std::time::Duration;

use bloomcrawl::crawl::{Options, Status};
use bloomcrawl::output::Content;

use crate::files::gzip;
use crate::mock::{Mock, Switch, hang_up, html, links, redirect, reply, silence, sitemap, typed};
use crate::mock_crawl::{TestCrawl, allow_loopback, crawl};

const RULES: &str = "User-agent: *\nDisallow: /no";

#[test]
fn a_robots_txt_that_is_not_there_allows_everything() {
    for status in [401, 403, 404, 410] {
        let site = Mock::new(move |path, _| match path {
            "/robots.txt" => reply(status, RULES),
            _ => links(["/no"]),
        });
        crawl(site.url("/"), |_| {});
        site.got("/ /no");
    }
}

#[test]
fn pages_wait_for_a_robots_txt_that_fails_at_first() {
    for fault in [|| reply(503, ""), || reply(429, ""), hang_up, silence] {
        let site = Mock::new(move |path, request| match (path, request.earlier) {
            ("/robots.txt", 0) => fault(),
            ("/robots.txt", _) => reply(200, RULES),
            _ => links(["/no", "/yes"]),
        });
        crawl(site.url("/"), |options| {
            (options.fetch.retries, options.fetch.idle_timeout) = (3, Duration::from_secs(2));
        });
        assert_eq!(site.requests()[1].path, "/robots.txt");
        site.got("/ /yes");
    }
}

#[test]
fn a_host_whose_robots_txt_stays_unreachable_is_left_for_later() {
    let (mend, mended) = Switch::pair();
    let site = Mock::new(move |_, _| if mended.is_on() { html("") } else { reply(500, "") });
    let test_crawl = TestCrawl::new(|_| {});
    let stats = test_crawl.run([site.url("/")]).stats;
    assert_eq!((stats.status, stats.urls.queued), (Status::Incomplete, 1));
    assert_eq!(stats.down_hosts[0].message, "robots.txt: the server answered 500");
    site.got("");
    mend.turn_on();
    assert_eq!(test_crawl.run([]).stats.status, Status::Finished);
    site.got("/");
}

#[test]
fn redirected_rules_apply_to_the_first_origin() {
    let other = Mock::new(|path, _| if path == "/2" { redirect("/3") } else { reply(200, RULES) });
    let away = other.url("/2").to_string();
    let site = Mock::new(move |path, _| match path {
        "/robots.txt" => redirect("/1"),
        "/1" => redirect(&away),
        _ => links(["/no", "/yes"]),
    });
    crawl(site.url("/"), allow_loopback);
    site.got("/1 / /yes");
    other.got("/2 /3");
}

#[test]
fn each_scheme_has_its_own_rules() {
    let site = Mock::new(|path, request| match path {
        "/robots.txt" => reply(200, if request.https { RULES } else { "" }),
        _ => links(["http", "https"].map(|it| format!("{it}://{}/no-{it}", request.host()))),
    });
    crawl(site.url("/"), |_| {});
    site.got("/ /no-http");
}

#[test]
fn rules_are_read_by_the_standard() {
    let rules = "\u{feff}User-agent: BloomCrawl\r\nDisallow: /*k=\r\n\r\nUser-agent: *\r\n\
                 Disallow: /\r\n\r\nuser-agent: bloomcrawl/9\r\ndisallow: /b\r\nAllow: /b/open$";
    let site = Mock::new(move |path, _| match path {
        "/robots.txt" => reply(200, rules),
        _ => links(["/a", "/a?k=1", "/b", "/b/open", "/b/open2"]),
    });
    assert_eq!(crawl(site.url("/"), |_| {}).skipped("robots"), 3);
    site.got("/ /a /b/open");
    crawl(site.url("/"), |options| options.politeness.robots = false);
    site.got("/ /a /a?k=1 /b /b/open /b/open2");
    assert_eq!(site.count("/robots.txt"), 1);
}

#[test]
fn crawl_delay_is_obeyed_from_the_first_page() {
    let site = Mock::new(|path, _| match path {
        "/robots.txt" => reply(200, "User-agent: *\nCrawl-delay: 0.4"),
        _ => links(["/a", "/b"]),
    });
    crawl(site.url("/"), |options| options.politeness.host_concurrency = 4);
    let requests = site.requests();
    assert!(requests.windows(2).all(|two| two[1].at - two[0].at >= Duration::from_millis(400)));
    site.got("/ /a /b");
}

#[test]
fn nofollow_bars_a_link_and_not_its_target() {
    let site = Mock::new(|path, _| match path {
        "/" => links(["/meta", "/header", "/open"]),
        "/meta" => html("<a href=/m><a href=/both><meta name=robots content=nofollow>"),
        "/header" => links(["/h"]).header("X-Robots-Tag", "nofollow"),
        "/open" => links(["/both"]).header("X-Robots-Tag", "otherbot: nofollow"),
        _ => html(""),
    });
    let mut test_crawl = TestCrawl::new(|_| {});
    assert_eq!(test_crawl.run([site.url("/")]).skipped("nofollow"), 2);
    site.got("/ /meta /header /open /both");
    test_crawl.options.politeness.nofollow = false;
    test_crawl.run([]);
    site.got("/m /h");
}

/// A site whose pages only its sitemaps name.
fn mapped_site(robots_is_at: &'static str) -> Mock {
    Mock::new(move |path, request| {
        let at = |path: &str| format!("http://{}{path}", request.host());
        let urls = |locations: &[String]| sitemap("urlset", locations);
        match path {
            _ if path == robots_is_at => reply(200, format!("Sitemap: {}", at("/index"))),
            "/robots.txt" => redirect(robots_is_at),
            "/index" => {
                let maps = ["/index", "/blank", "/text.gz", "/plain.gz", "/feed"].map(at);
                typed("text/xml", sitemap("sitemapindex", maps))
            }
            "/blank" => {
                let odd = [format!("<![CDATA[{}]]>", at("/1?a&b")), "http://[".into(), at("/2")];
                html(format!("\n{}", urls(&odd)))
            }
            "/text.gz" => typed("application/gzip", gzip(at("/3\r\n") + &at("/4"))),
            "/plain.gz" => typed("application/x-gzip", urls(&[at("/5?a&amp;b")])),
            "/feed" => {
                let item = format!("<item><link>{}</link></item>", at("/6"));
                typed("application/rss+xml", format!("<rss><channel>{item}</channel></rss>"))
            }
            _ => html(""),
        }
    })
}

const MAPPED: &str = "/index /blank /text.gz /plain.gz /feed /1?a&b /2 /3 /4 /5?a&b /6";

#[test]
fn sitemaps_are_read_when_asked_for_even_on_a_later_run() {
    let site = mapped_site("/robots.txt");
    crawl(site.url("/"), |options| options.scope.sitemaps = true);
    site.got(&format!("/ {MAPPED}"));

    let mut test_crawl = TestCrawl::new(|_| {});
    test_crawl.run([site.url("/")]);
    site.got("/");
    test_crawl.options.scope.sitemaps = true;
    test_crawl.run([]);
    site.got(&format!("/sitemap.xml {MAPPED}"));
}

#[test]
fn a_seed_that_is_a_sitemap_is_always_read() {
    let site = mapped_site("/robots.txt");
    crawl(site.url("/index"), |_| {});
    site.got(MAPPED);
    crawl(site.url("/text.gz"), |_| {});
    site.got("/text.gz /3 /4");
}

#[test]
fn with_robots_off_robots_txt_names_sitemaps_and_holds_nothing_up() {
    let settings = |options: &mut Options| {
        (options.scope.sitemaps, options.politeness.robots) = (true, false);
    };
    let site = mapped_site("/moved/robots.txt");
    crawl(site.url("/"), settings);
    site.got(&format!("/ {MAPPED}"));

    let closed = || reply(200, "User-agent: *\nDisallow: /");
    for robots in [closed, || reply(503, ""), hang_up, || redirect("http://nowhere.invalid/")] {
        let site =
            Mock::new(move |path, _| if path == "/robots.txt" { robots() } else { html("") });
        assert_eq!(crawl(site.url("/"), settings).stats.status, Status::Finished);
        site.got("/ /sitemap.xml");
    }
}

#[test]
fn a_page_that_a_sitemap_redirects_to_is_still_a_page() {
    let site = Mock::new(|path, _| match path {
        "/sitemap.xml" => redirect("/home"),
        _ => html("<p>words"),
    });
    let crawled = crawl(site.url("/"), |options| {
        (options.scope.sitemaps, options.output.content) = (true, Content::Text);
    });
    assert_eq!(crawled.page("/home").content.as_deref().map(str::trim), Some("words"));
}

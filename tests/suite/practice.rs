//! The practice web, checked with a client and a parser that are not the crawler's.

use std::collections::HashSet;
use std::io::Read;
use std::time::Duration;

use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
use scraper::{Html, Selector};
use url::Url;

/// The response's head and body, whose length it checks.
fn get(url: &Url, headers: &str) -> (String, Vec<u8>) {
    let (head, body) = crate::mock::get(url, headers).unwrap();
    assert!(head.contains(&format!("Content-Length: {}\r\n", body.len())), "{head}");
    (head, body)
}

fn links(url: &Url) -> Vec<Url> {
    let page = Html::parse_document(&String::from_utf8(get(url, "").1).unwrap());
    let anchors = Selector::parse("a").unwrap();
    let hrefs = page.select(&anchors).map(|anchor| anchor.attr("href").unwrap());
    hrefs.map(|href| url.join(href.split('#').next().unwrap()).unwrap()).collect()
}

fn walk(start: Url, follow: impl Fn(&Url) -> bool) -> HashSet<Url> {
    let mut seen = HashSet::from([start.clone()]);
    let mut queue = vec![start];
    while let Some(url) = queue.pop() {
        let found = links(&url).into_iter();
        queue.extend(found.filter(|link| follow(link) && seen.insert(link.clone())));
    }
    seen
}

#[test]
fn every_page_is_reachable_and_counted() {
    for (hosts, pages, links) in [(1, 250, 60), (20, 333, 0), (3, 3, 60)] {
        let options = PracticeOptions { hosts, pages, links, page_bytes: 0, ..Default::default() };
        let web = PracticeWeb::start(options).unwrap();
        let all: HashSet<Url> = (0..pages).map(|page| web.url(page)).collect();
        assert_eq!(walk(web.seed(), |_| true), all);
        let tally = web.tally();
        assert_eq!((tally.once, tally.never, tally.repeated, tally.other), (pages, 0, 0, 0));

        web.reset();
        for root in web.seeds() {
            walk(root.clone(), |link| link.origin() == root.origin());
        }
        assert_eq!(web.tally().once, pages);
    }
}

#[test]
fn pages_have_the_stated_size_and_links_and_gzip_holds_the_same_bytes() {
    for page_bytes in [30_000, 1_000_000] {
        let options = PracticeOptions { page_bytes, gzip: true, ..Default::default() };
        let web = PracticeWeb::start(options).unwrap();
        let (plain, packed) =
            (get(&web.url(500), "").1, get(&web.url(500), "Accept-Encoding: br, gzip\r\n").1);
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
        assert!(unpacked == plain);
        assert!(plain.len().abs_diff(page_bytes) < 1500, "{}", plain.len());
        assert!((3..7).contains(&(plain.len() / packed.len())), "{}", packed.len());
        assert_eq!(links(&web.url(500)).len(), 60);
    }
}

#[test]
fn repeats_robots_strays_and_gaps_are_told_apart() {
    let latency = Duration::from_millis(5);
    let options = PracticeOptions { pages: 10, latency, record_times: true, ..Default::default() };
    let web = PracticeWeb::start(options).unwrap();
    get(&web.url(3), "");
    assert_eq!(web.tally().least_gap, None);
    get(&web.url(3), "");
    assert!(get(&web.seed().join("robots.txt").unwrap(), "").1.starts_with(b"User-agent"));
    assert!(get(&web.url(10), "").0.starts_with("HTTP/1.1 404"));
    let tally = web.tally();
    assert_eq!((web.requests(3), tally.repeated, tally.robots, tally.other), (2, 1, 1, 1));
    assert!(tally.least_gap.unwrap() >= latency);
}

#[tokio::test]
async fn every_host_has_a_certificate_from_the_authority() {
    let options = PracticeOptions { hosts: 40, tls: true, ..Default::default() };
    let web = PracticeWeb::start(options).unwrap();
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let authority = reqwest::Certificate::from_pem(web.ca_pem().unwrap().as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([authority]).build().unwrap();
    for page in [0, 39, 79] {
        let body = client.get(web.url(page)).send().await.unwrap().text().await.unwrap();
        assert!(body.contains(&format!("<title>Practice page {page}</title>")));
    }
}

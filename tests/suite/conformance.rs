//! Public test files for encodings, sitemaps and URLs.

use std::path::Path;

use bloomcrawl::parse::{HtmlScanner, LinkKind, SitemapReader};
use encoding_rs::Encoding;
use serde_json::Value;
use url::Url;

pub fn path(name: &str) -> std::path::PathBuf {
    let folder = std::env::var_os("CONFORMANCE_DIR")
        .expect("set CONFORMANCE_DIR to the folder of public test files; see docs/standards.md");
    Path::new(&folder).join(name)
}

pub fn read(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

#[test]
#[ignore = "needs the public test files in CONFORMANCE_DIR"]
fn html5lib_encodings() {
    let case = regex::bytes::Regex::new(r"(?s-u)#data\n(.*?)\n#encoding\n(\S+)").unwrap();
    let mut cases = 0;
    for file in ["tests1.dat", "tests2.dat", "test-yahoo-jp.dat"] {
        for found in case.captures_iter(&read(&format!("html5lib-tests/encoding/{file}"))) {
            let (_, [html, label]) = found.extract();
            for size in [1, usize::MAX] {
                let mut scanner = HtmlScanner::new(None, false);
                html.chunks(size).for_each(|chunk| scanner.push(chunk, &mut |_, _| {}));
                let encoding = scanner.finish(&mut |_, _| {}).encoding;
                assert_eq!(Some(encoding), Encoding::for_label(label), "{}", html.escape_ascii());
            }
            cases += 1;
        }
    }
    assert_eq!(cases, 82);
}

#[test]
#[ignore = "needs the public test files in CONFORMANCE_DIR"]
fn crawler_commons_sitemaps() {
    for (file, entries, last) in [
        ("atom.xml", 2, "http://example.org/2003/12/13/atom03.html"),
        ("sitemap-with-bom.txt", 2, "http://www.domain.com/page2.html"),
        ("sitemap.badns.xml", 2, "http://www.example.com/2"),
        ("sitemap.index.xml", 15, "https://example.com/sitemap.jss?portalCode=10570&lang=en"),
        ("sitemap.ns.xml", 2, "http://www.example.com/2"),
        ("sitemap.txt", 2, "http://www.domain.com/page2.html"),
        ("sitemap.txt.gz", 5, "http://www.example.com/catalog?item=83&desc=vacation_usa"),
        ("xmlSitemap.gz", 5, "http://www.example.com/catalog?item=83&desc=vacation_usa"),
    ] {
        let links = sitemap(file);
        assert_eq!(
            (links.len(), links.last().map(String::as_str)),
            (entries, Some(last)),
            "{file}"
        );
    }
    // Extensions add images, videos and alternates, none of which is an entry.
    let location = regex::Regex::new(r"<loc>\s*(?:<!\[CDATA\[)?([^<\]\s]+)").unwrap();
    let mut files = 0;
    for entry in path("crawler-commons/sitemaps/extension").read_dir().unwrap() {
        let file = format!("extension/{}", entry.unwrap().file_name().display());
        let xml = String::from_utf8(read(&format!("crawler-commons/sitemaps/{file}"))).unwrap();
        let expected: Vec<_> =
            location.captures_iter(&xml).map(|found| found[1].replace("&amp;", "&")).collect();
        assert_eq!(sitemap(&file), expected, "{file}");
        files += 1;
    }
    assert_eq!(files, 9);
}

fn sitemap(file: &str) -> Vec<String> {
    let mut links = Vec::new();
    let mut sink = |kind, link: &str| {
        assert_eq!(kind == LinkKind::Sitemap, file.contains("index"), "{file}");
        links.push(link.to_owned());
    };
    let mut reader = SitemapReader::new();
    let body = read(&format!("crawler-commons/sitemaps/{file}"));
    body.chunks(100).for_each(|chunk| reader.push(chunk, &mut sink));
    assert!(!reader.finish(&mut sink).truncated, "{file}");
    links
}

/// The inputs that the `url` crate gets wrong, as docs/standards.md lists them.
const URL_CRATE_FAULTS: &[&str] = &[
    "http://a.b.c.xn--pokxncvks",
    "http://10.0.0.xn--pokxncvks",
    "http://a.b.c.XN--pokxncvks",
    "http://a.b.c.Xn--pokxncvks",
    "http://10.0.0.XN--pokxncvks",
    "http://10.0.0.xN--pokxncvks",
    "https://xn--/",
    "///test",
    "///\\//\\//test",
    "///example.org/path",
    "///example.org/../path",
    "///example.org/../../",
    "///example.org/../path/../../",
    "///example.org/../path/../../path",
];

#[test]
#[ignore = "needs the public test files in CONFORMANCE_DIR"]
fn web_platform_urls() {
    let cases: Vec<Value> = serde_json::from_slice(&read("wpt/urltestdata.json")).unwrap();
    let is_web = |url: &&str| url.starts_with("http:") || url.starts_with("https:");
    let (mut resolved, mut refused, mut wrong) = (0, 0, Vec::new());
    for case in cases.iter().filter(|case| case.is_object()) {
        let input = case["input"].as_str().unwrap();
        let base = case["base"].as_str().and_then(|base| Url::parse(base).ok());
        let parsed = Url::options().base_url(base.as_ref()).parse(input).ok();
        // A case that must fail, or that has another scheme, must give a crawler nothing to fetch.
        let expected = case["href"].as_str().filter(is_web);
        *if expected.is_some() { &mut resolved } else { &mut refused } += 1;
        if parsed.as_ref().map(Url::as_str).filter(is_web) != expected {
            wrong.push(input);
        }
    }
    assert_eq!((resolved, refused), (244, 644));
    assert_eq!(wrong, URL_CRATE_FAULTS);
}

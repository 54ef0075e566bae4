//! Compares the scanner with the tree that `scraper` builds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use proptest::prelude::*;
use scraper::{Html, Selector};

use super::{LinkKind, of_kind, scan_in};
use crate::parse::seeded::{FOREIGN, TEXT_ELEMENTS, TOKENS, config, soup};

/// Sets, because the tree builder repeats misnested anchors.
fn assert_agrees(html: &str, chunk_size: usize, name: &str) {
    // With scripting on, as scraper has it, noscript would hold text. Links are left to
    // `links_are_found_however_they_are_written`, which says which relations count.
    let html = html.replace("noscript", "span").replace("<link", "<wbr").replace("refresh", "x");
    let tree = Html::parse_document(&html);
    let select = |selector| {
        let selector = Selector::parse(selector).unwrap();
        tree.select(&selector).collect::<Vec<_>>()
    };
    let in_html = |element: &scraper::ElementRef| element.value().name.ns.ends_with("xhtml");
    // By its local name, which SVG's `xlink:href` shares.
    let anchors = select("a")
        .into_iter()
        .filter_map(|anchor| anchor.value().attrs().find(|attr| attr.0 == "href"))
        .map(|attr| attr.1);
    let areas = select("area").into_iter().filter(in_html).filter_map(|area| area.attr("href"));
    let frames = select("iframe").into_iter().filter(in_html).filter_map(|frame| frame.attr("src"));
    let expected: BTreeSet<_> = anchors.chain(areas).chain(frames).collect();
    let title = select("title").into_iter().find(in_html).map(|title| {
        title.text().collect::<String>().split_ascii_whitespace().collect::<Vec<_>>().join(" ")
    });
    for assets in [false, true] {
        let scan = scan_in(chunk_size, html.as_bytes(), Some("utf-8"), assets);
        let found: BTreeSet<_> = of_kind(LinkKind::Page, &scan).into_iter().collect();
        let (missed, invented) = (&expected - &found, &found - &expected);
        assert!(found == expected, "{name}: missed {missed:?}, invented {invented:?}");
        if title.as_ref().is_none_or(|title| title.len() < 1000 && !title.ends_with("</title")) {
            assert_eq!(scan.1.title, title.clone().filter(|title| !title.is_empty()), "{name}");
        }
    }
}

proptest! {
    #![proptest_config(config(3000))]

    #[test]
    fn tags_agree_with_scraper(html in soup(TOKENS, 80), size in 1..400usize, pad in 0..2usize) {
        assert_agrees(&(" ".repeat(pad * 1024) + &html), size, "");
    }

    #[test]
    fn text_elements_agree_with_scraper(html in soup(TEXT_ELEMENTS, 40), size in 1..200usize) {
        assert_agrees(&(" ".repeat(1024) + &html), size, "");
    }

    #[test]
    fn foreign_content_agrees_with_scraper(html in soup(FOREIGN, 12), size in 1..200usize) {
        assert_agrees(&html, size, "");
    }
}

fn pages_under(directory: &Path, pages: &mut Vec<PathBuf>) {
    for entry in directory.read_dir().unwrap_or_else(|error| panic!("{directory:?}: {error}")) {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages_under(&path, pages);
        } else if path.extension().is_some_and(|extension| extension == "html") {
            pages.push(path);
        }
    }
}

#[test]
#[ignore = "needs rust-docs, python3.11-doc and postgresql-doc-15"]
fn real_pages_agree_with_scraper() {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let rust = format!("{}/share/doc/rust/html", String::from_utf8(sysroot).unwrap().trim());
    for (site, step) in [
        (&*rust, 25),
        ("/usr/share/doc/python3.11/html", 1),
        ("/usr/share/doc/postgresql-doc-15/html", 1),
    ] {
        let mut pages = Vec::new();
        pages_under(Path::new(site), &mut pages);
        pages.sort();
        assert!(pages.len() > 500, "{site} has only {} pages", pages.len());
        for (index, page) in pages.iter().step_by(step).enumerate() {
            let html = std::fs::read_to_string(page).unwrap();
            assert_agrees(&html, 1 + index * 37 % 20_000, &page.to_string_lossy());
        }
    }
}

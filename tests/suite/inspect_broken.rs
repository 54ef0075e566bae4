use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::cli_support::{Folder, Ran};
use crate::inspect_support::{Site, referrers};

fn site_with_faults() -> Site {
    let site = Site::start();
    site.links("/", "/a /gone /hop1 /members /cut http://localhost:9/")
        .links("/a", "/gone /gone#again /b /error /hop2")
        .links("/b", "/gone")
        .redirect("/hop1", "/hop2")
        .redirect("/hop2", "/hop3")
        .redirect("/hop3", "/lost")
        .status("/members", 403)
        .status("/error", 500)
        .raw("/cut", "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 9\r\n\r\n<");
    site
}

fn expected(lists: &[(&str, &[&str])]) -> BTreeMap<String, Vec<String>> {
    let owned = |pages: &[&str]| pages.iter().map(ToString::to_string).collect();
    lists.iter().map(|&(url, pages)| (url.to_owned(), owned(pages))).collect()
}

#[test]
fn saved_links_give_every_referring_page() {
    let (site, folder) = (site_with_faults(), Folder::new());
    site.crawl(&folder, "c", "--save-links --sitemaps");
    let json = site.ask(&folder, "broken c --json");
    let all = expected(&[
        ("/cut", &["/"]),
        ("/error", &["/a"]),
        ("/gone", &["/", "/a", "/b"]),
        ("/lost", &["/ via /hop1", "/a via /hop2"]),
        ("/members", &["/"]),
    ]);
    assert_eq!(referrers(&json), all);
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["broken"][0]["error"], "incomplete_body");
    assert_eq!(json["broken"][2]["status"], 404);
    assert_eq!(json["unchecked_reasons"], json!({"out_of_scope": 1}));
    assert_eq!((&json["unchecked"], &json["all_referrers"]), (&json!(1), &json!(true)));
    let words = site.ask(&folder, "broken c");
    assert!(
        words.contains("\n404 /lost\n    from / via /hop1\n    from /a via /hop2\n"),
        "{words}"
    );
    assert!(words.contains("5 broken of 12 URLs checked; 1 unchecked"), "{words}");
    assert!(!words.contains("--save-links"));
}

#[test]
fn without_saved_links_the_first_referrer_is_given_as_such() {
    let (site, folder) = (Site::start(), Folder::new());
    site.links("/", "/a /gone /hop1").links("/a", "/gone");
    site.redirect("/hop1", "/hop2").redirect("/hop2", "/lost").crawl(&folder, "c", "");
    let first = expected(&[("/gone", &["/"]), ("/lost", &["/ via /hop1"])]);
    assert_eq!(referrers(&site.ask(&folder, "broken c --json")), first);
    assert!(site.ask(&folder, "broken c").contains("Crawl with --save-links for all"));
}

#[test]
fn seeds_loops_and_a_linked_sitemap_are_listed() {
    let (site, folder) = (Site::start(), Folder::new());
    site.links("/", "/sitemap.xml /round").redirect("/round", "/round").redirect("/old", "/lost");
    site.crawl(&folder, "c", &format!("{0}/old {0}/typo --save-links --sitemaps", site.origin));
    let all = expected(&[
        ("/lost", &["/old"]),
        ("/round", &["/"]),
        ("/sitemap.xml", &["/"]),
        ("/typo", &[]),
    ]);
    assert_eq!(referrers(&site.ask(&folder, "broken c --json")), all);
}

#[test]
fn check_fails_unless_a_finished_crawl_has_nothing_broken() {
    let (site, folder) = (site_with_faults(), Folder::new());
    site.crawl(&folder, "c", "");
    folder.run("broken c --check").exits(4);
    folder.run("broken c --check --accept 403,404,500").exits(4).prints("1 broken");
    let excused = "broken c --check --accept 403,500 --ignore /cut$ --ignore gone|lost";
    folder.run(excused).exits(0).prints("0 broken").prints("5 more left out");
    assert_eq!(referrers(&folder.run(&format!("{excused} --json")).stdout), expected(&[]));
    let mut unread = folder.spawn("broken c --check");
    drop(unread.stdout.take());
    Ran::from(unread).exits(4);
    folder.run("broken c --accept 4o4").exits(2).logs("three digits");
    folder.run("broken c --ignore (").exits(2).logs("unclosed group");

    site.crawl(&folder, "part", "--max-pages 1");
    folder.run("broken part --check").exits(4).prints("0 broken").prints("not finished");
    folder.run(&format!("crawl {} -o empty --set scope.exclude=['.']", site.origin));
    folder.run("broken empty --check").exits(4).prints("The crawl is empty");
}

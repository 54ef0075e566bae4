//! Real documentation sites, checked against nginx's log and other programs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use scraper::{Html, Selector};
use url::Url;

use crate::cli_support::{Folder, Ran, kill};
use crate::inspect_support::{json_lines, referrers, text};
use crate::real_sites_support::{Nginx, ORIGIN, Requests, answered, pages};
use crate::support::records;

const POSTGRESQL: &str = "/usr/share/doc/postgresql-doc-15/html";
const PYTHON: &str = "/usr/share/doc/python3.11/html";
const SQLITE: &str = "/usr/share/doc/sqlite3";

#[test]
#[ignore = "needs nginx, wget, postgresql-doc-15 and python3.11-doc"]
fn each_url_is_fetched_once_and_the_pages_are_wgets() {
    for (root, at_least) in [(POSTGRESQL, 1000), (PYTHON, 500)] {
        let server = Nginx::serve(root);
        let requests = server.crawl("-o c");
        let (ours, theirs) = (pages(&requests), pages(&server.mirror("wget")));
        println!("{root}: {} URLs, {} pages; wget {}", requests.len(), ours.len(), theirs.len());
        assert_eq!(ours.symmetric_difference(&theirs).collect::<Vec<_>>(), [""; 0]);
        assert!(ours.len() >= at_least);
        assert_eq!(records(&server.folder.path("c")).len(), requests.len());
    }
}

/// Where the elements of a served page lead, by a parser that builds the whole document.
fn links_of(root: &Path, page: &str) -> BTreeSet<String> {
    let base = Url::parse(page).unwrap();
    let index = if base.path().ends_with('/') { "index.html" } else { "" };
    let file = std::fs::read(format!("{}{}{index}", root.display(), base.path())).unwrap();
    // A crawler runs no script, so it reads what is meant for that case.
    let page = Html::parse_document(&String::from_utf8_lossy(&file).replace("noscript>", "div>"));
    let elements = Selector::parse("[href], [src], meta[content]").unwrap();
    let target = |element: scraper::ElementRef<'_>| {
        let refresh = || Some(element.attr("content")?.split_once('=')?.1.trim_matches('\''));
        let mut url =
            base.join(element.attr("href").or(element.attr("src")).or_else(refresh)?).ok()?;
        url.set_fragment(None);
        Some(url.into())
    };
    page.select(&elements).filter_map(target).collect()
}

/// No page that wget2 finds is missed, and every URL that it does not ask for is a real link.
fn compare_with_wget2(root: &Path, at_least: usize) {
    let server = Nginx::serve(root);
    let (requests, peer): (Requests, _) = (server.crawl("-o c"), server.mirror("wget2"));
    let (ours, theirs) = (pages(&requests), pages(&peer));
    let (urls, broken) = (requests.len(), answered(&requests, 404).len());
    println!(
        "{root:?}: {urls} URLs, {broken} broken, {} pages; wget2 {}",
        ours.len(),
        theirs.len()
    );
    assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), [""; 0]);
    assert!(theirs.len() >= at_least);
    let (all, mut links) = (records(&server.folder.path("c")), BTreeMap::new());
    let redirected: BTreeSet<_> = all.iter().filter_map(|page| page.redirect_to.as_ref()).collect();
    for page in all.iter().filter(|page| !redirected.contains(&page.url)) {
        let is_doubtful = page.status != Some(200) || !peer.contains_key(&page.url[ORIGIN.len()..]);
        if let Some(referrer) = page.referrer.as_ref().filter(|_| is_doubtful) {
            let links = links.entry(referrer).or_insert_with(|| links_of(root, referrer));
            assert!(links.contains(&page.url), "{referrer} has no link to {}", page.url);
        }
    }
}

#[test]
#[ignore = "needs nginx, wget2 and sqlite3-doc"]
fn sqlites_site_is_crawled_as_fully_as_by_wget2() {
    compare_with_wget2(Path::new(SQLITE), 700);
}

#[test]
#[ignore = "needs nginx, wget2 and the toolchain's rust-docs"]
fn rusts_documentation_is_crawled_as_fully_as_by_wget2() {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let root = Path::new(str::from_utf8(&sysroot).unwrap().trim()).join("share/doc/rust/html");
    compare_with_wget2(&root, 20_000);
}

/// Checks the archive against the served files, and against the records as DuckDB reads them.
const READ_ARCHIVE: &str = r#"
import glob, pathlib, sys, urllib.parse
import duckdb
from warcio.archiveiterator import ArchiveIterator
from warcio.cli import main

root, crawl = sys.argv[1:]
files = sorted(glob.glob(f"{crawl}/warc/*.warc.gz"))
try:
    main(["check", *files])
except SystemExit as check:
    assert check.code == 0
archived = []
for name in files:
    for record in ArchiveIterator(open(name, "rb"), check_digests="raise"):
        if record.rec_type == "response":
            url = record.rec_headers["WARC-Target-URI"]
            status = int(record.http_headers.get_statuscode())
            archived.append((url, status))
            path = urllib.parse.unquote(urllib.parse.urlsplit(url).path)
            if status == 200:
                assert record.content_stream().read() == pathlib.Path(root + path).read_bytes(), url
table = duckdb.sql(f"select url, status from '{crawl}/pages.jsonl'").fetchall()
assert sorted(table) == sorted(archived) and len(set(table)) == len(table)
print(len(archived), "responses in", len(files), "files")
"#;

#[test]
#[ignore = "needs nginx, python3.11-doc, and python3 with warcio and duckdb"]
fn the_archive_passes_warcio_also_after_kills() {
    let server = Nginx::serve(PYTHON);
    let flags = "--warc --set output.rotate_size=2MB --set scope.exclude=['^https:']";
    let urls = server.crawl(&format!("-o whole {flags}")).len();
    let fetched = || server.folder.run("export killed").stdout.lines().count();
    for _ in 0..5 {
        let before = fetched();
        let mut crawl = server.start_crawl(&format!("-o killed {flags} --delay 10ms"));
        while fetched() == before {
            assert!(crawl.try_wait().unwrap().is_none(), "{:?}", Ran::from(crawl));
        }
        // Let it write past the checkpoint.
        std::thread::sleep(Duration::from_millis(150));
        assert_eq!(kill(&mut crawl).code(), None);
    }
    Ran::from(server.start_crawl("-o killed --delay 0s")).exits(0);
    server.folder.write("check.py", READ_ARCHIVE);
    for crawl in ["whole", "killed"] {
        let ran = Ran::from(server.spawn("python3", &format!("check.py {PYTHON} {crawl}")));
        print!("{crawl}: {}", ran.exits(0).prints(&format!("{urls} responses in ")).stdout);
    }
}

#[test]
#[ignore = "needs nginx and sqlite3-doc"]
fn broken_lists_the_404s_of_the_log_with_every_page_that_links_to_them() {
    let server = Nginx::serve(SQLITE);
    let requests = server.crawl("-o c --save-links");
    let full = |path: &String| format!("{ORIGIN}{path}");
    let mut expected: BTreeMap<String, Vec<String>> =
        answered(&requests, 404).iter().map(|path| (full(path), Vec::new())).collect();
    for page in answered(&requests, 200).iter().filter(|path| path.ends_with(".html")).map(full) {
        for link in links_of(Path::new(SQLITE), &page) {
            expected.entry(link).and_modify(|pages| pages.push(page.clone()));
        }
    }
    let listed = referrers(&server.folder.run("broken c --json --check").exits(4).stdout);
    println!("{} broken URLs, {} links", listed.len(), listed.values().flatten().count());
    assert!(listed.len() > 100);
    assert_eq!(listed, expected);
}

#[test]
#[ignore = "needs nginx and sqlite3-doc"]
fn diff_finds_the_pages_added_removed_and_edited() {
    let site = Folder::new();
    let copied =
        Command::new("cp").args(["-RL", &format!("{SQLITE}/.")]).arg(site.path("")).status();
    assert!(copied.unwrap().success());
    let server = Nginx::serve(site.path(""));
    server.crawl("-o old");
    let edit = |name, old: &str, new| {
        site.write(name, std::fs::read_to_string(site.path(name)).unwrap().replacen(old, new, 1));
    };
    edit("about.html", "</title>", "</title><a href=added.html>added</a>");
    site.write("added.html", "<a href=added-too.html>more</a>");
    site.write("added-too.html", "<p>More.");
    edit("wal.html", "SQLite", "SQLyte");
    // Saved anew with the same bytes, which is no edit.
    edit("faq.html", "", "");
    std::fs::remove_file(site.path("c3ref/sleep.html")).unwrap();
    server.crawl("-o new");
    let lines = server.folder.run("diff old new --json").exits(0).stdout.replace(ORIGIN, "");
    let words =
        |line: &serde_json::Value| format!("{} {}", text(&line["change"]), text(&line["url"]));
    let changes = [
        "new /added-too.html",
        "new /added.html",
        "gone /c3ref/sleep.html",
        "content /about.html",
        "content /wal.html",
    ];
    assert_eq!(json_lines(&lines).iter().map(words).collect::<Vec<_>>(), changes);
}

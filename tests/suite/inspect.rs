//! `why` and `export`, and what holds for every command that reads a crawl.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use bloomcrawl::inspect::{StoredCrawl, UrlState};
use serde_json::json;

use crate::cli_support::{Folder, Ran, await_log, kill, small_web};
use crate::inspect_support::{Site, json_lines, text};
use crate::mock::Mock;

/// A crawl in `c` with a URL in every state but `queued`.
fn varied_crawl() -> (Site, Folder) {
    let (site, folder) = (Site::start(), Folder::new());
    site.html("/robots.txt", "User-agent: *\n# Keep out.\nDisallow: /private\n")
        .links("/", "/docs/ /private/a /x.zip /down /missing http://localhost:9/")
        .links("/docs/", "/old")
        .redirect("/old", "/new?utm_source=a")
        .links("/new?utm_source=a", "/deep")
        .status("/down", 503);
    folder.write("crawl.toml", "[scope]\nexclude = ['\\.iso$', '\\.zip$']\nmax_depth = 2");
    site.crawl(&folder, "c", "");
    (site, folder)
}

#[test]
fn why_names_the_rule_and_the_path() {
    let (site, folder) = varied_crawl();
    let cases = [
        ("@/missing", "fetched", "answered", "404 Not Found"),
        ("@/down", "failed", "http_status", "503"),
        ("@/private/a", "skipped", "robots", "/robots.txt line 3: Disallow: /private"),
        ("@/x.zip", "skipped", "excluded", r"matches '\.zip$' in scope.exclude"),
        ("@/deep", "skipped", "too_deep", "scope.max_depth = 2"),
        ("localhost:9", "skipped", "out_of_scope", r#"scope.stay_in = "host""#),
        ("@/docs", "unseen", "not_discovered", "the crawl has seen /docs/"),
        ("@/nowhere", "unseen", "not_discovered", "nothing that was read leads to it"),
        ("@/missing", "fetched", "answered", "404"),
    ];
    let urls = cases.map(|case| case.0).join(" ");
    let answers = json_lines(&site.ask(&folder, &format!("why c --json {urls}")));
    assert_eq!(answers.len(), cases.len());
    for (answer, (_, state, reason, words)) in answers.iter().zip(cases) {
        assert_eq!((&answer["state"], &answer["reason"]), (&json!(state), &json!(reason)));
        assert!(text(&answer["message"]).contains(words), "{answer}");
    }
    assert_eq!(answers[4]["path"], json!(["/", "/docs/", "/old", "/new?utm_source=a", "/deep"]));
    assert_eq!(answers[7]["path"], json!([]));

    let another_spelling = site.ask(&folder, "why c @/%6eew?gclid=1#top");
    let words = "/new?utm_source=a\n  State   fetched\n  Reason  answered: the server answered 200 OK\n  \
                 Path    /\n          /docs/\n          /old\n          /new?utm_source=a\n";
    assert_eq!(another_spelling, words);
    let refused = folder.run("why c localhost ftp://ann:secret@a.example/").exits(2).logs("URL 2");
    assert!(!refused.stderr.contains("secret") && refused.stdout.is_empty());
}

#[test]
fn why_names_the_limit_that_left_a_url_queued() {
    let (site, folder) = (Site::start(), Folder::new());
    site.links("/", "/a").crawl(&folder, "c", "--max-pages 1");
    assert!(site.ask(&folder, "why c @/a").contains("limit first (scope.max_pages = 1)"));
    assert_eq!(site.ask(&folder, "export c --state queued"), "/a\n");
}

#[test]
fn export_lists_each_state_in_each_format() {
    let (site, folder) = varied_crawl();
    let export = |flags: &str| site.ask(&folder, &format!("export c {flags}"));
    assert_eq!(site.ask(&folder, "export c"), "/\n/docs/\n/missing\n/old\n/new?utm_source=a\n");
    assert_eq!(export("--state skipped"), "/private/a\n/x.zip\nhttp://localhost:9/\n/deep\n");
    assert_eq!(export("--state failed"), "/down\n");
    assert_eq!(export("--state all").lines().count(), folder.stats("c")["urls"]["seen"]);

    // Fetched and failed URLs are read from the records, and all URLs from the journal.
    let rows = |state| json_lines(&export(&format!("--format jsonl --state {state}")));
    let (all, by_state) = (rows("all"), ["fetched", "failed", "skipped", "queued"].map(rows));
    assert_eq!(by_state.concat().len(), all.len());
    for row in by_state.concat() {
        let same = all.iter().find(|other| other["url"] == row["url"]).unwrap();
        for key in ["state", "status", "reason", "message", "depth", "referrer"] {
            assert_eq!(row[key], same[key], "{row} {same}");
        }
    }
    let table = export("--format csv --state all");
    assert!(
        table.starts_with("url,state,status,reason,message,depth,referrer\n/,fetched,200,,,0,\n")
    );
    assert!(table.contains("\n/x.zip,skipped,,excluded,matches an exclude pattern,1,/\n"));
}

#[test]
fn crawled_text_stays_text_in_a_spreadsheet_and_a_terminal() {
    let (site, folder) = (Site::start(), Folder::new());
    site.html("/", "<title>=1+1</title><h1>a, \"b\"</h1><p>@SUM(A1)<p>2<b>\x1b[2J\u{202e}</b>");
    folder.write("crawl.toml", "[extract]\na = 'h1'\nb = 'p'\nc = ['h1']\nd = 'b'\ne = 'video'");
    site.crawl(&folder, "c", "");
    let table = site.ask(&folder, "export c --format csv");
    let [header, row] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    assert!(header.ends_with(",bytes,title,fields.a,fields.b,fields.c,fields.d,fields.e"));
    let cells = r#","'=1+1","a, ""b""","'@SUM(A1)","[""a, \""b\""""]",\u001b[2J\u202e,"#;
    assert!(row.ends_with(cells), "{row}");
    let lines = site.ask(&folder, "export c --format jsonl");
    assert!(lines.is_ascii() && !lines.contains('\x1b'));
    assert_eq!(json_lines(&lines)[0]["fields"]["d"], "\x1b[2J\u{202e}");
}

#[test]
fn a_reader_copes_with_a_crawl_that_has_moved_on() {
    let (site, folder) = (Site::start(), Folder::new());
    site.links("/", "/a /b /down").links("/a", "/c").status("/down", 500);
    site.crawl(&folder, "c", "--max-pages 1");
    site.crawl(&folder, "c", "--max-pages 2");
    let earlier = StoredCrawl::open(&folder.path("c")).unwrap();
    // The failure's entry lies past the end of the journal that `earlier` knows.
    site.crawl(&folder, "c", "--max-pages 9");
    let mut failed = Vec::new();
    let note = |url: &str| {
        failed.push(url.replace(&site.origin, ""));
        ControlFlow::Continue(())
    };
    earlier.for_each_url(Some(UrlState::Failed), note).unwrap();
    assert_eq!(failed, ["/down"]);
}

#[test]
fn every_command_works_beside_the_running_crawl() {
    let (site, folder) = (Mock::endless(), Folder::new());
    let address = site.address().to_string();
    let flags = "--save-links --delay 20ms --set output.compress=true \
                 --set scope.max_repeated_segments=9999 --set scope.max_path_depth=9999";
    let mut crawl = folder.spawn(&format!("crawl {address} -o c {flags}"));
    await_log(&mut crawl, &address);
    while folder.run("export c").stdout.lines().count() < 3 {
        assert!(crawl.try_wait().unwrap().is_none(), "{:?}", Ran::from(crawl));
    }
    let lines = [&format!("why c {address}/more/"), "export c --format csv", "broken c --check"];
    let [why, export, broken] = lines.map(|line| folder.run(line));
    let [diff, report] = ["diff c c", "report c -o -"].map(|line| folder.run(line));
    kill(&mut crawl);
    why.exits(0).prints("200 OK");
    export.exits(0).prints("/more/more/,fetched,200");
    broken.exits(4).prints("not finished (running)");
    diff.exits(0).logs("0 gone, 0 changed in status, 0 in content");
    report.exits(0).prints(">running<");
}

#[test]
fn bad_input_is_named_and_a_closed_pipe_is_quiet() {
    let (web, folder) = (small_web(50), Folder::new());
    for line in ["why c localhost", "export c", "broken c", "diff c c", "report c"] {
        assert!(folder.run(line).exits(1).logs("c holds no crawl").stdout.is_empty());
    }
    folder.run(&format!("crawl {} -o c", web.seed())).exits(0);
    let listed: BTreeSet<_> = folder.run("export c").stdout.lines().map(String::from).collect();
    assert_eq!(listed, (0..50).map(|page| web.url(page).to_string()).collect());
    for format in ["txt", "csv", "jsonl"] {
        let mut child = folder.spawn(&format!("export c --format {format}"));
        drop(child.stdout.take());
        assert_eq!(Ran::from(child).exits(0).stderr, "");
    }
    let records = std::fs::read_to_string(folder.path("c/pages.jsonl")).unwrap();
    folder.write("c/pages.jsonl", records.split_once('\n').unwrap().1);
    folder.run("diff c c").exits(1).logs("pages.jsonl is damaged: it has 49 of the 50 records");
}

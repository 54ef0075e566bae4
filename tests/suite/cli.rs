//! Each command, run once as a user would.

use std::net::TcpListener;

use serde_json::Value;

use crate::cli_support::{Folder, Ran, await_log, kill, small_web};
use crate::mock::{Mock, free_ports, get, links, redirect, reply, silence, verbatim, wait_until};

#[test]
fn a_crawl_says_what_it_does_and_stats_agree_with_the_server() {
    let (folder, web) = (Folder::new(), small_web(120));
    let port = web.seed().port().unwrap();
    let directory = format!("crawls/127.0.0.1_{port}");
    let ran = folder.run(&format!("crawl 127.0.0.1:{port}")).exits(0).logs("each seed's host");
    let ran = ran.logs(&format!("into {directory}: pages.jsonl")).logs("Finished: 120 pages");
    assert_eq!((ran.stdout.as_str(), web.tally().once), ("", 120));

    let stats = folder.stats(&directory);
    assert_eq!((&stats["status"], &stats["urls"]["fetched"]), (&"finished".into(), &120.into()));
    assert_eq!(stats["urls"]["seen"], stats["visited"]["count"]);
    folder.run(&format!("stats {directory}")).exits(0).prints("120 fetched").prints("target 0.1%");
}

#[test]
fn a_list_with_a_bad_line_is_crawled_and_the_line_is_named() {
    let (folder, web) = (Folder::new(), small_web(10));
    folder.write("list.txt", format!("# mine\r\nftp://ann:hunter2@x\r\n {} \r\n", web.seed()));
    let ran = folder.run("crawl list.txt -o out --quiet").exits(0).logs("list.txt:2: ");
    assert!(ran.stderr.lines().count() == 1 && !ran.stderr.contains("hunter2"), "{ran:?}");
    assert_eq!(web.tally().once, 10);
}

#[test]
fn bad_usage_exits_with_2_and_leaves_nothing_behind() {
    let folder = Folder::new();
    folder.write("typo.toml", "[scope]\nmax_dept = 1\n");
    for (line, message) in [
        ("crawl", "no seeds"),
        ("crawl -o crawls", "no seeds"),
        ("crawl seeds.txt", "there is no seed file"),
        ("crawl -", "no usable seed"),
        ("crawl ftp://localhost", "only http://"),
        ("crawl localhost:1 -c typo.toml", "typo.toml:2: scope.max_dept: unknown key"),
        ("crawl localhost:1 -c none.toml", "none.toml: cannot read"),
        ("crawl localhost:1 --delay 5", "--delay: politeness.delay: expected a time with its unit"),
        ("crawl localhost:1 --set scope.max_dept=", "did you mean scope.max_depth?"),
        ("crawl localhost:1 --metrics nonsense", "--metrics: cannot listen"),
        ("plan --urls 0", "expected a whole number"),
    ] {
        folder.run(line).exits(2).logs(message);
    }
    assert!(!folder.path("crawls").exists());
}

#[test]
fn an_unreachable_seed_is_a_failure_and_one_host_down_is_incomplete() {
    let (folder, web) = (Folder::new(), small_web(5));
    let site = Mock::new(|path, _| match path {
        "/robots.txt" => reply(404, ""),
        _ => verbatim("HTTP/1.1 not a status\r\n\r\n"),
    });
    let down = site.address();
    folder.run(&format!("crawl {down} -o a --set fetch.retries=0")).exits(1).logs("no seed could");

    let [closed] = free_ports().map(|port| format!("127.0.0.1:{port}"));
    let line = format!("crawl {} {closed} -o b --set fetch.retries=0", web.seed());
    folder.run(&line).exits(3).logs(&format!("{closed} is down")).logs("bloomcrawl crawl -o b");
}

#[test]
fn the_summary_names_a_trap_and_a_seed_that_redirects_away() {
    let folder = Folder::new();
    let site = Mock::endless();
    let endless = site.address();
    folder.run(&format!("crawl {endless}")).exits(0).logs("raise scope.max_repeated_segments");

    let target = format!("http://{endless}/?a&b");
    let location = target.clone();
    let old = Mock::new(move |path, _| match path {
        "/robots.txt" => reply(404, ""),
        _ => redirect(&location),
    });
    let moved = old.address();
    folder.run(&format!("crawl {moved}")).exits(0).logs(&format!("bloomcrawl crawl '{target}'"));
}

#[test]
fn json_logs_are_one_object_a_line() {
    let (folder, web) = (Folder::new(), small_web(10));
    folder.write("list.txt", format!("oops\n{}", web.seed()));
    let log = folder.run("crawl list.txt --log-format json").exits(0).stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["level"], "WARN");
    let summary = lines.iter().find(|line| line["event"] == "summary").unwrap();
    assert_eq!((&summary["status"], &summary["fetched"]), (&"finished".into(), &10.into()));
}

#[test]
fn control_characters_never_reach_the_log() {
    let ran = Folder::new().run("crawl ./\x1b[2J\n.txt").exits(2).logs(r"\u001b[2J\u000a.txt");
    assert!(!ran.stderr.contains('\x1b'));
}

#[test]
fn metrics_are_served_while_the_crawl_runs() {
    let site = Mock::new(|path, _| if path == "/last" { silence() } else { links(["/last"]) });
    let folder = Folder::new();
    let mut child = folder.spawn(&format!("crawl {} --metrics 0", site.url("/")));
    let url = await_log(&mut child, "Metrics  ");
    assert!(url.starts_with("http://127.0.0.1:"));
    let mut response = String::new();
    wait_until(|| {
        response = String::from_utf8(get(&url.parse().unwrap(), "").unwrap().1).unwrap();
        response.contains("bloomcrawl_responses_total{status=\"200\"} ")
    });
    assert!(
        response.contains("bloomcrawl_urls{state=\"queued\"} ") && response.ends_with("# EOF\n")
    );
    kill(&mut child);
}

#[test]
fn the_demo_repeats_in_an_empty_folder_with_its_port_busy() {
    let folder = Folder::new();
    let _busy = TcpListener::bind("127.0.0.1:8765");
    for _ in 0..2 {
        let ran = folder.run("demo --pages 200").exits(0).prints("200 fetched").prints("target 1%");
        ran.prints("200 pages requested once, 0 more than once and 0 never");
    }
    assert_eq!(folder.path("crawls").read_dir().unwrap().count(), 1);
}

#[test]
fn init_writes_files_that_crawl_and_never_overwrites() {
    let (folder, web) = (Folder::new(), small_web(3));
    folder.run("init").exits(0);
    folder.run("crawl").exits(2).logs("no usable seed in");
    folder.write("seeds.txt", web.seed().as_str());
    folder.run("init").exits(1).logs("seeds.txt is already there");
    folder.run("crawl").exits(0).logs("Finished: 3 pages");
}

#[test]
fn plan_says_when_the_set_spills() {
    let folder = Folder::new();
    folder.run("plan --urls 1_000_000").exits(0).prints("1,000,000").prints("no spill");
    let large = folder.run("plan --urls 5e9 --memory-limit 64MiB").exits(0);
    large.prints("for the shards").prints("raise --memory-limit");
}

#[test]
fn completions_know_the_flags_and_a_closed_pipe_is_quiet() {
    let folder = Folder::new();
    folder.run("completions zsh").exits(0).prints("--retry-failed");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let child = folder.command("completions bash").stdout(writer).spawn().unwrap();
    assert_eq!(Ran::from(child).exits(0).stderr, "");
}

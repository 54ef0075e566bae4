//! Signals, and what a crawl remembers from one run to the next.

use std::io::Write;

use rustix::process::Signal;

use crate::cli_support::{Folder, Ran, send_signal, small_web};
use crate::files::text_below;
use crate::mock::{Mock, wait_until};

#[test]
fn a_signal_saves_the_crawl_and_its_directory_resumes_it() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (folder, web) = (Folder::new(), small_web(300));
        let child = folder.spawn(&format!("crawl {} -o out --delay 50ms", web.seed()));
        wait_until(|| web.tally().once >= 3);
        send_signal(&child, signal);
        Ran::from(child).exits(code).logs("To resume: bloomcrawl crawl -o out");
        assert_eq!(folder.stats("out")["status"], "interrupted");

        folder.run("crawl -o out --delay 0").exits(0).logs(r#"politeness.delay from "50ms" to 0"#);
        assert_eq!((web.tally().never, &folder.stats("out")["urls"]["fetched"]), (0, &300.into()));
    }
}

#[test]
fn flags_and_the_configuration_are_remembered_from_anywhere() {
    let (folder, elsewhere, web) = (Folder::new(), Folder::new(), small_web(50));
    folder.write("site/list.txt", web.seed().as_str());
    folder.write("site/my.toml", "seeds = ['list.txt']\nscope.max_pages = 5");
    folder.run("crawl -c site/my.toml -o out --set fetch.retries=1").exits(0).logs("--max-pages");

    elsewhere.write("crawl.toml", "this is not the crawl's file");
    folder.write("site/my.toml", "seeds = ['list.txt']\nscope.max_pages = 8");
    let resume = format!("crawl -o {}", folder.path("out").display());
    let ran = elsewhere.run(&resume).exits(0).logs("scope.max_pages from 5 to 8");
    assert_eq!((ran.stderr.matches("Changed").count(), web.tally().once), (1, 8));

    elsewhere.run(&format!("{resume} --max-pages 12")).exits(0);
    elsewhere.run(&resume).exits(0).logs("up to 12 pages");
    assert_eq!(web.tally().once, 12);
    elsewhere.run(&format!("{resume} --set scope.max_pages=")).exits(0).logs("Finished");
    assert_eq!(web.tally().once, 50);
}

#[test]
fn a_finished_crawl_fetches_nothing_until_again() {
    let (folder, web) = (Folder::new(), small_web(10));
    let line = format!("crawl {} -o crawls/out", web.seed());
    folder.run(&line).exits(0);
    web.reset();
    folder.run(&line).exits(0).logs("This crawl finished on 2").logs("--again");
    assert_eq!(web.tally().page_requests + web.tally().robots, 0);

    folder.run("crawl -o crawls/out --again").exits(0).logs("Moved the earlier crawl");
    assert_eq!((web.tally().once, folder.path("crawls").read_dir().unwrap().count()), (10, 2));
}

#[test]
fn seeds_that_were_loaded_need_not_be_given_again() {
    let (folder, web) = (Folder::new(), small_web(10));
    folder.write("list.txt", web.url(1).as_str());
    let mut child = folder.spawn("crawl - list.txt -o out --max-pages 3");
    child.stdin.as_mut().unwrap().write_all(web.seed().as_str().as_bytes()).unwrap();
    Ran::from(child).exits(0);
    std::fs::remove_file(folder.path("list.txt")).unwrap();

    folder.run("crawl -o out --max-pages 99").exits(0);
    assert_eq!(web.tally().once, 10);
    folder.run("crawl typo.txt -o out").exits(2).logs("there is no seed file");
    folder.run("crawl -o out --again").exits(2).logs("from stdin; give them again");
    assert_eq!(folder.stats("out")["urls"]["fetched"], 10);
}

#[test]
fn a_refused_command_is_not_remembered() {
    let (folder, web) = (Folder::new(), small_web(10));
    folder.run(&format!("crawl {} --max-pages 2", web.seed())).exits(0);
    folder.run(&format!("crawl {} --max-pages 9", web.url(5))).exits(2);
    folder.run(&format!("crawl {} --max-pages 3", web.seed())).exits(0).logs("from 2 to 3");
    folder.run(&format!("crawl {}", web.seed())).exits(0).logs("up to 3 pages");
    assert_eq!(web.tally().once, 3);
}

#[test]
fn a_resume_without_its_header_is_refused_by_name() {
    let (folder, server) = (Folder::new(), Mock::endless());
    let site = server.address();
    let key = format!("hosts.\"{site}\".headers.x-token");
    folder.run(&format!("crawl {site} -o out --max-pages 1 --set {key}=hunter2")).exits(0);
    assert!(!text_below(&folder.path("out")).contains("hunter2"));
    folder.run("crawl -o out --max-pages 2").exits(2).logs(&key);
    let ran = folder.run(&format!("crawl -o out --max-pages 2 --set {key}=hunter2")).exits(0);
    assert!(!ran.stderr.contains("hunter2"));
    server.got("/ /more/");

    folder.run(&format!("crawl -o out --max-pages 3 --set {key}=")).exits(0);
    assert!(server.requests().iter().all(|request| !request.head.contains("hunter2")));
    server.got("/more/more/");
    folder.run("crawl -o out").exits(0);
}

#[test]
fn a_resume_without_its_login_is_refused_by_name() {
    let (folder, server) = (Folder::new(), Mock::endless());
    let site = server.address();
    let seed = format!("http://ann:hunter2@{site}/");
    folder.write("list.txt", &seed);
    for (source, out) in [(seed.as_str(), "a"), ("list.txt", "b")] {
        let ran = folder.run(&format!("crawl {source} -o {out} --max-pages 1")).exits(0);
        assert!(!ran.stderr.contains("hunter2"));
        assert!(!text_below(&folder.path(out)).contains("hunter2"));
    }
    folder.run("crawl -o b --max-pages 2").exits(0);
    std::fs::remove_file(folder.path("list.txt")).unwrap();
    for out in ["a", "b"] {
        folder.run(&format!("crawl -o {out} --max-pages 3")).exits(2).logs(&format!("for {site}"));
        folder.run(&format!("crawl {seed} -o {out} --max-pages 3")).exits(0);
    }
    let mut pages = server.requests();
    pages.retain(|request| request.path != "/robots.txt");
    assert!(
        pages.len() == 6 && pages.iter().all(|page| page.head.contains("Basic YW5uOmh1bnRlcjI="))
    );
}

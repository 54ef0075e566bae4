//! Disks that fill up, and directories that are not the crawl's to use.

use std::collections::BTreeSet;

use bloomcrawl::practice::PracticeWeb;

use crate::cli_support::{Folder, Ran, small_web};
use crate::files::text_below;
use crate::mock::{Mock, Switch, html, wait_until};
use crate::mock_crawl::spawn_limited;
use crate::support::records;

const PAGES: usize = 1200;

fn assert_resumes_whole(folder: &Folder, line: &str, out: &str, web: &PracticeWeb) {
    folder.run(line).exits(0);
    let pages = records(&folder.path(out));
    let urls: BTreeSet<_> = pages.iter().map(|page| &page.url).collect();
    assert_eq!((pages.len(), urls.len(), web.tally().never), (PAGES, PAGES, 0));
    assert_eq!(text_below(&folder.path(out).join("warc")).matches("Type: response").count(), PAGES);
}

#[test]
fn a_write_error_stops_the_crawl_and_it_resumes_whole() {
    let (folder, web) = (Folder::new(), small_web(PAGES as u64));
    let line = format!("crawl {} -o out --warc", web.seed());
    for blocks in [1, 100, 900] {
        let child = spawn_limited(&folder, &format!("-f {blocks}"), &line);
        Ran::from(child).exits(1).logs("File too large").logs("make room");
    }
    assert_resumes_whole(&folder, &line, "out", &web);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare and mount"]
fn a_full_disk_stops_the_crawl_and_it_resumes_whole() {
    use crate::mock_crawl::{is_in_private, shell};

    if !is_in_private("mount", "a_full_disk_stops_the_crawl_and_it_resumes_whole") {
        return;
    }
    let (folder, web) = (Folder::new(), small_web(PAGES as u64));
    let disk = folder.path("disk").display().to_string();
    let line = format!("crawl {} -o disk/out --warc", web.seed());
    shell(&format!("mkdir '{disk}' && mount -t tmpfs -o size=4k tmpfs '{disk}'"));
    for size in ["8k", "16k", "200k", "200k", "900k", "50m"] {
        folder.run(&line).exits(1).logs("No space left").logs("make room");
        shell(&format!("mount -o remount,size={size} '{disk}'"));
    }
    assert_resumes_whole(&folder, &line, "disk/out", &web);
    shell(&format!("umount '{disk}'"));
}

#[test]
fn a_directory_of_other_files_is_refused_and_left_alone() {
    let site = Mock::page("");
    for name in ["out/pages.jsonl", "out/state/notes", "out/.hidden"] {
        let folder = Folder::new();
        folder.write(name, "mine");
        for again in ["", " --again"] {
            let line = format!("crawl {} -o out{again}", site.url("/"));
            folder.run(&line).exits(2).logs("holds no crawl");
        }
        assert_eq!((text_below(&folder.path("")), site.connections()), ("mine".into(), 0));
    }
}

#[test]
fn a_directory_in_use_is_refused() {
    let (release, released) = Switch::pair();
    let site = Mock::new(move |_, _| {
        released.wait();
        html("")
    });
    let (folder, line) = (Folder::new(), format!("crawl {} -o out", site.url("/")));
    let first = folder.spawn(&line);
    wait_until(|| site.count("/robots.txt") > 0);
    for line in [line.clone(), line + " --again"] {
        folder.run(&line).exits(1).logs("another bloomcrawl is using out");
    }
    release.turn_on();
    Ran::from(first).exits(0);
    site.got("/");
}

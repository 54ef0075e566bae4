//! What the process takes of memory, descriptors and processor time, as Linux counts them.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::Child;
use std::time::Duration;

use bloomcrawl::practice::{PracticeOptions, PracticeWeb};

use crate::cli_support::{Folder, Ran, peak_memory};
use crate::files::gzip;
use crate::mock::{Mock, Reply, Switch, html, links, raw, wait_until};
use crate::mock_crawl::spawn_limited;
use crate::support::records;

/// Crawls `large` at the least memory limit, and checks the peak before the crawl may end.
fn crawl_within_64_mib(flags: &str, large: impl Fn() -> Reply + Send + Sync + 'static) -> Folder {
    let (measure, measured) = Switch::pair();
    let site = Mock::new(move |path, _| match path {
        "/large" => large(),
        "/last" => {
            measured.wait();
            html("")
        }
        _ => links(["/large", "/last"]),
    });
    let folder = Folder::new();
    let child =
        folder.spawn(&format!("crawl {} -o out --memory-limit 64MiB {flags}", site.url("/")));
    wait_until(|| site.count("/last") > 0);
    let peak = peak_memory(&child).unwrap();
    measure.turn_on();
    Ran::from(child).exits(0);
    assert!(peak < 64 << 20, "{peak} bytes");
    folder
}

#[test]
fn a_body_that_inflates_is_cut_at_max_body() {
    let bomb = gzip(vec![b' '; 1 << 20]).repeat(2000);
    let large = move || html(&bomb).header("Content-Encoding", "gzip");
    let folder = crawl_within_64_mib("--set fetch.max_body=100MB", large);
    let page = &records(&folder.path("out"))[1];
    assert_eq!((page.truncated, page.bytes, page.error), (true, Some(100_000_000), None));
}

#[test]
fn a_file_larger_than_memory_is_archived_whole() {
    const SIZE: u64 = 200_000_000;
    let folder = crawl_within_64_mib("--warc", || {
        raw(|out| {
            write!(out, "HTTP/1.1 200 OK\r\nContent-Type: a/b\r\nContent-Length: {SIZE}\r\n\r\n")?;
            io::copy(&mut io::repeat(7).take(SIZE), out).map(drop)
        })
    });
    let page = &records(&folder.path("out"))[1];
    assert_eq!((page.truncated, page.bytes), (false, Some(SIZE)));
    let archive = File::open(folder.path("out/warc/00000.warc.gz")).unwrap();
    let unpacked = io::copy(&mut flate2::read::MultiGzDecoder::new(archive), &mut io::sink());
    assert!((SIZE..SIZE + 10_000).contains(&unpacked.unwrap()));
}

/// At this memory limit the frontier holds about 2,600 hosts, so the rest are parked on disk.
#[test]
fn more_hosts_than_descriptors_or_room_lose_no_page_and_no_robots_txt() {
    let shape =
        PracticeOptions { hosts: 3000, pages: 6000, page_bytes: 0, links: 0, ..Default::default() };
    let (web, folder) = (PracticeWeb::start(shape).unwrap(), Folder::new());
    folder
        .write("seeds.txt", web.seeds().iter().map(|seed| format!("{seed}\n")).collect::<String>());
    let line = "crawl seeds.txt -o out --memory-limit 64MiB --quiet --set fetch.retries=0";
    Ran::from(spawn_limited(&folder, "-n 256", line)).exits(0);
    assert_eq!((web.tally().once, web.tally().robots), (6000, 3000));
}

/// In hundredths of a second.
fn processor_time(child: &Child) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

#[test]
fn one_worker_sleeps_through_a_slow_seed_and_then_fetches_its_links() {
    let (answer, answered) = Switch::pair();
    let site = Mock::new(move |path, _| match path {
        "/" => {
            answered.wait();
            links(0..5000)
        }
        _ => html(""),
    });
    let folder = Folder::new();
    let child = folder.spawn(&format!("crawl {} -o out --set fetch.workers=1", site.url("/")));
    wait_until(|| site.count("/") > 0);
    let before = processor_time(&child);
    std::thread::sleep(Duration::from_secs(2));
    let used = processor_time(&child) - before;
    answer.turn_on();
    Ran::from(child).exits(0);
    assert!(used < 10, "{used}");
    assert!((0..5000).all(|page| site.count(&format!("/{page}")) == 1));
}

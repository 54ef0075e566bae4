//! Crawls that are far larger than their memory limit.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use bloomcrawl::crawl::read_stats;
use bloomcrawl::practice::PracticeOptions;

use crate::contender::{Contender, finish_with, work_dir};
use crate::site::Site;

pub const SCENARIOS: [&str; 7] =
    ["500k-pages", "5m-pages", "hosts", "seeds", "distinct-seeds", "bodies", "markdown"];

const SEED_LINES: u64 = 20_000_000;

/// Returns whether every page was fetched once within the limit, or `None` if there is no such scenario.
pub fn run(name: &str) -> Option<bool> {
    // Pages are short where only their number matters, which leaves the state the larger share of the work.
    let short = PracticeOptions { page_bytes: 0, ..PracticeOptions::default() };
    let (web, limit_mib, flags) = match name {
        "500k-pages" => (PracticeOptions { pages: 500_000, ..short }, 64, ""),
        "5m-pages" => (PracticeOptions { pages: 5_000_000, ..short }, 64, ""),
        "hosts" => (PracticeOptions { hosts: 200_000, pages: 600_000, ..short }, 128, ""),
        "seeds" => (PracticeOptions { pages: SEED_LINES / 20, links: 0, ..short }, 128, ""),
        "distinct-seeds" => (PracticeOptions { pages: SEED_LINES, links: 0, ..short }, 128, ""),
        "bodies" => (
            PracticeOptions { pages: 1024, page_bytes: 20_000_000, links: 20_000, ..short },
            128,
            "",
        ),
        "markdown" => (
            PracticeOptions { pages: 4000, page_bytes: 100_000, ..short },
            64,
            "--content markdown --warc",
        ),
        _ => return None,
    };
    let work = work_dir();
    let page_count = web.pages;
    let mut site = Site::practice(web, work.path());
    if let ("seeds" | "distinct-seeds", Site::Practice(web)) = (name, &site) {
        let mut seeds = BufWriter::new(File::create(work.path().join("seeds.txt")).unwrap());
        (0..SEED_LINES).for_each(|line| writeln!(seeds, "{}", web.url(line % page_count)).unwrap());
    }
    let dir = work.path().join("run");
    let flags = format!("--delay 0s --host-concurrency 256 --memory-limit {limit_mib}MiB {flags}");
    let cost = Contender::bloomcrawl(&flags).measure(&dir);
    let pages = site.take_coverage();
    println!(
        "\n{name}: peak {:.1} of {limit_mib} MiB; {:.1} s, {:.1} s of CPU, {:.0} pages/s; {pages:?}",
        cost.peak_mib,
        cost.wall,
        cost.cpu,
        pages.fetched as f64 / cost.wall,
    );
    let is_sound = pages.missed + pages.repeated == 0 && cost.peak_mib < f64::from(limit_mib);
    if !is_sound {
        eprint!("{}", fs::read_to_string(dir.join("stderr.txt")).unwrap());
    }
    time_reopening(&dir);
    finish_with(work);
    Some(is_sound)
}

fn time_reopening(dir: &Path) {
    let visited = read_stats(&dir.join("crawl")).unwrap().visited;
    println!(
        "  {} spills, {} false positives rescued",
        visited.spills, visited.bloom.false_positives
    );
    for command in ["stats crawl", "crawl -o crawl"] {
        let cost = Contender::bloomcrawl_command(command).measure(dir);
        println!("  {command}: {:.3} s, peak {:.1} MiB", cost.wall, cost.peak_mib);
    }
}

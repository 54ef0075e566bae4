//! The same job for bloomcrawl and its peers, in turn.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use bloomcrawl::practice::PracticeOptions;

use crate::contender::{self, Contender, Cost, line_up, work_dir};
use crate::median::median;
use crate::shop;
use crate::site::{Coverage, Site};

pub const SCENARIOS: [&str; 11] = [
    "docs",
    "generated",
    "https",
    "large",
    "latency",
    "polite",
    "tiny",
    "warc",
    "fields",
    "items",
    "stream",
];

pub const FAST: &str = "--delay 0s --host-concurrency 64";

fn rust_docs() -> PathBuf {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    Path::new(String::from_utf8_lossy(&sysroot).trim()).join("share/doc/rust/html")
}

fn one_site(flags: &str, wget2_flags: &str) -> Vec<Contender> {
    let ours = Contender::bloomcrawl(&format!("{FAST} {flags}"));
    vec![ours, Contender::wget2(16, wget2_flags), Contender::spider(64)]
}

/// Returns whether bloomcrawl fetched every page once, or `None` if there is no such scenario.
pub fn run(name: &str) -> Option<bool> {
    let work = work_dir();
    let (site, contenders) = set_up(name, work.path())?;
    Some(race(name, site, contenders, work.path()))
}

/// Starts a scenario's site, and lists the contenders that are wanted, bloomcrawl's first.
pub fn set_up(name: &str, dir: &Path) -> Option<(Site, Vec<Contender>)> {
    let base = PracticeOptions { page_bytes: 31_000, ..PracticeOptions::default() };
    let web = |options| Site::practice(options, dir);
    let (site, mut contenders) = match name {
        "docs" => (Site::files(&rust_docs(), dir), one_site("", "")),
        "generated" => (web(PracticeOptions { pages: 50_000, ..base }), one_site("", "")),
        "https" => (
            web(PracticeOptions { pages: 20_000, tls: true, gzip: true, ..base }),
            one_site("--set fetch.ca_file=../ca.pem", "--no-check-certificate --no-ocsp"),
        ),
        "large" => (
            web(PracticeOptions { pages: 8000, page_bytes: 250_000, links: 480, ..base }),
            one_site("", ""),
        ),
        "latency" => (
            web(PracticeOptions {
                hosts: 2000,
                pages: 100_000,
                latency: Duration::from_millis(100),
                ..base
            }),
            vec![
                Contender::bloomcrawl("--delay 0s --set fetch.workers=1000"),
                Contender::wget2(1000, ""),
                Contender::spider(1000),
            ],
        ),
        "polite" => (
            web(PracticeOptions { hosts: 5000, pages: 300_000, ..base }),
            vec![Contender::bloomcrawl("--delay 1s")],
        ),
        "tiny" => (web(PracticeOptions { pages: 10, ..base }), one_site("", "")),
        "warc" => (
            Site::files(Path::new("/usr/share/doc/python3.11/html"), dir),
            vec![Contender::bloomcrawl(&format!("{FAST} --warc")), Contender::wget_warc()],
        ),
        "fields" => {
            let site = web(PracticeOptions { pages: 5000, ..base });
            let seed = fs::read_to_string(dir.join("seeds.txt")).unwrap();
            let flags = format!("{FAST} --set extract.heading=h1 --set extract.sections=[\"h2\"]");
            (site, vec![Contender::bloomcrawl(&flags), Contender::scrapy(name, seed.trim())])
        }
        "items" => {
            shop::write(&dir.join("shop"));
            let site = Site::files(&dir.join("shop"), dir);
            let seed = fs::read_to_string(dir.join("seeds.txt")).unwrap();
            let ours = Contender::bloomcrawl(&format!("{FAST} {}", shop::ITEMS));
            (site, vec![ours, Contender::scrapy(name, seed.trim())])
        }
        "stream" => (
            web(PracticeOptions { pages: 50_000, ..base }),
            vec![Contender::bloomcrawl(FAST), Contender::library()],
        ),
        _ => return None,
    };
    line_up(&mut contenders);
    Some((site, contenders))
}

struct Run {
    cost: Cost,
    coverage: Coverage,
    warc_bytes: u64,
}

fn race(scenario: &str, mut site: Site, contenders: Vec<Contender>, dir: &Path) -> bool {
    let mut runs: Vec<Vec<Run>> = contenders.iter().map(|_| Vec::new()).collect();
    for _ in contender::runs() {
        for (contender, runs) in contenders.iter().zip(&mut runs) {
            let run_dir = dir.join("run");
            let cost = contender.measure(&run_dir);
            let archives = ["archive.warc.gz", "crawl/warc/00000.warc.gz"];
            let sizes = archives.iter().filter_map(|name| run_dir.join(name).metadata().ok());
            let warc_bytes = sizes.map(|file| file.len()).sum();
            runs.push(Run { cost, coverage: site.take_coverage(), warc_bytes });
            fs::remove_dir_all(run_dir).unwrap();
        }
    }
    println!(
        "\n{scenario:<11} wall s   cpu s  peak MiB  pages/s    pages  missed  repeated  wall ratio  cpu ratio"
    );
    let mut first = None;
    let mut is_sound = true;
    for (Contender { name, .. }, runs) in contenders.iter().zip(&runs) {
        let median = |figure: fn(&Run) -> f64| median(runs.iter().map(figure));
        let (wall, cpu, peak) =
            (median(|r| r.cost.wall), median(|r| r.cost.cpu), median(|r| r.cost.peak_mib));
        let worst =
            runs.iter().map(|run| run.coverage).max_by_key(|pages| pages.missed + pages.repeated);
        let Coverage { fetched, missed, repeated } = worst.expect("RUNS is at least 1");
        let (our_wall, our_cpu) = *first.get_or_insert((wall, cpu));
        let (rate, wall_ratio, cpu_ratio) = (fetched as f64 / wall, wall / our_wall, cpu / our_cpu);
        print!(
            "{name:<11}{wall:>7.3}{cpu:>8.2}{peak:>10.0}{rate:>9.0}{fetched:>9}{missed:>8}{repeated:>10}"
        );
        print!("{wall_ratio:>12.3}{cpu_ratio:>11.3}");
        match runs[0].warc_bytes {
            0 => println!(),
            bytes => println!("  WARC {bytes} bytes"),
        }
        is_sound &= *name != "bloomcrawl" || (fetched > 0 && missed + repeated == 0);
    }
    is_sound
}

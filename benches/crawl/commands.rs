//! Every command other than `crawl`, and the library's stream, on a small and a large crawl.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::Path;

use bloomcrawl::inspect::StoredCrawl;
use bloomcrawl::practice::PracticeOptions;

use crate::contender::{Contender, Cost, finish_with, runs, work_dir};
use crate::median::median;
use crate::site::Site;
use crate::speed::FAST;

pub const SCENARIOS: [&str; 2] = ["small-commands", "large-commands"];

const ON_A_CRAWL: [&str; 12] = [
    "crawl -o crawl",
    "crawl urls.txt -o crawl",
    "stats crawl",
    "export crawl",
    "export crawl --format csv",
    "export crawl --format jsonl",
    "export crawl --format csv --state all",
    "broken crawl",
    "diff crawl.1 crawl",
    "report crawl",
    "set uniq crawl",
    "set subtract urls.txt crawl.1 --keys url",
];

const ON_NOTHING: [&str; 4] = ["plan --urls 5e9", "init", "completions bash", "demo --pages 1000"];

/// Returns whether every command succeeded, or `None` if there is no such scenario.
pub fn run(name: &str) -> Option<bool> {
    let work = work_dir();
    let large =
        PracticeOptions { hosts: 100, pages: 500_000, page_bytes: 0, links: 12, ..<_>::default() };
    let (mut site, others) = match name {
        "small-commands" => {
            let manual = Path::new("/usr/share/doc/postgresql-doc-15/html");
            (Site::files(manual, work.path()), &ON_NOTHING[..])
        }
        "large-commands" => (Site::practice(large, work.path()), &[][..]),
        _ => return None,
    };
    let dir = &work.path().join("run");
    println!("\n{name:<44} wall s   cpu s  peak MiB");
    let mut is_sound = true;
    let crawl = Contender::bloomcrawl(&format!("{FAST} --again --save-links"));
    for (label, contender) in [("library stream", Contender::library()), ("crawl", crawl)] {
        is_sound &= show(label, vec![contender.measure(dir)]);
        let pages = site.take_coverage();
        is_sound &= pages.fetched > 0 && pages.missed + pages.repeated == 0;
    }
    let why = format!("why crawl {}", list_urls(dir));
    let time = |command, dir: &Path| Contender::bloomcrawl_command(command).measure(dir);
    for command in [why.as_str()].into_iter().chain(ON_A_CRAWL) {
        is_sound &= show(command, runs().map(|_| time(command, dir)).collect());
    }
    for command in others {
        is_sound &= show(command, runs().map(|_| time(command, work_dir().path())).collect());
    }
    finish_with(work);
    Some(is_sound)
}

/// Writes the crawl's fetched URLs to `urls.txt`, and returns the last.
fn list_urls(dir: &Path) -> String {
    let mut list = BufWriter::new(File::create(dir.join("urls.txt")).unwrap());
    let mut last = String::new();
    let crawl = StoredCrawl::open(&dir.join("crawl")).unwrap();
    let write = |url: &str| {
        writeln!(list, "{url}").unwrap();
        url.clone_into(&mut last);
        ControlFlow::Continue(())
    };
    crawl.for_each_fetched_url(write).unwrap();
    last
}

/// Returns whether every run succeeded.
fn show(label: &str, costs: Vec<Cost>) -> bool {
    let [wall, cpu, peak] = [|c: &Cost| c.wall, |c: &Cost| c.cpu, |c: &Cost| c.peak_mib]
        .map(|figure| median(costs.iter().map(figure)));
    let succeeded = costs.iter().all(|cost| cost.status.success());
    let remark = if succeeded { "" } else { "  failed" };
    println!("{label:<44.44}{wall:>7.3}{cpu:>8.2}{peak:>10.0}{remark}");
    succeeded
}

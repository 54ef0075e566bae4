use std::io;

use super::exit::{Exit, Outcome};
use super::text::{bytes, count, number, percent, significant, write_rows};
use crate::config::{parse_memory_limit, parse_rate, parse_url_count};
use crate::crawl::visited_memory;
use crate::visited::{self, VisitedOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Discovered URLs, often ten times the pages: 5000000, 5_000_000 or 5e6
    #[arg(long, value_name = "N", value_parser = parse_url_count)]
    urls: u64,
    /// The share of new URLs that need a look at the shards
    #[arg(long, value_name = "P", value_parser = parse_rate)]
    #[arg(default_value_t = VisitedOptions::default().false_positive_rate)]
    false_positive_rate: f64,
    /// Peak resident memory of the whole crawl [default: 1GiB, or 3/4 of the cgroup's limit if lower]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory_limit)]
    memory_limit: Option<u64>,
}

pub(super) fn run(&Args { urls, false_positive_rate, memory_limit }: &Args) -> Outcome {
    let memory_limit = super::memory_limit(memory_limit)?;
    let options = VisitedOptions { expected_urls: urls, false_positive_rate, ..Default::default() };
    let plan = visited::plan(&options, visited_memory(memory_limit));

    let filter = format!(
        "{} ({}), {} bits a URL",
        count(plan.bits, "bit"),
        bytes(plan.filter_bytes),
        significant(plan.bits as f64 / urls as f64),
    );
    let rate = format!(
        "{} when full (target {}); each costs a lookup, never a page",
        percent(plan.false_positive_rate),
        percent(false_positive_rate),
    );
    let disk = if plan.spills {
        format!("{} for the shards, beside the journal and the pages", bytes(plan.disk_bytes))
    } else {
        "no spill: the shards fit in memory".to_owned()
    };
    let mut rows = vec![
        ("URLs", number(urls)),
        ("Bloom filter", filter),
        ("Hashes", plan.hashes.to_string()),
        ("False positives", rate),
        ("Memory", format!("{} of the {} limit", bytes(plan.memory_bytes), bytes(memory_limit))),
        ("Disk", disk),
    ];
    if plan.false_positive_rate > false_positive_rate * 1.1 {
        let note = "the limit keeps the filter smaller than its target; raise --memory-limit";
        rows.push(("Note", note.to_owned()));
    }
    write_rows(&mut io::stdout().lock(), &rows)?;
    Ok(Exit::Done)
}

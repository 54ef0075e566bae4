use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use super::exit::{Exit, Failure, Outcome};
use super::stored::Stored;
use super::text::{self, bytes, count, number, percent, significant, write_lines, write_rows};
use crate::crawl::{Stats, Status, UrlCounts};
use crate::link::Reason;
use crate::visited::VisitedStats;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    crawl: Stored,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Outcome {
    let stats = args.crawl.stats()?;
    let out = &mut io::stdout().lock();
    if args.json {
        write_lines(out, &serde_json::to_string_pretty(&stats).map_err(Failure::failed)?)?;
    } else {
        write(out, &stats)?;
    }
    Ok(Exit::Done)
}

type Rows = Vec<(&'static str, String)>;

/// The statistics as a person reads them.
pub(super) fn write(out: &mut impl Write, stats: &Stats) -> io::Result<()> {
    let blank = vec![("", String::new())];
    write_rows(out, &[crawl_rows(stats), blank, visited_rows(&stats.visited)].concat())
}

/// `10 fetched, 0 failed, 2 skipped, 0 queued`
pub(super) fn states(urls: &UrlCounts) -> String {
    let [fetched, failed, skipped, queued] =
        [urls.fetched, urls.failed, urls.skipped, urls.queued].map(number);
    format!("{fetched} fetched, {failed} failed, {skipped} skipped, {queued} queued")
}

/// `200 (1,150), 404 (19)`
pub(super) fn tally(counts: &BTreeMap<impl Display, u64>) -> String {
    let counts = counts.iter().filter(|&(_, &total)| total > 0);
    counts.map(|(key, &total)| format!("{key} ({})", number(total))).collect::<Vec<_>>().join(", ")
}

/// How many URLs were skipped for a reason, and the setting behind it.
pub(super) fn skipped(code: &str, total: u64) -> String {
    match Reason::from_code(code) {
        Some(reason) => {
            format!("{}: {} ({})", count(total, "URL"), reason.describe(), reason.setting())
        }
        None => format!("{}: {code}", count(total, "URL")),
    }
}

pub(super) fn status(status: Status) -> &'static str {
    match status {
        Status::Running => "running",
        Status::Interrupted => "interrupted",
        Status::Incomplete => "incomplete: URLs wait on hosts that are down",
        Status::LimitReached => "stopped at a limit",
        Status::Finished => "finished",
    }
}

fn crawl_rows(stats: &Stats) -> Rows {
    let status = status(stats.status);
    let elapsed = Duration::from_millis(stats.elapsed_ms.max(1));
    let rate = (stats.urls.fetched + stats.urls.failed) as f64 / elapsed.as_secs_f64();
    let (elapsed, rate) = (text::duration(elapsed), significant(rate));
    let mut rows = vec![
        ("Status", format!("{status}, as of {}", text::date(stats.updated_at))),
        (
            "Started",
            format!("{}, from {}", text::date(stats.started_at), count(stats.seeds, "seed")),
        ),
        ("Crawled", format!("{} in {elapsed}, {rate} pages a second", bytes(stats.bytes))),
        ("URLs", format!("{} seen: {}", number(stats.urls.seen), states(&stats.urls))),
        ("Responses", tally(&stats.statuses)),
        ("Errors", tally(&stats.errors)),
    ];
    rows.retain(|(_, value)| !value.is_empty());
    let mut list = |label, values: Vec<String>| {
        rows.extend([label].into_iter().chain(std::iter::repeat("")).zip(values));
    };
    let reasons = stats.reasons.iter().filter(|&(_, &total)| total > 0);
    list("Skipped", reasons.map(|(code, &total)| skipped(code, total)).collect());
    let down = stats.down_hosts.iter().map(|down| format!("{}: {}", down.host, down.message));
    let total = (stats.hosts_down > 0).then(|| number(stats.hosts_down));
    list("Hosts down", total.into_iter().chain(down).collect());
    let moved = stats.seed_redirects.iter().map(|away| format!("{} to {}", away.seed, away.target));
    list("Seeds redirected", moved.collect());
    rows
}

fn visited_rows(visited: &VisitedStats) -> Rows {
    let bloom = &visited.bloom;
    let set = format!(
        "{}; {} in memory, {} on disk, {}",
        count(visited.count, "URL"),
        bytes(visited.memory_bytes),
        bytes(visited.disk_bytes),
        count(visited.spills, "spill"),
    );
    let repeats = percent(visited.duplicates as f64 / visited.lookups.max(1) as f64);
    let filter = format!(
        "{} full; {} ({}), {} hashes",
        percent(bloom.fill),
        count(bloom.bits, "bit"),
        bytes(bloom.bits / 8),
        bloom.hashes,
    );
    let [observed, estimated, target] =
        [bloom.observed_rate, bloom.estimated_rate, bloom.target_rate].map(percent);
    let rescued = count(bloom.false_positives, "URL");
    let sizes = || visited.shards.iter().map(|shard| shard.count);
    let [least, most] = [sizes().min(), sizes().max()].map(|size| number(size.unwrap_or(0)));
    vec![
        ("Visited set", set),
        ("Lookups", format!("{}, of which {repeats} were repeats", number(visited.lookups))),
        ("Bloom filter", filter),
        (
            "False positives",
            format!("{observed} so far, {estimated} at this fill, target {target}"),
        ),
        ("Rescued", format!("{rescued} that a Bloom filter alone would have lost")),
        ("Shards", format!("{}, holding {least} to {most} URLs each", visited.shards.len())),
    ]
}

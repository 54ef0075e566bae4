//! What the report shows.

use std::cmp::Reverse;
use std::time::Duration;

use super::chart::{self, Bar, Line, Tone, short};
use super::html::{Html, html};
use crate::cli::stats;
use crate::cli::text::{bytes, count, date, duration, number, percent, significant};
use crate::crawl::{Stats, Status};
use crate::inspect::{DEEPEST, Overview, Sample, status_line};
use crate::link::{Parts, Reason};
use crate::visited::VisitedStats;

/// Depths past this many are drawn several to a column.
const MAX_COLUMNS: usize = 64;

pub fn render(crawl: &Overview) -> Html {
    let stats = &crawl.stats;
    let seed = crawl.first_seed.as_deref().unwrap_or_default();
    let title = match (Parts::of(seed).authority, stats.seeds) {
        ("", _) => "Crawl report".to_owned(),
        (host, ..=1) => host.to_owned(),
        (host, seeds) => format!("{host} and {}", count(seeds - 1, "more seed")),
    };
    html!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} - bloomcrawl</title>
<style>{}</style>
<header><p>bloomcrawl report</p><h1>{}</h1>
<p><span class="state {}">{}</span> Started {} from {}. As of {}.</p></header>
<main>
<dl class="figures">{}</dl>
<h2>Pages</h2><div class="cards">{}</div>
<h2>Hosts</h2><div class="cards">{}</div>
<h2>Visited set</h2><div class="cards">{}</div>
</main>
</html>
"#,
        title,
        Html::trusted(include_str!("style.css")),
        title,
        if stats.status == Status::Finished { "good" } else { "warning" },
        stats::status(stats.status),
        date(stats.started_at),
        if seed.is_empty() { "no seed yet" } else { seed },
        date(stats.updated_at),
        figures(stats),
        page_cards(crawl),
        host_cards(crawl),
        visited_cards(crawl),
    )
}

fn card(title: &str, caption: &str, body: Html) -> Html {
    html!("<section><h3>{}</h3><p>{}</p>{}</section>\n", title, caption, body)
}

fn figures(stats: &Stats) -> Html {
    let (urls, elapsed) = (stats.urls, Duration::from_millis(stats.elapsed_ms.max(1)));
    let rate = (urls.fetched + urls.failed) as f64 / elapsed.as_secs_f64();
    [
        ("Fetched", number(urls.fetched)),
        ("Failed", number(urls.failed)),
        ("Skipped", number(urls.skipped)),
        ("Queued", number(urls.queued)),
        ("Downloaded", bytes(stats.bytes)),
        ("Time", duration(elapsed)),
        ("Pages a second", significant(rate)),
        ("URLs seen", number(urls.seen)),
    ]
    .into_iter()
    .map(|(name, value)| html!("<div><dt>{}</dt><dd>{}</dd></div>", name, value))
    .collect()
}

fn seconds(sample: &Sample) -> f64 {
    sample.elapsed_ms as f64 / 1e3
}

fn line(crawl: &Overview, name: &'static str, tone: Tone, value: impl Fn(&Sample) -> f64) -> Line {
    let point = |sample: &Sample| (seconds(sample), value(sample));
    Line { name, tone, points: crawl.samples.iter().map(point).collect() }
}

fn counted(label: String, note: &str, total: u64, tone: Tone) -> Bar {
    Bar { label, note: note.to_owned(), value: total as f64, shown: number(total), tone }
}

fn page_cards(crawl: &Overview) -> Html {
    let stats = &crawl.stats;
    let progress = [
        line(crawl, "Pages", Tone::Main, |at| (at.urls.fetched + at.urls.failed) as f64),
        line(crawl, "Queue", Tone::Second, |at| at.urls.queued as f64),
    ];
    let statuses = stats.statuses.iter().map(|(&status, &total)| {
        let tone = match status {
            ..300 => Tone::Good,
            300..400 => Tone::Main,
            400..500 => Tone::Warning,
            _ => Tone::Bad,
        };
        counted(status_line(status), "", total, tone)
    });
    let errors = stats.errors.iter().filter(|(code, _)| *code != "http_status");
    let errors = errors.map(|(code, &total)| counted(code.clone(), "error", total, Tone::Bad));
    let mut reasons: Vec<_> = stats.reasons.iter().collect();
    reasons.sort_by_key(|&(_, total)| Reverse(total));
    let reasons = reasons.into_iter().map(|(code, &total)| match Reason::from_code(code) {
        Some(reason) => counted(reason.describe().into(), reason.setting(), total, Tone::Quiet),
        None => counted(code.clone(), "", total, Tone::Quiet),
    });
    Html::from_iter([
        card(
            "Pages and queue",
            "URLs that were fetched or failed, and URLs waiting, over the crawl's time.",
            chart::lines(&progress, 1.0, short, |value| number(value as u64)),
        ),
        card("Depth", "Pages by the number of links from a seed.", depths(crawl)),
        card(
            "Status codes",
            "Pages by their final answer, and by error.",
            chart::bars(statuses.chain(errors), "Nothing has been fetched."),
        ),
        card(
            "Skip reasons",
            "URLs that were seen and not fetched, with the setting that decides it.",
            chart::bars(reasons, "Nothing was skipped."),
        ),
    ])
}

fn depths(crawl: &Overview) -> Html {
    let deepest = crawl.depths.keys().next_back().copied().unwrap_or(0);
    let width = deepest / MAX_COLUMNS as u32 + 1;
    let column = |first: u32| {
        let label = match first + width - 1 {
            DEEPEST.. => format!("{first}+"),
            last if last > first => format!("{first}–{last}"),
            _ => first.to_string(),
        };
        let total = crawl.depths.range(first..first + width).map(|(_, total)| total).sum();
        counted(label, "Depth", total, Tone::Main)
    };
    let columns: Vec<Bar> = (0..=deepest).step_by(width as usize).map(column).collect();
    chart::columns("Pages by depth", &columns)
}

fn host_cards(crawl: &Overview) -> Html {
    let (stats, none) = (&crawl.stats, "No host has answered.");
    let largest = crawl.largest.iter().map(|(host, totals)| {
        counted(host.clone(), &bytes(totals.bytes), totals.records, Tone::Main)
    });
    let slowest = crawl.slowest.iter().map(|(host, totals)| Bar {
        label: host.clone(),
        note: count(totals.timed, "page"),
        value: totals.mean_ms(),
        shown: format!("{} ms", significant(totals.mean_ms())),
        tone: Tone::Second,
    });
    let down = stats
        .down_hosts
        .iter()
        .map(|down| html!("<dt>{}</dt><dd>{}</dd>", down.host, down.message));
    let down = (stats.hosts_down > 0).then(|| {
        let caption = format!("The latest run gave up on {}.", count(stats.hosts_down, "host"));
        card("Hosts down", &caption, html!(r#"<dl class="notes">{}</dl>"#, down.collect::<Html>()))
    });
    let by_pages = format!("By pages, of {}.", count(crawl.hosts, "host"));
    let by_time = "By the mean time from a request to the end of its answer.";
    Html::from_iter([
        card("Largest hosts", &by_pages, chart::bars(largest, none)),
        card("Slowest hosts", by_time, chart::bars(slowest, none)),
        down.unwrap_or_default(),
    ])
}

fn visited_cards(crawl: &Overview) -> Html {
    let (visited, bloom) = (&crawl.stats.visited, &crawl.stats.visited.bloom);
    let fill = [line(crawl, "Bits set", Tone::Main, |at| at.fill)];
    let mut rates = vec![line(crawl, "Observed", Tone::Main, |at| at.observed_rate)];
    rates.extend(predicted(&crawl.samples));
    rates.push(line(crawl, "Next URL", Tone::Good, |at| at.estimated_rate));
    rates.push(line(crawl, "Target", Tone::Quiet, |_| bloom.target_rate));
    let filter = format!(
        "The Bloom filter has {} and {} hashes. It is rebuilt larger when it fills, if memory allows.",
        bytes(bloom.bits / 8),
        bloom.hashes,
    );
    let rescued = format!(
        "Over all new URLs so far, and predicted for the next one. The shards rescued {} \
         that the filter alone would have lost.",
        count(bloom.false_positives, "URL"),
    );
    let storage = format!(
        "URLs in each of {}: {} in memory and {} on disk.",
        count(visited.shards.len() as u64, "shard"),
        bytes(visited.memory_bytes),
        bytes(visited.disk_bytes),
    );
    Html::from_iter([
        card("Filter fill", &filter, chart::lines(&fill, 1e-6, percent, percent)),
        card("False-positive rate", &rescued, chart::lines(&rates, 1e-9, percent, percent)),
        card("Shard balance", &storage, shards(visited)),
    ])
}

/// What the observed rate should match, at each sample that has it.
fn predicted(samples: &[Sample]) -> Option<Line> {
    let point = |sample: &Sample| {
        Some((seconds(sample), sample.predicted_rate.or((sample.urls.seen == 0).then_some(0.0))?))
    };
    samples.last().and_then(point)?;
    let points = samples.iter().filter_map(point).collect();
    Some(Line { name: "Predicted", tone: Tone::Second, points })
}

fn shards(visited: &VisitedStats) -> Html {
    let counts = visited.shards.iter().map(|shard| shard.count);
    let [least, most] =
        [counts.clone().min(), counts.clone().max()].map(|n| number(n.unwrap_or(0)));
    let columns: Vec<Bar> = (0_u32..)
        .zip(counts)
        .map(|(shard, total)| counted(shard.to_string(), "Shard", total, Tone::Main))
        .collect();
    html!(
        r#"<ul class="legend"><li>Smallest <b>{}</b></li><li>Largest <b>{}</b></li></ul>{}"#,
        least,
        most,
        chart::columns("URLs by shard", &columns),
    )
}

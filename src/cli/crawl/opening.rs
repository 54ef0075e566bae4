//! The lines that a crawl starts with: its scope, its directory and what it saves.

use std::path::Path;

use crate::cli::settings::name;
use crate::cli::text::{self, count};
use crate::crawl::Options;
use crate::fetch::Proxies;
use crate::link::StayIn;
use crate::output::{Content, OutputOptions};
use crate::seeds::Source;

const SEEDS_SHOWN: usize = 3;

pub(in crate::cli) fn announce(
    options: &Options,
    sources: &[Source],
    config_file: Option<&Path>,
    is_resumed: bool,
) {
    let mut seeds: Vec<String> = sources.iter().take(SEEDS_SHOWN).map(describe).collect();
    if sources.len() > SEEDS_SHOWN {
        seeds.push(format!("and {} more", sources.len() - SEEDS_SHOWN));
    }
    let seeds = if seeds.is_empty() { "its earlier seeds".to_owned() } else { seeds.join(", ") };
    let (verb, directory) =
        (if is_resumed { "Resuming" } else { "Crawling" }, text::path(&options.directory));
    tracing::info!(event = "start", directory, is_resumed, "{verb} {seeds}");
    if let Some(path) = config_file {
        tracing::info!("Config   {}", text::path(path));
    }
    tracing::info!("Scope    {}", scope(options));
    if let Some(proxies) = Proxies::new(&options.fetch).ok().and_then(|it| it.describe()) {
        tracing::info!("Proxy    {proxies}");
    }
    tracing::info!("Saving   into {directory}: {}", saved(&options.output));
    if let Some(origin) = crate::memory::origin(options.memory_limit) {
        tracing::info!("Memory   up to {}, {origin}", text::bytes(options.memory_limit));
    }
}

fn describe(source: &Source) -> String {
    match source {
        Source::Url(_) => source.to_string(),
        Source::File(path) => format!("the seeds in {}", text::path(path)),
        Source::Stdin => "the seeds from stdin".to_owned(),
    }
}

fn scope(options: &Options) -> String {
    let scope = &options.scope;
    let reach = match scope.stay_in {
        StayIn::Path => "below each seed's path",
        StayIn::Host => "each seed's host",
        StayIn::Domain => "each seed's domain",
        StayIn::Any => "any host",
    };
    let patterns = (scope.include.len() + scope.exclude.len()) as u64;
    join([
        Some(reach.to_owned()),
        (patterns > 0).then(|| format!("filtered by {}", count(patterns, "pattern"))),
        options.assets().then(|| "with assets".to_owned()),
        scope.sitemaps.then(|| "with sitemaps".to_owned()),
        scope.check_external.then(|| "checking external links".to_owned()),
        scope.max_depth.map(|depth| format!("to depth {depth}")),
        scope.max_pages.map(|pages| format!("up to {}", count(pages, "page"))),
        scope.max_pages_per_host.map(|pages| format!("up to {} a host", count(pages, "page"))),
        scope.max_time.map(|time| format!("for {}", text::duration(time))),
        (!options.politeness.robots).then(|| "ignoring robots.txt".to_owned()),
    ])
}

fn saved(output: &OutputOptions) -> String {
    let records = if output.compress { "pages/*.jsonl.zst" } else { "pages.jsonl" };
    let fields = output.extract.len() as u64;
    let content = match output.content {
        Content::None if output.warc || fields > 0 => None,
        Content::None => Some("no page content (see --content, --warc)".to_owned()),
        content => name(content).map(|form| format!("content as {form}")),
    };
    join([
        Some(records.to_owned()),
        content,
        (fields > 0).then(|| count(fields, "extracted field")),
        output.warc.then(|| "a WARC archive".to_owned()),
        output.save_links.then(|| "every link".to_owned()),
    ])
}

fn join(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

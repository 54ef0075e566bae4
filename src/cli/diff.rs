use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use super::exit::{Exit, Outcome};
use super::stats;
use super::stored::{Scratch, buffered_stdout, write_json_line};
use super::text::{number, printable};
use crate::crawl::Status;
use crate::inspect::{Change, Difference, Reply, StoredCrawl};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The earlier crawl's directory
    #[arg(value_parser = super::paths::directory())]
    old: PathBuf,
    /// The later crawl's directory
    #[arg(value_parser = super::paths::directory())]
    new: PathBuf,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scratch: Scratch,
}

pub(super) fn run(args: &Args) -> Outcome {
    let (old, new) = (StoredCrawl::open(&args.old)?, StoredCrawl::open(&args.new)?);
    if old.stats().status != Status::Finished {
        let status = stats::status(old.stats().status);
        tracing::warn!("the older crawl is not finished ({status}); what it missed counts as new");
    }
    let (out, mut counts) = (&mut buffered_stdout(), BTreeMap::new());
    let unchanged = old.diff(&new, &args.scratch.temp_dir, |difference| {
        *counts.entry(difference.change).or_default() += 1;
        if args.json { write_json_line(out, &difference) } else { write(out, difference) }
    })?;
    out.flush()?;
    let [new, gone, status, content, unchecked] =
        [Change::New, Change::Gone, Change::Status, Change::Content, Change::Unchecked]
            .map(|change| number(counts.get(&change).copied().unwrap_or(0)));
    tracing::info!(
        "{new} new, {gone} gone, {status} changed in status, {content} in content, \
         {unchecked} unchecked, {} unchanged",
        number(unchanged)
    );
    Ok(Exit::Done)
}

fn write(out: &mut impl Write, difference: Difference) -> io::Result<()> {
    let Difference { url, change, old, new, reason } = difference;
    let words = |reply: Reply| match reply {
        Reply { status: Some(status @ 400..), .. }
        | Reply { status: Some(status), error: None } => status.to_string(),
        Reply { error, .. } => error.map(|error| error.code()).unwrap_or_default(),
    };
    let replies = || old.into_iter().chain(new).map(words).collect::<Vec<_>>().join(" -> ");
    let line = format!("{:9} {url} ({})", change.name(), reason.unwrap_or_else(replies));
    writeln!(out, "{}", printable(&line))
}

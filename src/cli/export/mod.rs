//! `export`: a crawl's URLs, records or items.

mod csv;
mod records;

use std::borrow::Cow;
use std::io::Write;
use std::ops::ControlFlow;

use super::exit::{Exit, Failure, Outcome};
use super::stored::{Stored, buffered_stdout, write_json_line};
use crate::inspect::{Row, StoredCrawl, UrlState};
use csv::{Cells, write_line};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    crawl: Stored,
    /// Which URLs to list
    #[arg(long, value_enum, default_value_t = Which::Fetched)]
    state: Which,
    /// txt is one URL a line; the others add what is known of each [default: txt; csv with --keys or --items]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The records' keys to give, as in url,content,metadata.author; or all
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    keys: Vec<String>,
    /// A row for each item of [items.NAME]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["keys", "state"])]
    items: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Which {
    Fetched,
    Failed,
    Skipped,
    Queued,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Txt,
    Csv,
    Jsonl,
}

pub(super) fn run(args: &Args) -> Outcome {
    let state = match args.state {
        Which::Fetched => Some(UrlState::Fetched),
        Which::Failed => Some(UrlState::Failed),
        Which::Skipped => Some(UrlState::Skipped),
        Which::Queued => Some(UrlState::Queued),
        Which::All => None,
    };
    let is_table = args.items.is_some() || !args.keys.is_empty();
    let format = args.format.unwrap_or(if is_table { Format::Csv } else { Format::Txt });
    if is_table && format == Format::Txt {
        return Err(Failure::usage("txt is only URLs; --keys and --items need csv or jsonl"));
    }
    if is_table && matches!(state, Some(UrlState::Skipped | UrlState::Queued)) {
        return Err(Failure::usage(
            "--keys is for records, which only fetched and failed URLs have",
        ));
    }
    let (crawl, out) = (args.crawl.open()?, &mut buffered_stdout());
    match format {
        _ if let Some(name) = &args.items => records::write_items(out, &crawl, name, format)?,
        _ if is_table => records::write_keys(out, &crawl, state, &args.keys, format)?,
        Format::Jsonl if let Some(state @ (UrlState::Fetched | UrlState::Failed)) = state => {
            records::write_whole(out, &crawl, state)?;
        }
        Format::Txt => {
            let mut written = Ok(());
            // A stored URL is printable ASCII.
            crawl.for_each_url(state, |url| {
                written = out.write_all(url.as_bytes()).and_then(|()| out.write_all(b"\n"));
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            written?;
        }
        Format::Jsonl => crawl.for_each_row(state, |row| write_json_line(out, &row))?,
        Format::Csv => write_csv(out, &crawl, state)?,
    }
    out.flush()?;
    Ok(Exit::Done)
}

const COLUMNS: [&str; 7] = ["url", "state", "status", "reason", "message", "depth", "referrer"];
const DETAILS: [&str; 4] = ["redirect_to", "content_type", "bytes", "title"];

fn write_csv(
    out: &mut impl Write,
    crawl: &StoredCrawl,
    state: Option<UrlState>,
) -> Result<(), Failure> {
    let mut header = COLUMNS.map(String::from).to_vec();
    let fields: Vec<&str> = crawl.field_names().collect();
    if matches!(state, Some(UrlState::Fetched | UrlState::Failed)) {
        header.extend(DETAILS.map(String::from));
        header.extend(fields.iter().map(|name| format!("fields.{name}")));
    }
    write_line(out, header.iter().map(Cow::from), Cells::OneLine)?;
    Ok(crawl.for_each_row(state, |row| {
        write_line(out, cells(&row, &fields).take(header.len()), Cells::OneLine)
    })?)
}

/// In the order of [`COLUMNS`], [`DETAILS`] and `fields`.
fn cells<'a>(row: &'a Row<'_>, fields: &'a [&str]) -> impl Iterator<Item = Cow<'a, str>> {
    let text = |text: Option<&'a str>| Cow::from(text.unwrap_or_default());
    let number = |number: Option<u64>| number.map_or(Cow::from(""), |n| n.to_string().into());
    let details = &row.details;
    let field = |name: &&str| csv::cell(details.fields.and_then(|fields| fields.get(*name)));
    [
        row.url.into(),
        row.state.name().into(),
        number(row.status.map(u64::from)),
        text(row.reason),
        text(row.message),
        number(Some(row.depth.into())),
        text(row.referrer),
        text(details.redirect_to),
        text(details.content_type),
        number(details.bytes),
        text(details.title),
    ]
    .into_iter()
    .chain(fields.iter().map(field))
}

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::ControlFlow;

use serde_json::Value;

use super::exit::{Exit, Failure, Outcome};
use super::stored::{Stored, buffered_stdout, write_json_line};
use super::text::printable;
use crate::inspect::{Row, StoredCrawl, UrlState};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    crawl: Stored,
    /// Which URLs to list
    #[arg(long, value_enum, default_value_t = Which::Fetched)]
    state: Which,
    /// txt is one URL a line; the others add what is known of each
    #[arg(long, value_enum, default_value_t = Format::Txt)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Which {
    Fetched,
    Failed,
    Skipped,
    Queued,
    All,
}

#[derive(Clone, Copy, clap::ValueEnum)]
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
    let (crawl, out) = (args.crawl.open()?, &mut buffered_stdout());
    match args.format {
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
    write_line(out, header.iter().map(Cow::from))?;
    Ok(crawl.for_each_row(state, |row| write_line(out, cells(&row, &fields).take(header.len())))?)
}

/// In the order of [`COLUMNS`], [`DETAILS`] and `fields`.
fn cells<'a>(row: &'a Row<'_>, fields: &'a [&str]) -> impl Iterator<Item = Cow<'a, str>> {
    let text = |text: Option<&'a str>| Cow::from(text.unwrap_or_default());
    let number = |number: Option<u64>| number.map_or(Cow::from(""), |n| n.to_string().into());
    let details = &row.details;
    let field = |name: &&str| match details.fields.and_then(|fields| fields.get(*name)) {
        None | Some(Value::Null) => Cow::from(""),
        Some(Value::String(text)) => text.into(),
        Some(list) => list.to_string().into(),
    };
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

/// A cell that a spreadsheet would take for a formula gets an apostrophe in front.
fn write_line<'a>(
    out: &mut impl Write,
    cells: impl Iterator<Item = Cow<'a, str>>,
) -> io::Result<()> {
    for (column, cell) in cells.enumerate() {
        if column > 0 {
            out.write_all(b",")?;
        }
        let cell = printable(&cell);
        let is_formula =
            cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula || memchr::memchr3(b',', b';', b'"', cell.as_bytes()).is_some() {
            write!(out, "\"{}{}\"", if is_formula { "'" } else { "" }, cell.replace('"', "\"\""))?;
        } else {
            out.write_all(cell.as_bytes())?;
        }
    }
    out.write_all(b"\n")
}

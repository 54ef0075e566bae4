use std::io::{self, Write};

use super::exit::{Exit, Failure, Outcome};
use super::stored::{Stored, buffered_stdout, write_json_line};
use super::text::{printable, write_rows};
use crate::inspect::{Answer, UrlState};
use crate::link::crawlable;
use crate::seeds::{BadSeed, parse_url};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    crawl: Stored,
    /// The URLs to ask about
    #[arg(value_name = "URL", required_unless_present = "config")]
    urls: Vec<String>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Outcome {
    let mut crawl = args.crawl.clone();
    let texts: Vec<String> = crawl.take_operand().into_iter().chain(args.urls.clone()).collect();
    if texts.is_empty() {
        return Err(Failure::usage("give a URL to ask about"));
    }
    // A bad URL is named by its place, because its text may hold a password.
    let urls = texts.iter().zip(1..).map(|(text, place)| {
        let url = parse_url(text.trim()).and_then(|url| crawlable(url).ok_or(BadSeed::Scheme));
        url.map_err(|cause| Failure::usage(format!("URL {place}: {cause}")))
    });
    let urls = urls.collect::<Result<Vec<_>, _>>()?;
    let out = &mut buffered_stdout();
    for answer in crawl.open()?.why(&urls)? {
        if args.json {
            write_json_line(out, &answer)?;
        } else {
            write(out, answer)?;
        }
    }
    out.flush()?;
    Ok(Exit::Done)
}

fn write(out: &mut impl Write, answer: Answer) -> io::Result<()> {
    writeln!(out, "{}", printable(&answer.url))?;
    let mut rows = vec![
        ("  State", answer.state.map_or("unseen", UrlState::name).to_owned()),
        ("  Reason", format!("{}: {}", answer.reason, answer.message)),
    ];
    rows.extend(["  Path"].into_iter().chain(std::iter::repeat("")).zip(answer.path));
    write_rows(out, &rows)
}

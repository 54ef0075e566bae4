//! One HTML page that needs no network and runs no script.

mod chart;
mod html;
mod page;

use std::io::{self, Write};
use std::path::PathBuf;

use super::exit::{Exit, Failure, Outcome};
use super::stored::{Scratch, Stored};
use super::text;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    crawl: Stored,
    /// The file to write, or - for stdout [default: DIR/report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    scratch: Scratch,
}

pub(super) fn run(args: &Args) -> Outcome {
    let page = page::render(&args.crawl.open()?.overview(&args.scratch.temp_dir)?).to_string();
    let path = args
        .output
        .clone()
        .unwrap_or_else(|| args.crawl.directory.clone().unwrap_or_default().join("report.html"));
    if path.as_os_str() == "-" {
        io::stdout().write_all(page.as_bytes())?;
    } else {
        let shown = text::path(&path);
        std::fs::write(&path, page)
            .map_err(|error| Failure::failed(format!("cannot write {shown}: {error}")))?;
        text::write_lines(&mut io::stdout(), &shown)?;
    }
    Ok(Exit::Done)
}

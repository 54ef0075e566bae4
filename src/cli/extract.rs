//! `extract`: a crawl's extraction, over files that are already there.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use url::Url;

use super::exit::{Exit, Failure, Outcome};
use super::settings::{self, Extraction};
use super::stored::buffered_stdout;
use super::text::{self, count, number, printable};
use super::{coverage, paths};
use crate::config::{self, Config};
use crate::extract::{Content, Error, Extractor, FileOptions, Report, extract_files};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A crawl's directory, a WARC or HTML file, a folder of those, or - for stdin
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The configuration, for its [output], [extract] and [items] [default: ./crawl.toml, if present]
    #[arg(short, long, value_name = "FILE", value_parser = paths::config_file())]
    config: Option<PathBuf>,
    /// Set any configuration key, as in extract.price=span.price
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    extraction: Extraction,
    /// Where the HTML files' folder is on the web; for stdin, the page's own URL
    #[arg(long, value_name = "URL", value_parser = web_url)]
    base_url: Option<Url>,
    /// Peak resident memory [default: 1GiB, or 3/4 of the cgroup's limit if lower]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<String>,
}

fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL such as https://example.com/docs/")
}

pub(super) fn run(args: &Args) -> Outcome {
    let here = std::env::current_dir()?;
    let local = || Some(here.join(config::FILE_NAME)).filter(|path| path.exists());
    let file = args.config.clone().or_else(local);
    let in_file = file.as_deref().map(config::read_file).transpose()?.unwrap_or_default();
    let flags =
        args.extraction.keys().into_iter().chain([("memory_limit", args.memory_limit.clone())]);
    let flags = settings::of(&args.set, flags, &here)?;
    // The other keys may name secrets or files that only a crawl needs.
    let settings = in_file.iter().filter(|it| it.bears_on_extraction()).chain(&flags);
    let options = Config::new(settings)?.options;
    let mut wanted = options.output.extraction();
    if wanted.is_empty() {
        wanted.content = Content::Text;
    }
    let extractor = Extractor::new(&wanted).map_err(Failure::usage)?;
    if let Some(missing) = args.inputs.iter().find(|path| path.as_os_str() != "-" && !path.exists())
    {
        let is_url = missing.to_string_lossy().contains("://");
        let advice =
            if is_url { "; extract fetches nothing, and crawl takes the same flags" } else { "" };
        return Err(Failure::Usage(format!(
            "there is no file or directory {}{advice}",
            missing.display()
        )));
    }
    let file_options = FileOptions {
        only: options.output.only,
        base_url: args.base_url.clone(),
        user_agent: options.fetch.user_agent,
        memory_limit: super::memory_limit(Some(options.memory_limit))?,
        ..FileOptions::default()
    };

    let (started, mut exit) = (Instant::now(), Exit::Done);
    let out = &mut Printable { out: buffered_stdout(), partial: Vec::new() };
    let result = extract_files(&args.inputs, &extractor, &file_options, out, |error| {
        tracing::error!("{error}");
        exit = Exit::Failed;
    });
    let report = result.map_err(|error| match error {
        Error::Output(error) => Failure::from(error),
        error => Failure::failed(error),
    })?;
    tracing::info!(
        "Extracted {} in {}",
        count(report.pages, "page"),
        text::duration(started.elapsed())
    );
    log_gaps(&report);
    Ok(exit)
}

fn log_gaps(report: &Report) {
    let skipped = [
        (report.other_statuses, "not 2xx"),
        (report.other_types, "of other types"),
        (report.left_out, "not in output.only"),
        (report.revisits, "revisit records"),
        (report.unreadable, "not HTTP"),
    ];
    let skipped = skipped.iter().filter(|(total, _)| *total > 0);
    let skipped: Vec<String> =
        skipped.map(|(total, why)| format!("{} {why}", number(*total))).collect();
    if !skipped.is_empty() {
        tracing::info!("Skipped: {}", skipped.join(", "));
    }
    if report.limited > 0 {
        tracing::warn!(
            "too large or too deep to extract as asked: {}; each record's message says why",
            count(report.limited, "page")
        );
    }
    coverage::report(&report.coverage);
}

/// Passes lines of JSON on, with escapes for the characters that would steer a terminal.
struct Printable<W> {
    out: W,
    /// The start of a character that the last write cut.
    partial: Vec<u8>,
}

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.partial.extend_from_slice(bytes);
        let whole = encoding_rs::Encoding::utf8_valid_up_to(&self.partial);
        let text = str::from_utf8(&self.partial[..whole]).map_err(io::Error::other)?;
        for (index, line) in text.split('\n').enumerate() {
            self.out.write_all(if index > 0 { b"\n" } else { b"" })?;
            self.out.write_all(printable(line).as_bytes())?;
        }
        self.partial.drain(..whole);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

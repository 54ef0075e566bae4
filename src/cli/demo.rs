use std::io::{self, Write};
use std::path::{Path, PathBuf};

use url::Url;

use super::exit::{Exit, Failure, Outcome};
use super::text::{self, count, number};
use super::{crawl, signals, stats};
use crate::config::{self, Config};
use crate::crawl::{Crawl, read_stats, set_aside};
use crate::practice::{PracticeOptions, PracticeWeb, Tally};
use crate::seeds::{self, Source, authority};

const CONFIG: &str = include_str!("../../crawl.toml");
const SEEDS: &str = include_str!("../../seeds/practice.txt");
/// A note in a crawl's state that lets the next demo delete it.
const DISPOSABLE: &str = "demo";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only serve the site, until Ctrl-C, and print its URL
    #[arg(long)]
    serve: bool,
    /// Pages on the site
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    pages: u64,
    /// Where the crawl goes; an earlier demo there is replaced
    #[arg(
        short,
        long,
        value_name = "DIR",
        default_value = "crawls/demo",
        conflicts_with = "serve"
    )]
    #[arg(value_parser = super::paths::output_directory())]
    output: PathBuf,
}

pub(super) fn run(args: &Args) -> Outcome {
    let usual = SEEDS.lines().find_map(|line| Url::parse(line).ok()).expect("the list has a URL");
    let start = |port| {
        PracticeWeb::start(PracticeOptions { pages: args.pages, port, ..Default::default() })
    };
    let web = start(usual.port().unwrap_or(0)).or_else(|error| {
        tracing::info!("Cannot serve on {}, so on another port: {error}", authority(&usual));
        start(0)
    })?;
    tracing::info!("Serving a practice site of {}", count(args.pages, "page"));
    if args.serve {
        let signal = signals::on_signal(|| ())?;
        writeln!(io::stdout(), "{}", web.seed())?;
        let exit = signal.recv().map_err(Failure::failed)?;
        tracing::info!("{}", describe(&web.tally()));
        return Ok(exit);
    }

    let text = CONFIG.replace(authority(&usual), authority(&web.seed()));
    let mut options =
        Config::new(&config::parse_file(&text, Path::new(config::FILE_NAME))?)?.options;
    options.directory.clone_from(&args.output);
    options.fetch.proxy_from_env = false;
    clear(&args.output)?;
    let crawl = Crawl::open(options.clone())?;
    crawl.save_note(DISPOSABLE, b"")?;
    let sources = vec![Source::Url(web.seed())];
    crawl::announce(&options, &sources, None, false);
    let exit = crawl::drive(crawl, &options, seeds::read(sources))?;
    if exit != Exit::Done {
        return Ok(exit);
    }

    let (out, tally) = (&mut io::stdout().lock(), web.tally());
    writeln!(out)?;
    stats::write(out, &read_stats(&args.output)?)?;
    writeln!(out, "\n{}", describe(&tally))?;
    if tally.once != args.pages {
        return Err(Failure::failed("the crawl did not fetch every page exactly once"));
    }
    Ok(Exit::Done)
}

/// Deletes an earlier demo in `directory`. Any other crawl is only moved aside.
fn clear(directory: &Path) -> Result<(), Failure> {
    match set_aside(directory)? {
        Some(earlier) if crawl::note_path(&earlier, DISPOSABLE).exists() => {
            std::fs::remove_dir_all(earlier)?;
        }
        Some(earlier) => tracing::info!("Moved the earlier crawl to {}", text::path(&earlier)),
        None => {}
    }
    Ok(())
}

fn describe(tally: &Tally) -> String {
    format!(
        "The server saw {} requested once, {} more than once and {} never.",
        count(tally.once, "page"),
        number(tally.repeated),
        number(tally.never),
    )
}

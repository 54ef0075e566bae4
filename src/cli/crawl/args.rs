//! The arguments of `crawl`.

use std::path::{Path, PathBuf};

use crate::cli::paths;
use crate::cli::settings::{self, Extraction, name, switch};
use crate::config::{Error, Setting};
use crate::link::StayIn;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// A URL, a host[:port][/path], a list, table, sitemap or bookmarks file, or - for stdin; these replace the config's
    #[arg(value_name = "SEED", value_hint = clap::ValueHint::AnyPath)]
    pub seeds: Vec<String>,
    /// The configuration [default: ./crawl.toml, if present]
    #[arg(short, long, value_name = "FILE", value_parser = paths::config_file())]
    pub config: Option<PathBuf>,
    /// The crawl's directory; alone, it resumes that crawl [default: crawls/HOST]
    #[arg(short, long, value_name = "DIR", value_parser = paths::output_directory())]
    pub output: Option<PathBuf>,
    /// Set any configuration key, as in politeness.delay=0s; an empty value restores the default
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Move the earlier crawl aside and start anew
    #[arg(long)]
    pub again: bool,
    /// Queue the failed URLs again
    #[arg(long, conflicts_with = "again")]
    pub retry_failed: bool,
    /// Queue again the URLs that got these statuses, as in 403,404
    #[arg(long, value_name = "STATUS", value_delimiter = ',', conflicts_with = "again")]
    #[arg(value_parser = clap::value_parser!(u16).range(100..=999))]
    pub retry_status: Vec<u16>,
    /// Also write each record to stdout, once it is saved
    #[arg(long)]
    pub stdout: bool,
    /// Serve Prometheus metrics at HOST:PORT, or at a PORT of 127.0.0.1
    #[arg(long, value_name = "ADDR")]
    pub metrics: Option<String>,
    #[command(flatten)]
    everyday: Everyday,
}

/// Short forms of `--set`. The configuration checks their values.
#[derive(clap::Args)]
#[command(next_help_heading = "Everyday settings (turn a switch off as in --warc=false)")]
struct Everyday {
    /// The column of a table of seeds, where more than one holds URLs
    #[arg(long, value_name = "NAME|N")]
    seed_column: Option<String>,
    /// How far from the seeds to go [default: host]
    #[arg(long, value_name = "SCOPE")]
    stay_in: Option<StayIn>,
    /// Least time between requests to a host, or auto to follow its response time [default: 1s, none for loopback]
    #[arg(long, value_name = "TIME")]
    delay: Option<String>,
    /// Requests in flight to a host [default: 1]
    #[arg(long, value_name = "N")]
    host_concurrency: Option<String>,
    /// Follow at most this many links from a seed
    #[arg(long, value_name = "N")]
    max_depth: Option<String>,
    /// Stop after this many pages
    #[arg(long, value_name = "N")]
    max_pages: Option<String>,
    /// Peak resident memory [default: 1GiB, or 3/4 of the cgroup's limit if lower]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<String>,
    #[command(flatten)]
    extraction: Extraction,
    /// Fetch images, scripts, styles, fonts and media [default: on with --warc]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    assets: Option<bool>,
    /// Read the sites' sitemaps
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    sitemaps: Option<bool>,
    /// Fetch links that leave the scope, for their status only
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    check_external: Option<bool>,
    /// Archive responses as WARC
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    warc: Option<bool>,
    /// Keep every link, not only each URL's first referrer
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    save_links: Option<bool>,
}

impl Args {
    /// The settings that the flags give, with paths relative to `here`.
    pub fn settings(&self, here: &Path) -> Result<Vec<Setting>, Error> {
        let flags = &self.everyday;
        let own = [
            ("seed_column", flags.seed_column.clone()),
            ("scope.stay_in", flags.stay_in.and_then(name)),
            ("politeness.delay", flags.delay.clone()),
            ("politeness.host_concurrency", flags.host_concurrency.clone()),
            ("scope.max_depth", flags.max_depth.clone()),
            ("scope.max_pages", flags.max_pages.clone()),
            ("memory_limit", flags.memory_limit.clone()),
            ("scope.assets", switch(flags.assets)),
            ("scope.sitemaps", switch(flags.sitemaps)),
            ("scope.check_external", switch(flags.check_external)),
            ("output.warc", switch(flags.warc)),
            ("output.save_links", switch(flags.save_links)),
        ];
        settings::of(&self.set, own.into_iter().chain(flags.extraction.keys()), here)
    }
}

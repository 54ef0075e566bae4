//! The command line: a file a command.
//!
//! Results go to stdout. Everything else goes through `tracing` to stderr, where `log` escapes it.

mod broken;
mod cluster;
mod completions;
mod coverage;
mod crawl;
mod demo;
mod diff;
mod exit;
mod export;
mod extract;
mod init;
mod log;
mod paths;
mod plan;
mod report;
mod set;
mod settings;
mod signals;
mod stats;
mod stored;
mod text;
mod ticker;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::memory;
use exit::Failure;

#[derive(Parser)]
#[command(name = "bloomcrawl", version, about, max_term_width = 100, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: log::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Crawl, or resume the crawl in the directory
    Crawl(Box<crawl::Args>),
    /// Serve a practice site on this machine, crawl it and print the statistics
    Demo(demo::Args),
    /// Write a commented crawl.toml and a seed file
    Init,
    /// Show the memory and disk that the visited set needs for a number of URLs
    Plan(plan::Args),
    /// Show a crawl's statistics, also while it runs
    Stats(stats::Args),
    /// Show what became of a URL, the reason, and the links that led to it
    Why(why::Args),
    /// List a crawl's URLs, records or items as text, CSV or JSON lines
    Export(export::Args),
    /// Extract content, fields and items from a crawl's archive, WARC files or HTML files
    Extract(extract::Args),
    /// List the URLs that do not work, and the pages that link to them
    Broken(broken::Args),
    /// List the URLs that are new, gone or changed between two crawls
    Diff(diff::Args),
    /// Write one HTML page with plots of a crawl
    Report(report::Args),
    /// Find distinct, repeated, frequent or shared keys in lists larger than memory
    Set(set::Args),
    /// Manage a crawl that several machines share
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

/// The value of `--memory-limit`, or its default.
fn memory_limit(given: Option<u64>) -> Result<u64, Failure> {
    memory::check_limit(given.unwrap_or_else(memory::default_limit))
        .map_err(|cause| Failure::usage(format!("--memory-limit {cause}")))
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    log::init(cli.log);
    // Without it the signal still ends the process, and a crawl still resumes.
    _ = signals::catch_file_size_limit();
    crate::crawl::raise_open_file_limit();
    let outcome = match cli.command {
        Command::Crawl(args) => crawl::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Init => init::run(),
        Command::Plan(args) => plan::run(&args),
        Command::Stats(args) => stats::run(&args),
        Command::Why(args) => why::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Extract(args) => extract::run(&args),
        Command::Broken(args) => broken::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Set(args) => set::run(args),
        Command::Cluster(command) => cluster::run(&command),
        Command::Completions(args) => completions::run(&args),
    };
    ExitCode::from(outcome.unwrap_or_else(Failure::report) as u8)
}

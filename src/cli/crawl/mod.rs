//! `crawl`: works out the job, runs it, and says how it went.

mod args;
mod invocation;
mod job;
mod logins;
mod metrics;
mod node;
mod opening;
mod progress;
mod stdout;
mod summary;

use std::path::{Path, PathBuf};

pub(super) use args::Args;
pub(super) use opening::announce;

use super::exit::{Exit, Failure, Outcome};
use super::{coverage, signals, text};
use crate::crawl::{Crawl, Handle, Options, Seeds, set_aside};
use job::Job;

pub(super) fn run(args: &Args) -> Outcome {
    // Whatever can be refused is refused before the directory is touched.
    let mut job = Job::new(args)?;
    if let Some(cluster) = job.cluster.take() {
        return node::run(args, job, cluster);
    }
    let Job { options, sources, seeds, config_file, changes, invocation, .. } = job;
    let listener = args.metrics.as_deref().map(metrics::bind).transpose()?;
    if args.again
        && let Some(earlier) = set_aside(&options.directory)?
    {
        tracing::info!("Moved the earlier crawl to {}", text::path(&earlier));
    }
    let mut crawl = Crawl::open(options.clone())?;
    announce(&options, &sources, config_file.as_deref(), crawl.is_resumed());
    for change in changes {
        tracing::info!("Changed  {change}");
    }
    let may_be_refused = options.require_shared_seed && crawl.is_resumed();
    let seeds = invocation.remember(&mut crawl, seeds, may_be_refused)?;
    if let Some(listener) = listener {
        metrics::serve(listener, crawl.handle())?;
    }
    let pipe = args.stdout.then(|| stdout::attach(&mut crawl));
    let outcome = drive(crawl, &options, seeds);
    pipe.map_or(Ok(()), stdout::Pipe::finish).and(outcome)
}

/// Runs `crawl` to its end or to a signal, with progress and a closing summary.
pub(super) fn drive(crawl: Crawl, options: &Options, seeds: Seeds) -> Outcome {
    let (result, signal) = supervise(crawl.handle(), options, || crawl.run(seeds))?;
    summary::report(&result?, options, signal, true)
}

/// Shows progress while `run` runs, and stops it on a signal, whose exit code is returned too.
fn supervise<T>(
    handle: Handle,
    options: &Options,
    run: impl FnOnce() -> T,
) -> Result<(T, Option<Exit>), Failure> {
    let watched = handle.clone();
    let signal = signals::on_signal(move || {
        handle.stop();
        tracing::info!("Stopping and saving; a second signal ends at once");
    })?;
    let unmatched =
        options.output.extracts().then(|| coverage::watch(watched.clone())).transpose()?;
    let display = progress::show(watched, options)?;
    let result = run();
    drop((display, unmatched));
    Ok((result, signal.try_recv().ok()))
}

/// Where [`Crawl::save_note`] keeps a note.
pub(super) fn note_path(directory: &Path, name: &str) -> PathBuf {
    directory.join("state").join(name)
}

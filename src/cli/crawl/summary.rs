//! The lines that a crawl ends with, and its exit code.

use crate::cli::coverage;
use crate::cli::exit::{Exit, Failure, Outcome};
use crate::cli::stats::{skipped, states, tally};
use crate::cli::text::{self, count, number, shell_word, significant};
use crate::crawl::{Options, Stats, Status, Summary};
use crate::link::Reason;

/// `signal` is the exit code of the signal that stopped the run, if one did. `is_alone` is false
/// for a node of a cluster.
pub(super) fn report(
    summary: &Summary,
    options: &Options,
    signal: Option<Exit>,
    is_alone: bool,
) -> Outcome {
    let stats = &summary.stats;
    let resume = format!("bloomcrawl crawl -o {}", shell_word(&text::path(&options.directory)));
    log_totals(summary);
    warn_of_gaps(stats);
    coverage::report(&stats.extraction);
    if summary.already_finished {
        let how = if is_alone {
            "run the same command with --again"
        } else {
            "choose another cluster.name and directory"
        };
        tracing::info!("Nothing was fetched. To crawl anew, {how}");
    }
    if stats.urls.failed > 0 {
        let advice =
            if is_alone { format!(". To retry: {resume} --retry-failed") } else { String::new() };
        tracing::info!("Failed: {}{advice}", tally(&stats.errors));
    }
    let exit = match stats.status {
        Status::Finished => Exit::Done,
        Status::LimitReached => {
            let records = stats.urls.fetched + stats.urls.failed;
            match options.scope.max_pages.filter(|&limit| records >= limit) {
                Some(_) => tracing::info!("To go on, raise the limit: {resume} --max-pages N"),
                None => tracing::info!("To go on past scope.max_time: {resume}"),
            }
            Exit::Done
        }
        Status::Incomplete => {
            tracing::warn!(
                "URLs wait on hosts that are down or refuse the crawl. To try them again: {resume}"
            );
            Exit::Incomplete
        }
        Status::Running | Status::Interrupted => {
            tracing::info!("The state is saved. To resume: {resume}");
            Exit::Failed
        }
    };
    match signal {
        Some(signal) => Ok(signal),
        None if stats.urls.fetched == 0 => Err(nothing_fetched(stats)),
        None => Ok(exit),
    }
}

fn log_totals(Summary { stats, pages, elapsed, already_finished }: &Summary) {
    let headline = if *already_finished {
        format!("This crawl finished on {}", text::date(stats.updated_at))
    } else {
        let ending = match stats.status {
            Status::Finished => "Finished",
            Status::LimitReached => "Reached a limit",
            Status::Incomplete => "Incomplete",
            Status::Running | Status::Interrupted => "Stopped",
        };
        let rate = significant(*pages as f64 / elapsed.as_secs_f64().max(0.001));
        format!("{ending}: {} in {}, {rate}/s", count(*pages, "page"), text::duration(*elapsed))
    };
    let status = serde_json::json!(stats.status);
    tracing::info!(
        event = "summary",
        status = status.as_str(),
        pages,
        elapsed_ms = elapsed.as_millis() as u64,
        fetched = stats.urls.fetched,
        failed = stats.urls.failed,
        skipped = stats.urls.skipped,
        queued = stats.urls.queued,
        "{headline}",
    );
    tracing::info!("In all: {}; {}", states(&stats.urls), text::bytes(stats.bytes));
    if stats.statuses.keys().any(|&status| status != 200) {
        tracing::info!("Responses: {}", tally(&stats.statuses));
    }
}

/// Whatever may have kept pages from the user that they did not ask to leave out.
fn warn_of_gaps(stats: &Stats) {
    for away in &stats.seed_redirects {
        tracing::warn!(
            "the seed {} redirects out of the scope. To crawl where it leads: bloomcrawl crawl {}",
            away.seed,
            shell_word(&away.target),
        );
    }
    for down in &stats.down_hosts {
        tracing::warn!("{} is down: {}", down.host, down.message);
    }
    if stats.hosts_down > stats.down_hosts.len() as u64 {
        tracing::warn!("{} hosts are down in all", number(stats.hosts_down));
    }
    for (code, &total) in stats.reasons.iter().filter(|&(_, &total)| total > 0) {
        match Reason::from_code(code).filter(|reason| reason.is_trap()) {
            Some(trap) => tracing::warn!(
                "{} skipped as a likely trap: {}. To fetch them, raise {}",
                count(total, "URL"),
                trap.describe(),
                trap.setting(),
            ),
            None => tracing::info!("Skipped {}", skipped(code, total)),
        }
    }
}

fn nothing_fetched(stats: &Stats) -> Failure {
    let reasons = stats.reasons.iter().filter(|&(_, &total)| total > 0);
    let mut causes: Vec<String> = reasons.map(|(code, &total)| skipped(code, total)).collect();
    if stats.urls.failed > 0 {
        causes.push(format!("failed with {}", tally(&stats.errors)));
    }
    if stats.urls.queued > 0 {
        causes.push(format!("{} still queued", number(stats.urls.queued)));
    }
    Failure::Failed(format!("no seed could be fetched: {}", causes.join("; ")))
}

use std::io::{self, Write};

use regex::Regex;
use serde_json::json;

use super::exit::{Exit, Outcome};
use super::stats;
use super::stored::{Scratch, Stored, buffered_stdout, write_json};
use super::text::{count, number, printable, write_lines};
use crate::crawl::{Stats, Status};
use crate::inspect::{self, Excuses, Fault, Finding, Referrer};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    crawl: Stored,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Exit 4 if a link is broken, or if the crawl is unfinished or empty
    #[arg(long)]
    check: bool,
    /// Leave out URLs that match; may be repeated
    #[arg(long, value_name = "REGEX")]
    ignore: Vec<Regex>,
    /// Statuses that do not count as broken, such as 403,429
    #[arg(long, value_name = "STATUS", value_delimiter = ',', value_parser = parse_status)]
    accept: Vec<u16>,
    #[command(flatten)]
    scratch: Scratch,
}

fn parse_status(text: &str) -> Result<u16, &'static str> {
    let status = text.trim().parse().ok().filter(|status| (100..1000).contains(status));
    status.ok_or("an HTTP status has three digits, such as 403")
}

pub(super) fn run(args: &Args) -> Outcome {
    let crawl = args.crawl.open()?;
    let excuses = Excuses { ignore: args.ignore.clone(), accept: args.accept.clone() };
    let (out, stats) = (&mut buffered_stdout(), crawl.stats());
    let mut totals = Totals { has_all_referrers: crawl.has_saved_links(), ..Totals::default() };
    let listed = crawl.broken(&excuses, &args.scratch.temp_dir, |finding| {
        let before = totals;
        totals.count(&finding);
        if args.json { before.write_json(out, finding) } else { write_text(out, finding) }
    });
    let written = listed.and_then(|excused| {
        totals.excused = excused;
        if args.json {
            totals.end_json(out, &stats)?
        } else {
            totals.end_text(out, &stats)?
        }
        Ok(out.flush()?)
    });
    let fails = args.check
        && (totals.broken > 0 || stats.status != Status::Finished || records(&stats) == 0);
    match written {
        // `broken --check | head` must not pass for want of a reader.
        Err(inspect::Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
        written => written?,
    }
    Ok(if fails { Exit::CheckFailed } else { Exit::Done })
}

fn records(stats: &Stats) -> u64 {
    stats.urls.fetched + stats.urls.failed
}

fn write_text(out: &mut impl Write, finding: Finding<'_>) -> io::Result<()> {
    let line = match finding {
        Finding::Broken(url, Fault { status: Some(status @ 400..), .. }) => {
            format!("{status} {url}")
        }
        Finding::Broken(url, Fault { error, message, .. }) => {
            format!("{} {url} ({message})", error.unwrap_or_default())
        }
        Finding::Referrer(Referrer { url, via: None }) => format!("    from {url}"),
        Finding::Referrer(Referrer { url, via: Some(via) }) => format!("    from {url} via {via}"),
    };
    writeln!(out, "{}", printable(&line))
}

/// What has been listed so far.
#[derive(Clone, Copy, Default)]
struct Totals {
    broken: u64,
    /// Those of the latest broken URL.
    referrers: u64,
    excused: u64,
    has_all_referrers: bool,
}

impl Totals {
    fn count(&mut self, finding: &Finding<'_>) {
        match finding {
            Finding::Broken(..) => (self.broken, self.referrers) = (self.broken + 1, 0),
            Finding::Referrer(_) => self.referrers += 1,
        }
    }

    /// The object is written piece by piece, since one URL may have millions of referrers.
    fn write_json(self, out: &mut impl Write, finding: Finding<'_>) -> io::Result<()> {
        match finding {
            Finding::Broken(url, fault) => {
                let before = if self.broken == 0 { "{\"broken\":[" } else { "]}," };
                let (url, fault) = (json!(url), serde_json::to_string(&fault)?);
                let keys = printable(&fault[1..fault.len() - 1]);
                write!(out, "{before}\n{{\"url\":{url},{keys},\"referrers\":[")
            }
            Finding::Referrer(referrer) => {
                out.write_all(if self.referrers == 0 { b"" } else { b"," })?;
                write_json(out, &referrer)
            }
        }
    }

    fn end_json(self, out: &mut impl Write, stats: &Stats) -> io::Result<()> {
        let mut reasons = stats.reasons.clone();
        reasons.extend((stats.urls.queued > 0).then(|| ("queued".into(), stats.urls.queued)));
        let rest = json!({
            "status": stats.status,
            "checked": records(stats),
            "excused": self.excused,
            "unchecked": stats.urls.queued + stats.urls.skipped,
            "unchecked_reasons": reasons,
            "all_referrers": self.has_all_referrers,
        });
        let before = if self.broken == 0 { "{\"broken\":[" } else { "]}" };
        writeln!(out, "{before}\n],{}", &rest.to_string()[1..])
    }

    fn end_text(self, out: &mut impl Write, stats: &Stats) -> io::Result<()> {
        let (checked, unchecked) = (records(stats), stats.urls.queued + stats.urls.skipped);
        let gap = if self.broken > 0 { "\n" } else { "" };
        let mut text =
            format!("{gap}{} broken of {} checked", number(self.broken), count(checked, "URL"));
        if self.excused > 0 {
            text += &format!("; {} more left out by --ignore or --accept", number(self.excused));
        }
        text += &format!("; {} unchecked\n", number(unchecked));
        if stats.urls.queued > 0 {
            text += &format!("    {}: still queued\n", count(stats.urls.queued, "URL"));
        }
        for (code, &total) in &stats.reasons {
            text += &format!("    {}\n", stats::skipped(code, total));
        }
        if stats.reasons.contains_key("out_of_scope") {
            text += "Crawl with --check-external to check the links that leave the scope.\n";
        }
        if self.broken > 0 && !self.has_all_referrers {
            text += "Only each URL's first referrer is known. Crawl with --save-links for all.\n";
        }
        if stats.status != Status::Finished {
            text += &format!("The crawl is not finished ({}).\n", stats::status(stats.status));
        } else if checked == 0 {
            text += "The crawl is empty.\n";
        }
        write_lines(out, &text)
    }
}

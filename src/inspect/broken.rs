//! The URLs that do not work, and the pages that link to them.

use std::io;
use std::path::Path;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::backlinks::Backlinks;
use super::listing::cause;
use super::part_set::PartSet;
use super::urls::Urls;
use super::{Error, explain};
use crate::link::Via;
use crate::sets::Sorter;
use crate::urldb::{JournalOffset, Note, UrlId, UrlStatus};

/// What does not count as broken.
#[derive(Clone, Debug, Default)]
pub struct Excuses {
    /// URLs that match one of these.
    pub ignore: Vec<Regex>,
    /// Answers with one of these statuses.
    pub accept: Vec<u16>,
}

/// What is wrong with a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The `error` of its page record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub message: String,
}

/// A page that leads to a broken URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Referrer<'a> {
    pub url: &'a str,
    /// The link as the page has it, if that redirects to the broken URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<&'a str>,
}

/// Broken URLs come in order, each followed by its referrers, of which there may be millions.
#[derive(Debug)]
pub enum Finding<'a> {
    Broken(&'a str, Fault),
    Referrer(Referrer<'a>),
}

/// What follows a broken URL in a sorted record. Its own record sorts before its referrers'.
const NAMED: &str = "0";
const GUESSED: &str = "1";
const REFERRER: &str = "2";

pub fn broken(
    crawl: &PartSet,
    excuses: &Excuses,
    temp_dir: &Path,
    mut take: impl FnMut(Finding<'_>) -> io::Result<()>,
) -> Result<u64, Error> {
    let share = crawl.working_memory() / 4;
    let mut findings = Sorter::new(share, temp_dir);
    let mut backlinks =
        crawl.settings().save_links().then(|| Backlinks::new(crawl, 3 * share, temp_dir));
    let mut excused = 0;
    for part in &crawl.parts {
        let mut urls = Urls::open(part)?;
        for id in (0..urls.count).map(UrlId) {
            let status = urls.status(id)?;
            let is_refused = status.state.has_record() && status.http_status >= 400;
            if !status.state.has_failed() && !is_refused {
                continue;
            }
            let entry = urls.table.entry(status)?;
            let is_guess = entry.via == Via::GuessedSitemap;
            if excuses.accept.contains(&status.http_status)
                || excuses.ignore.iter().any(|pattern| pattern.is_match(entry.url))
            {
                excused += u64::from(!is_guess);
                continue;
            }
            let url = entry.url.to_owned();
            let fault = serde_json::to_string(&Fault::of(status, entry.note)).expect("plain data");
            let kind = if is_guess { GUESSED } else { NAMED };
            findings.push([&url, kind, &fault].join("\0").as_bytes())?;
            if let Some(offset) = entry.referrer.filter(|_| !is_guess) {
                let redirects = entry.chain.len();
                let (page, via) = first_referrer(&mut urls, offset, redirects)?;
                findings.push([&url, REFERRER, &page, &via].join("\0").as_bytes())?;
            }
            backlinks.as_mut().map_or(Ok(()), |backlinks| backlinks.want(status.key, &url))?;
        }
    }
    if let Some(backlinks) = backlinks {
        backlinks.for_each(|url, page, via| {
            Ok(findings.push([url, REFERRER, page, via].join("\0").as_bytes())?)
        })?;
    }
    hand_over(findings, &mut take).map(|()| excused)
}

impl Fault {
    fn of(status: UrlStatus, note: Note<'_>) -> Self {
        let (error, message) = cause(status.state, note).unzip();
        Self {
            status: status.answer(),
            error: error.map(String::from),
            message: message.map_or_else(|| explain::status_line(status.http_status), String::from),
        }
    }
}

/// The page before `redirects` redirects, the last of which is at `offset`, and the first of those.
/// A seed that redirects has no page before it, and stands for one.
fn first_referrer(
    urls: &mut Urls<'_>,
    offset: JournalOffset,
    redirects: usize,
) -> Result<(String, String), Error> {
    let (mut page, mut via, mut next) = (String::new(), String::new(), Some(offset));
    for _ in 0..=redirects {
        let Some(offset) = next else { return Ok((page, String::new())) };
        let (url, referrer) = urls.table.referrer(offset)?;
        (via, next) = (std::mem::replace(&mut page, url.to_owned()), referrer);
    }
    Ok((page, via))
}

/// Leaves out repeats, and a guessed `/sitemap.xml` that no page links to.
fn hand_over(
    findings: Sorter,
    take: &mut impl FnMut(Finding<'_>) -> io::Result<()>,
) -> Result<(), Error> {
    let (mut previous, mut guess) = (Vec::new(), None);
    findings.for_each(|record| {
        if record == previous {
            return Ok(());
        }
        record.clone_into(&mut previous);
        let record = String::from_utf8_lossy(record);
        let mut parts = record.split('\0');
        let [url, kind, first, second] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        if kind == REFERRER {
            guess.take().map_or(Ok(()), |fault| take(Finding::Broken(url, fault)))?;
            let via = Some(second).filter(|via| !via.is_empty());
            return Ok(take(Finding::Referrer(Referrer { url: first, via }))?);
        }
        let fault = serde_json::from_str(first).map_err(io::Error::from)?;
        guess = None;
        if kind == GUESSED {
            guess = Some(fault);
        } else {
            take(Finding::Broken(url, fault))?;
        }
        Ok(())
    })
}

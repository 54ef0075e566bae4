use std::collections::BTreeMap;

use super::entry::Note;
use super::status::{State, UrlStatus};
use crate::crawl::{Stats, UrlCounts};
use crate::link::Reason;

/// How many URLs are in each state, and how many records have each status and error.
#[derive(Debug)]
pub struct Counts {
    urls: UrlCounts,
    reasons: [u64; Reason::ALL.len()],
    statuses: BTreeMap<u16, u64>,
    errors: BTreeMap<String, u64>,
}

impl Counts {
    pub fn of(stats: &Stats) -> Self {
        let reasons = Reason::ALL.map(|it| stats.reasons.get(it.code()).copied().unwrap_or(0));
        Self {
            urls: stats.urls,
            reasons,
            statuses: stats.statuses.clone(),
            errors: stats.errors.clone(),
        }
    }

    pub fn write_to(&self, stats: &mut Stats) {
        let reasons = Reason::ALL.iter().map(|reason| reason.code().to_owned()).zip(self.reasons);
        stats.urls = self.urls;
        stats.reasons = reasons.filter(|&(_, count)| count > 0).collect();
        stats.statuses.clone_from(&self.statuses);
        stats.statuses.retain(|_, count| *count > 0);
        stats.errors.clone_from(&self.errors);
        stats.errors.retain(|_, count| *count > 0);
    }

    pub fn urls(&self) -> UrlCounts {
        self.urls
    }

    /// Moves a URL from one state, or from none, to another.
    pub fn move_url(&mut self, from: Option<State>, to: State) {
        match from {
            Some(from) => self.add_to_state(from, -1),
            None => self.urls.seen += 1,
        }
        self.add_to_state(to, 1);
    }

    fn add_to_state(&mut self, state: State, change: i64) {
        let count = match state {
            State::Queued(_) => &mut self.urls.queued,
            State::Fetched(_) => &mut self.urls.fetched,
            State::Failed(_) => &mut self.urls.failed,
            State::Skipped(reason) => {
                add(&mut self.reasons[reason as usize], change);
                &mut self.urls.skipped
            }
        };
        add(count, change);
    }

    /// Counts a URL's record in, or with -1 out.
    pub fn add_record(&mut self, status: UrlStatus, note: Note<'_>, change: i64) {
        if status.http_status > 0 {
            add(self.statuses.entry(status.http_status).or_default(), change);
        }
        if let Note::Error(code, _) = note {
            add(self.errors.entry(code.code()).or_default(), change);
        }
    }
}

fn add(count: &mut u64, change: i64) {
    *count = count.saturating_add_signed(change);
}

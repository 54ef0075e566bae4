use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::extract::Coverage;
use crate::frontier::{DownHost, Limiter};
use crate::visited::VisitedStats;

/// Where a crawl stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    #[default]
    Running,
    /// Stopped, killed or ended by an error; running it again resumes it.
    Interrupted,
    /// URLs wait on hosts that are down.
    Incomplete,
    /// `max_pages` or `max_time` ended it with URLs still queued.
    LimitReached,
    Finished,
}

/// URLs by state. `seen` is the sum of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UrlCounts {
    pub seen: u64,
    pub queued: u64,
    pub fetched: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl std::ops::Add for UrlCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            seen: self.seen + other.seen,
            queued: self.queued + other.queued,
            fetched: self.fetched + other.fetched,
            failed: self.failed + other.failed,
            skipped: self.skipped + other.skipped,
        }
    }
}

/// A seed that redirected out of the scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeedRedirect {
    pub seed: String,
    pub target: String,
}

/// A crawl's totals over all its runs, as `stats --json` prints them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    pub status: Status,
    pub started_at: Timestamp,
    /// When the crawl last saved a change.
    pub updated_at: Timestamp,
    /// Time spent crawling.
    pub elapsed_ms: u64,
    pub seeds: u64,
    /// Every seed that the crawl was given has been read and saved.
    pub seeds_loaded: bool,
    pub urls: UrlCounts,
    /// Skipped URLs by reason code.
    pub reasons: BTreeMap<String, u64>,
    /// Records by HTTP status.
    pub statuses: BTreeMap<u16, u64>,
    /// Records by error code.
    pub errors: BTreeMap<String, u64>,
    /// Body bytes, after decompression.
    pub bytes: u64,
    /// Hosts given up on in the latest run.
    pub hosts_down: u64,
    /// The first few of those.
    pub down_hosts: Vec<DownHost>,
    /// The first few seeds that redirected out of the scope.
    pub seed_redirects: Vec<SeedRedirect>,
    #[serde(default, skip_serializing_if = "Coverage::is_empty")]
    pub extraction: Coverage,
    pub visited: VisitedStats,
}

/// A running crawl at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub urls: UrlCounts,
    /// Records written by this run.
    pub pages: u64,
    /// Body bytes read by this run.
    pub bytes: u64,
    pub in_flight: usize,
    pub limiter: Limiter,
    /// What the delays and response times of the hosts allow for the queued URLs. `None` while a
    /// host has not answered yet, or is waited for.
    pub least_time_left: Option<Duration>,
}

/// What one run did.
#[derive(Clone, Debug)]
pub struct Summary {
    pub stats: Stats,
    /// Records written by this run.
    pub pages: u64,
    pub elapsed: Duration,
    /// The stored crawl was finished and this run found nothing to add.
    pub already_finished: bool,
}

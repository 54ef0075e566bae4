use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fetch::{Failure, HeaderLimit};

/// Where a host is. A request whose proxy resolves the name does not depend on it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Reach {
    #[default]
    Unknown,
    /// The addresses that passed the guard.
    At { addresses: Vec<IpAddr>, until: Option<Duration> },
    /// The guard allows none of its addresses, of which this is one.
    Barred(IpAddr),
}

/// One origin's robots.txt.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KnownRobots {
    pub read_at: Duration,
    /// Where the store has its context, unless it has none.
    pub context: Option<u64>,
    pub crawl_delay: Duration,
}

/// Why a host is left alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Down {
    /// It is down up to and including this [`super::feed::Round::retry_pass`].
    pub through_pass: u32,
    pub failure: Failure,
}

/// What a run knows about a host. It goes on the store while the host is idle.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HostState {
    pub reach: Reach,
    pub failed_lookups: u32,
    /// For http, then https.
    pub robots: [Option<KnownRobots>; 2],
    /// From its `[hosts]` table.
    pub delay: Option<Duration>,
    pub concurrency: Option<u32>,
    /// It is more to the crawl than the target of status checks.
    pub has_own_pages: bool,
    /// Its records, and its URLs on their way to one.
    pub pages: u64,
    pub has_answered: bool,
    pub header_limit: HeaderLimit,
    /// A delay that grows while the server says it is overloaded, and shrinks when it does not.
    pub throttle_delay: Duration,
    pub paused_until: Duration,
    /// URLs that ended in a 429 or 5xx with no better answer between.
    pub failed_in_a_row: u32,
    pub down: Option<Box<Down>>,
    pub awaits_lookup: bool,
    pub awaits_robots: bool,
}

impl HostState {
    pub fn needs_lookup(&self, now: Duration) -> bool {
        match self.reach {
            Reach::Unknown => true,
            Reach::At { until, .. } => until.is_some_and(|until| until <= now),
            Reach::Barred(_) => false,
        }
    }

    pub fn addresses(&self) -> &[IpAddr] {
        match &self.reach {
            Reach::At { addresses, .. } => addresses,
            Reach::Unknown | Reach::Barred(_) => &[],
        }
    }

    pub fn crawl_delay(&self) -> Duration {
        self.robots.iter().flatten().map(|robots| robots.crawl_delay).max().unwrap_or_default()
    }

    pub fn down_in(&self, retry_pass: u32) -> Option<&Failure> {
        self.down
            .as_deref()
            .filter(|down| down.through_pass >= retry_pass)
            .map(|down| &down.failure)
    }

    pub fn pause_until(&mut self, time: Duration) {
        self.paused_until = self.paused_until.max(time);
    }

    /// Notes an answer's status.
    pub fn record_status(&mut self, status: u16) {
        self.has_answered = true;
        self.throttle_delay = match status {
            429 | 503 => {
                (self.throttle_delay * 2).clamp(Duration::from_millis(50), Duration::from_secs(10))
            }
            _ if self.throttle_delay < Duration::from_millis(5) => Duration::ZERO,
            _ => self.throttle_delay * 3 / 4,
        };
    }
}

//! What the hosts are waiting for, taken together.

use std::mem::discriminant;
use std::time::Duration;

/// What keeps a running crawl from going faster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limiter {
    /// This machine's processors, disk or line.
    #[default]
    Nothing,
    LoadingSeeds,
    /// The configured delay between requests to a host.
    Delay(Duration),
    /// A `Crawl-delay` in robots.txt.
    CrawlDelay(Duration),
    /// A host failed or asked for a pause.
    BackOff,
    MaxRate,
    /// The network is gone and the crawl waits for it.
    Outage,
    NameServerOutage,
    ProxyOutage,
    /// A host refuses pages that it served before.
    Ban,
    /// The delay that follows a host's response time.
    AutoDelay(Duration),
    Lookups,
    /// Requests wait for hosts that are slow or silent.
    SlowHosts,
    /// A host takes this long to answer, and has all the requests in flight that it may.
    ResponseTime(Duration),
    AddressConcurrency,
    MaxBandwidth,
    /// As many requests are in flight as `fetch.workers` allows.
    Workers,
    /// As many requests are in flight as the memory limit allows.
    Memory,
    /// As many requests are in flight as the limit on open files allows.
    OpenFiles,
    /// More requests in flight would only make each slower.
    Congestion,
}

#[derive(Clone, Debug, Default)]
pub struct Census {
    /// One of each kind, with the URLs that wait for that kind.
    limiters: Vec<(Limiter, u64)>,
    /// Hosts that have answered or are new, and wait only for room, and their URLs.
    ready: (usize, u64),
    longest_queue: Duration,
    has_open_wait: bool,
}

impl Census {
    /// Counts a host's URLs, which wait for `limiter` or else for room. `time` is the least that
    /// they will take, if that can be told.
    pub(super) fn add(&mut self, limiter: Option<Limiter>, urls: u64, time: Option<Duration>) {
        match limiter {
            Some(limiter) => self.count(limiter, urls),
            None => self.ready = (self.ready.0 + 1, self.ready.1 + urls),
        }
        self.longest_queue = self.longest_queue.max(time.unwrap_or_default());
        self.has_open_wait |= time.is_none();
    }

    fn count(&mut self, limiter: Limiter, urls: u64) {
        let is_alike =
            |(known, _): &&mut (Limiter, u64)| discriminant(known) == discriminant(&limiter);
        match self.limiters.iter_mut().find(is_alike) {
            Some((known, total)) if urls > *total => (*known, *total) = (limiter, *total + urls),
            Some((_, total)) => *total += urls,
            None => self.limiters.push((limiter, urls)),
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        other.limiters.into_iter().for_each(|(limiter, urls)| self.count(limiter, urls));
        self.ready = (self.ready.0 + other.ready.0, self.ready.1 + other.ready.1);
        self.longest_queue = self.longest_queue.max(other.longest_queue);
        self.has_open_wait |= other.has_open_wait;
        self
    }

    /// The hosts that wait only for room.
    pub fn ready_hosts(&self) -> usize {
        self.ready.0
    }

    /// What the most URLs wait for.
    pub fn limiter(&self) -> Limiter {
        let most = self.limiters.iter().max_by_key(|&&(_, urls)| urls);
        most.filter(|&&(_, urls)| urls >= self.ready.1).map_or(Limiter::Nothing, |&(it, _)| it)
    }

    /// The least time that the queued URLs will take. `None` while a host's wait has no known end.
    pub fn least_time(&self) -> Option<Duration> {
        (!self.has_open_wait).then_some(self.longest_queue)
    }
}

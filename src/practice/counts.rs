//! The server's own record of what was asked of it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::{Duration, Instant};

use super::PracticeOptions;
use super::site::Resource;

/// Requests to a practice web, as the server counted them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Pages requested exactly once.
    pub once: u64,
    /// Pages never requested.
    pub never: u64,
    /// Pages requested more than once.
    pub repeated: u64,
    /// Requests for pages, repeats included.
    pub page_requests: u64,
    /// Requests for robots.txt.
    pub robots: u64,
    /// Requests for anything else, which got a 404, and those that a ban refused.
    pub other: u64,
    /// Body bytes, as sent.
    pub bytes: u64,
    /// The shortest time between two requests to one host, with `record_times`.
    pub least_gap: Option<Duration>,
}

const NEVER: u64 = u64::MAX;

pub(super) struct Counts {
    pages: Vec<AtomicU8>,
    page_requests: AtomicU64,
    robots: AtomicU64,
    other: AtomicU64,
    bytes: AtomicU64,
    start: Instant,
    /// Each host's latest request in nanoseconds from `start`; empty without `record_times`.
    latest: Vec<AtomicU64>,
    least_gap: AtomicU64,
    /// Each page's first request in nanoseconds from `start`. This and the next two are empty
    /// unless the counts are detailed.
    first: Vec<AtomicU64>,
    host_connections: Vec<AtomicU64>,
    host_requests: Vec<AtomicU64>,
}

impl Counts {
    pub fn new(options: &PracticeOptions, is_detailed: bool) -> Self {
        let table = |is_kept: bool, length: u64, value: u64| {
            (0..if is_kept { length } else { 0 }).map(|_| AtomicU64::new(value)).collect()
        };
        Self {
            pages: (0..options.pages).map(|_| AtomicU8::new(0)).collect(),
            page_requests: AtomicU64::new(0),
            robots: AtomicU64::new(0),
            other: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            start: Instant::now(),
            latest: table(options.record_times, options.hosts, NEVER),
            least_gap: AtomicU64::new(NEVER),
            first: table(is_detailed, options.pages, NEVER),
            host_connections: table(is_detailed, options.hosts, 0),
            host_requests: table(is_detailed, options.hosts, 0),
        }
    }

    pub fn record_connection(&self, host: u64) {
        if let Some(connections) = self.host_connections.get(host as usize) {
            connections.fetch_add(1, Relaxed);
        }
    }

    pub fn record(&self, host: u64, resource: Resource) {
        let total = match resource {
            Resource::Page(page) => {
                let count = &self.pages[page as usize];
                count.store(count.load(Relaxed).saturating_add(1), Relaxed);
                if let Some(first) = self.first.get(page as usize) {
                    first.fetch_min(self.now(), Relaxed);
                }
                &self.page_requests
            }
            Resource::Robots => &self.robots,
            Resource::Missing | Resource::Forbidden => &self.other,
        };
        total.fetch_add(1, Relaxed);
        if let Some(requests) = self.host_requests.get(host as usize) {
            requests.fetch_add(1, Relaxed);
        }
        if let Some(latest) = self.latest.get(host as usize) {
            let now = self.now();
            if let Some(gap) = now.checked_sub(latest.swap(now, Relaxed)) {
                self.least_gap.fetch_min(gap, Relaxed);
            }
        }
    }

    pub fn add_bytes(&self, bytes: usize) {
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub fn requests(&self, page: u64) -> u64 {
        self.pages[page as usize].load(Relaxed).into()
    }

    /// Only in detailed counts.
    pub fn first_request(&self, page: u64) -> Option<Instant> {
        let first = self.first[page as usize].load(Relaxed);
        (first != NEVER).then(|| self.start + Duration::from_nanos(first))
    }

    /// A host's connections and requests. Only in detailed counts.
    pub fn of_host(&self, host: u64) -> (u64, u64) {
        let count = |table: &[AtomicU64]| table[host as usize].load(Relaxed);
        (count(&self.host_connections), count(&self.host_requests))
    }

    pub fn tally(&self) -> Tally {
        let mut by_count = [0; 3];
        for count in &self.pages {
            by_count[usize::from(count.load(Relaxed).min(2))] += 1;
        }
        let [never, once, repeated] = by_count;
        let least_gap = self.least_gap.load(Relaxed);
        Tally {
            once,
            never,
            repeated,
            page_requests: self.page_requests.load(Relaxed),
            robots: self.robots.load(Relaxed),
            other: self.other.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            least_gap: (least_gap != NEVER).then(|| Duration::from_nanos(least_gap)),
        }
    }

    pub fn take_least_gap(&self) -> Option<Duration> {
        let least_gap = self.least_gap.swap(NEVER, Relaxed);
        (least_gap != NEVER).then(|| Duration::from_nanos(least_gap))
    }

    pub fn reset(&self) {
        self.pages.iter().for_each(|count| count.store(0, Relaxed));
        let totals = [&self.page_requests, &self.robots, &self.other, &self.bytes];
        for total in self.host_connections.iter().chain(&self.host_requests).chain(totals) {
            total.store(0, Relaxed);
        }
        for time in self.latest.iter().chain(&self.first).chain([&self.least_gap]) {
            time.store(NEVER, Relaxed);
        }
    }

    fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }
}

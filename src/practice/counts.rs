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
    /// Requests for anything else, which got a 404.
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
}

impl Counts {
    pub fn new(options: &PracticeOptions) -> Self {
        let timed_hosts = if options.record_times { options.hosts } else { 0 };
        Self {
            pages: (0..options.pages).map(|_| AtomicU8::new(0)).collect(),
            page_requests: AtomicU64::new(0),
            robots: AtomicU64::new(0),
            other: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            start: Instant::now(),
            latest: (0..timed_hosts).map(|_| AtomicU64::new(NEVER)).collect(),
            least_gap: AtomicU64::new(NEVER),
        }
    }

    pub fn record(&self, host: u64, resource: Resource) {
        let total = match resource {
            Resource::Page(page) => {
                let count = &self.pages[page as usize];
                count.store(count.load(Relaxed).saturating_add(1), Relaxed);
                &self.page_requests
            }
            Resource::Robots => &self.robots,
            Resource::Missing => &self.other,
        };
        total.fetch_add(1, Relaxed);
        if let Some(latest) = self.latest.get(host as usize) {
            let now = self.start.elapsed().as_nanos() as u64;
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
        for total in [&self.page_requests, &self.robots, &self.other, &self.bytes] {
            total.store(0, Relaxed);
        }
        self.latest.iter().chain([&self.least_gap]).for_each(|time| time.store(NEVER, Relaxed));
    }
}

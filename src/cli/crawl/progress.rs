//! A crawl's progress.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use crate::cli::text::{self, count, number, significant};
use crate::cli::ticker::{Due, Ticker};
use crate::crawl::{Handle, Limiter, Options, Progress};
use crate::memory;

/// The rate is the mean over this long.
const RATE_WINDOW: Duration = Duration::from_secs(10);
/// A time left is given once no URL has been queued for this long.
const SETTLED: Duration = Duration::from_secs(5);
/// A limiter is still named for this long, so that its note does not blink with each request.
const NOTE_LINGERS: Duration = Duration::from_millis(1500);

/// Shows progress until the result is dropped.
pub(super) fn show(handle: Handle, options: &Options) -> io::Result<Ticker> {
    let mut meter = Meter::new(options.scope.max_pages, options.scope.max_time);
    Ticker::start(move |elapsed, due| {
        let reading = meter.read(elapsed, handle.progress());
        match due {
            Some(Due::Status(status)) => status.set_message(reading.text("\n")),
            Some(Due::LogLine) => reading.log(),
            None => {}
        }
    })
}

/// Turns counts into rates.
struct Meter {
    max_pages: Option<u64>,
    max_time: Option<Duration>,
    /// When, and this run's pages by then.
    samples: VecDeque<(Duration, u64)>,
    limited: (Duration, Limiter),
    /// When the URLs that were ever queued last grew, and to how many.
    grew: (Duration, u64),
}

struct Reading {
    progress: Progress,
    rate: f64,
    /// `None` while it cannot be told.
    left: Option<Duration>,
}

impl Meter {
    fn new(max_pages: Option<u64>, max_time: Option<Duration>) -> Self {
        Self {
            max_pages,
            max_time,
            samples: [Default::default()].into(),
            limited: Default::default(),
            grew: Default::default(),
        }
    }

    fn read(&mut self, now: Duration, mut progress: Progress) -> Reading {
        self.samples.push_back((now, progress.pages));
        while self.samples.get(1).is_some_and(|&(then, _)| now - then >= RATE_WINDOW) {
            self.samples.pop_front();
        }
        let (then, pages_then) = self.samples[0];
        let rate = progress.pages.saturating_sub(pages_then) as f64 / (now - then).as_secs_f64();

        if progress.limiter != Limiter::Nothing || now - self.limited.0 > NOTE_LINGERS {
            self.limited = (now, progress.limiter);
        }
        progress.limiter = self.limited.1;

        let urls = progress.urls;
        let allowed = self.max_pages.unwrap_or(u64::MAX).saturating_sub(urls.fetched + urls.failed);
        if urls.seen - urls.skipped > self.grew.1 {
            self.grew.0 = now;
        }
        self.grew.1 = urls.seen - urls.skipped;
        let at_rate = Duration::try_from_secs_f64(urls.queued.min(allowed) as f64 / rate).ok();
        let by_pages = at_rate.zip(progress.least_time_left).and_then(|(at_rate, least)| {
            let is_settled = now - self.grew.0 >= SETTLED;
            if allowed <= urls.queued {
                Some(at_rate)
            } else {
                is_settled.then(|| at_rate.max(least))
            }
        });
        let by_time = self.max_time.map(|time| time.saturating_sub(now));
        Reading { progress, rate, left: by_pages.into_iter().chain(by_time).min() }
    }
}

impl Reading {
    /// The counts, then `separator` and what limits the rate, if anything does.
    fn text(&self, separator: &str) -> String {
        let urls = self.progress.urls;
        let mut text = format!(
            "{}, {}/s, {} queued, {} failed",
            count(urls.fetched + urls.failed, "page"),
            significant(self.rate),
            number(urls.queued),
            number(urls.failed),
        );
        if let Some(left) = self.left {
            text +=
                &format!(", {} left", text::duration(Duration::from_secs(left.as_secs().max(1))));
        }
        if let Some(memory) = memory::resident() {
            text += &format!(", {} memory", text::bytes(memory));
        }
        match note(self.progress.limiter) {
            Some(note) => text + separator + &note,
            None => text,
        }
    }

    fn log(&self) {
        let Progress { urls, bytes, in_flight, .. } = self.progress;
        tracing::info!(
            event = "progress",
            fetched = urls.fetched,
            failed = urls.failed,
            skipped = urls.skipped,
            queued = urls.queued,
            in_flight,
            bytes,
            pages_per_second = self.rate,
            seconds_left = self.left.map(|left| left.as_secs()),
            resident_bytes = memory::resident(),
            "{}",
            self.text(". "),
        );
    }
}

fn note(limiter: Limiter) -> Option<String> {
    Some(match limiter {
        Limiter::Nothing => return None,
        Limiter::LoadingSeeds => "Reading seeds".to_owned(),
        Limiter::Delay(delay) => format!(
            "The {} delay limits the rate; if the site allows more, lower --delay",
            text::duration(delay)
        ),
        Limiter::CrawlDelay(delay) => {
            format!("A Crawl-delay of {} in robots.txt limits the rate", text::duration(delay))
        }
        Limiter::BackOff => "Waiting for a host that failed or asked for a pause".to_owned(),
        Limiter::MaxRate => "politeness.max_rate limits the rate".to_owned(),
        Limiter::Outage => "The network is gone; waiting for it".to_owned(),
        Limiter::NameServerOutage => "The name server is failing; waiting for it".to_owned(),
        Limiter::ProxyOutage => "The proxy cannot be reached; waiting for it".to_owned(),
        Limiter::Ban => "Backing off from a host that has begun to refuse the crawl".to_owned(),
        Limiter::AutoDelay(delay) => {
            format!("The automatic delay, now {}, limits the rate", text::duration(delay))
        }
        Limiter::Lookups => "Waiting for name lookups".to_owned(),
        Limiter::SlowHosts => "Waiting for hosts that are slow or silent".to_owned(),
        Limiter::ResponseTime(time) => format!(
            "Answers take {}, which limits the rate; if the site allows more, raise --host-concurrency",
            text::duration(time)
        ),
        Limiter::AddressConcurrency => {
            "Hosts share an address, and politeness.address_concurrency limits the rate".to_owned()
        }
        Limiter::MaxBandwidth => "politeness.max_bandwidth limits the rate".to_owned(),
        Limiter::Workers => "fetch.workers limits the rate".to_owned(),
        Limiter::Memory => "--memory-limit limits the requests in flight".to_owned(),
        Limiter::OpenFiles => "ulimit -n limits the requests in flight".to_owned(),
        Limiter::Congestion => "This machine or its line is fully used".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crawl::UrlCounts;

    fn read(meter: &mut Meter, seconds: u64, pages: u64, limiter: Limiter) -> String {
        let urls = UrlCounts { fetched: pages, queued: 6000, ..Default::default() };
        let least_time_left = (limiter != Limiter::SlowHosts).then_some(Duration::ZERO);
        let progress = Progress { urls, pages, limiter, least_time_left, ..Default::default() };
        meter.read(Duration::from_secs(seconds), progress).text("\n")
    }

    #[test]
    fn the_rate_is_recent_and_the_time_left_respects_limits() {
        let mut meter = Meter::new(None, None);
        let mut at = |seconds, pages| read(&mut meter, seconds, pages, Limiter::Nothing);
        assert!(!at(1, 0).contains("left"));
        assert!(at(10, 1000).starts_with("1,000 pages, 100/s, 6,000 queued, 0 failed, 1m 0s left"));
        assert!(at(20, 1020).starts_with("1,020 pages, 2/s, 6,000 queued, 0 failed, 50m 0s left"));
        assert!(
            read(&mut Meter::new(Some(50), None), 1, 10, Limiter::Nothing).contains(" 4s left")
        );
    }

    #[test]
    fn no_time_left_is_given_that_cannot_be_kept() {
        assert!(!read(&mut Meter::new(None, None), 10, 1000, Limiter::SlowHosts).contains("left"));
        let mut meter = Meter::new(None, None);
        let mut at = |seconds, seen| {
            let urls = UrlCounts { seen, queued: 100, ..Default::default() };
            let least_time_left = Some(Duration::from_secs(600));
            let progress =
                Progress { urls, pages: seconds * 100, least_time_left, ..Default::default() };
            meter.read(Duration::from_secs(seconds), progress).left
        };
        assert_eq!([at(10, 200), at(20, 300), at(24, 300)], [None; 3]);
        assert_eq!(at(25, 300), Some(Duration::from_secs(600)));
    }

    #[test]
    fn the_delay_is_named_with_its_flag_until_it_stops_limiting() {
        let mut meter = Meter::new(None, None);
        let delay = Limiter::Delay(Duration::from_secs(1));
        assert!(read(&mut meter, 1, 1, delay).contains("\nThe 1s delay limits the rate"));
        assert!(read(&mut meter, 2, 2, Limiter::Nothing).ends_with("--delay"));
        assert!(!read(&mut meter, 3, 3, Limiter::Nothing).contains('\n'));
    }
}

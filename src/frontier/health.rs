//! Whether a host is answering, and for how long it is to be left alone.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fetch::{Blame, Failure};

/// After this many URLs in a row end in a status that is retried, the host itself is checked.
const FAILED_URLS_BEFORE_CHECK: u32 = 3;
/// Hosts that went down are tried again at the end if the crawl went on this long after them.
const RETRY_PASS_AFTER: Duration = Duration::from_secs(60);
const MAX_RETRY_PASSES: u32 = 3;
/// The hosts that are named, and the bytes of each one's message.
const EXAMPLES: usize = 10;
const MAX_MESSAGE: usize = 300;

/// A host that the crawl gave up on for now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DownHost {
    pub host: String,
    /// May quote the server.
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Down {
    /// The last retry pass in which it counts as down.
    through_pass: u32,
    failure: Failure,
}

/// Why a host is left alone for a while.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pause {
    #[default]
    BackOff,
    Ban,
    Outage(Blame),
}

/// One host's recent answers and failures.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostHealth {
    /// Smoothed. `None` until it has answered.
    response_time: Option<Duration>,
    is_slow: bool,
    throttle_delay: Duration,
    paused: (Duration, Pause),
    failed_urls: u32,
    down: Option<Box<Down>>,
}

impl HostHealth {
    pub fn has_answered(&self) -> bool {
        self.response_time.is_some()
    }

    pub fn response_time(&self) -> Option<Duration> {
        self.response_time
    }

    /// Whether it has kept a request waiting, and not answered promptly since.
    pub fn is_slow(&self) -> bool {
        self.is_slow
    }

    pub fn set_slow(&mut self, is_slow: bool) {
        self.is_slow = is_slow;
    }

    /// A delay that grows while the server says it is overloaded, and shrinks when it does not.
    pub fn throttle_delay(&self) -> Duration {
        self.throttle_delay
    }

    /// Until when it is left alone, and why.
    pub fn paused(&self) -> (Duration, Pause) {
        self.paused
    }

    pub fn pause_until(&mut self, time: Duration, cause: Pause) {
        if time >= self.paused.0 {
            self.paused = (time, cause);
        }
    }

    pub fn record_answer(&mut self, status: u16, took: Duration) {
        // A rise counts for more than a fall, and an error's quick answer for nothing.
        self.response_time = Some(match self.response_time {
            None => took,
            Some(usual) if took > usual => (usual + took) / 2,
            Some(usual) if status >= 400 => usual,
            Some(usual) => usual - (usual - took) / 4,
        });
        let delay = self.throttle_delay;
        self.throttle_delay = match status {
            429 | 503 => (delay * 2).clamp(Duration::from_millis(50), Duration::from_secs(10)),
            _ if delay < Duration::from_millis(5) => Duration::ZERO,
            _ => delay * 3 / 4,
        };
    }

    /// Notes how a URL ended. Returns whether so many have failed that the host should be checked.
    pub fn record_url(&mut self, has_failed: bool) -> bool {
        self.failed_urls = if has_failed { self.failed_urls + 1 } else { 0 };
        self.failed_urls >= FAILED_URLS_BEFORE_CHECK
    }
}

/// The hosts that are down, and the passes in which they are tried again.
#[derive(Debug, Default)]
pub struct DownHosts {
    pass: u32,
    count: u64,
    examples: Vec<DownHost>,
    first_down: Option<Duration>,
    last_answer: Duration,
}

impl DownHosts {
    /// How many went down in this pass, and the first few.
    pub fn summary(&self) -> (u64, &[DownHost]) {
        (self.count, &self.examples)
    }

    /// Why a host is down, if it is.
    pub fn cause<'a>(&self, host: &'a HostHealth) -> Option<&'a Failure> {
        let down = host.down.as_deref().filter(|down| down.through_pass >= self.pass);
        down.map(|down| &down.failure)
    }

    /// Leaves a host alone for this pass. One whose name does not exist is not counted, and never
    /// tried again.
    pub fn add(&mut self, name: &str, host: &mut HostHealth, mut failure: Failure, now: Duration) {
        if self.cause(host).is_some() {
            return;
        }
        if failure.is_no_such_name() {
            host.down = Some(Box::new(Down { through_pass: u32::MAX, failure }));
            return;
        }
        failure.message.truncate(failure.message.floor_char_boundary(MAX_MESSAGE));
        failure.message.shrink_to_fit();
        self.count += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(DownHost { host: name.into(), message: failure.message.clone() });
        }
        self.first_down.get_or_insert(now);
        host.failed_urls = 0;
        host.down = Some(Box::new(Down { through_pass: self.pass, failure }));
    }

    /// Leaves a host alone for the rest of the run.
    pub fn add_for_run(
        &mut self,
        name: &str,
        host: &mut HostHealth,
        failure: Failure,
        now: Duration,
    ) {
        self.add(name, host, failure, now);
        host.down.iter_mut().for_each(|down| down.through_pass = u32::MAX);
    }

    /// Notes that some host answered.
    pub fn record_answer(&mut self, now: Duration) {
        self.last_answer = now;
    }

    /// Gives the hosts that are down another try, if that is worth it.
    pub fn begin_retry_pass(&mut self) -> bool {
        let went_on =
            self.first_down.is_some_and(|down| self.last_answer > down + RETRY_PASS_AFTER);
        if !went_on || self.pass == MAX_RETRY_PASSES {
            return false;
        }
        *self = Self { pass: self.pass + 1, ..Self::default() };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fetch::ErrorCode;

    #[test]
    fn the_throttle_grows_under_overload_and_goes_away() {
        let mut host = HostHealth::default();
        (0..20).for_each(|_| host.record_answer(503, Duration::ZERO));
        assert_eq!(host.throttle_delay(), Duration::from_secs(10));
        (0..30).for_each(|_| host.record_answer(200, Duration::ZERO));
        assert_eq!(host.throttle_delay(), Duration::ZERO);
    }

    #[test]
    fn a_host_is_tried_again_only_if_the_crawl_went_on_after_it() {
        let (mut down, mut hosts) = (DownHosts::default(), <[HostHealth; 2]>::default());
        let failure = Failure::new(ErrorCode::Connect, "refused");
        down.add("a", &mut hosts[0], failure.clone(), Duration::ZERO);
        down.add_for_run("b", &mut hosts[1], failure, Duration::ZERO);
        down.record_answer(RETRY_PASS_AFTER);
        assert!(!down.begin_retry_pass() && down.summary().0 == 2);
        down.record_answer(2 * RETRY_PASS_AFTER);
        assert!(down.begin_retry_pass());
        assert_eq!(hosts.each_ref().map(|host| down.cause(host).is_some()), [false, true]);
    }
}

//! Whether a host is answering, and for how long it is to be left alone.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fetch::Failure;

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

/// One host's recent answers and failures.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostHealth {
    has_answered: bool,
    throttle_delay: Duration,
    paused_until: Duration,
    failed_urls: u32,
    down: Option<Box<Down>>,
}

impl HostHealth {
    pub fn has_answered(&self) -> bool {
        self.has_answered
    }

    /// A delay that grows while the server says it is overloaded, and shrinks when it does not.
    pub fn throttle_delay(&self) -> Duration {
        self.throttle_delay
    }

    pub fn paused_until(&self) -> Duration {
        self.paused_until
    }

    pub fn pause_until(&mut self, time: Duration) {
        self.paused_until = self.paused_until.max(time);
    }

    pub fn record_status(&mut self, status: u16) {
        let delay = self.throttle_delay;
        self.has_answered = true;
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

    /// Leaves a host alone for this pass.
    pub fn add(&mut self, name: &str, host: &mut HostHealth, mut failure: Failure, now: Duration) {
        if self.cause(host).is_some() {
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
        (0..20).for_each(|_| host.record_status(503));
        assert_eq!(host.throttle_delay(), Duration::from_secs(10));
        (0..30).for_each(|_| host.record_status(200));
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

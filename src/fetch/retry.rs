//! Every rule for what is tried again, how often, and after what pause.

use std::time::{Duration, SystemTime};

use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

use super::failure::{Blame, ErrorCode, Failure};

/// A host that asks for a longer pause is left for a later run.
pub const MAX_PAUSE: Duration = Duration::from_secs(3600);
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);
/// The first pause for a host that refuses every page.
const BAN_PAUSE: Duration = Duration::from_secs(5);

/// What to do about a request that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryDecision {
    /// The attempt did not count.
    AtOnce,
    /// Once the host has been left alone for this long.
    After(Duration),
    /// The same, but the fault was not the host's and the attempt did not count.
    AwaitOutage(Duration),
    GiveUp,
}

impl RetryDecision {
    pub fn is_retry(self) -> bool {
        self != Self::GiveUp
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    /// Further attempts after a failed one.
    pub retries: u32,
}

impl RetryPolicy {
    pub fn is_last_attempt(self, failures: u32) -> bool {
        failures >= self.retries
    }

    /// Adds a failure to a request's `failures`, unless it does not count. `delay` is its host's.
    pub fn decide(
        self,
        failure: &Failure,
        failures: &mut u32,
        delay: Duration,
        has_answered: bool,
    ) -> RetryDecision {
        // Each of these uses up a kept connection or moves a host's mode on, so they end.
        if failure.is_stale {
            return RetryDecision::AtOnce;
        }
        if failure.blame != Blame::Host && !failure.is_final {
            return RetryDecision::AwaitOutage(OUTAGE_PAUSE);
        }
        // Silence takes long, and a host that has never answered seldom begins to.
        *failures += u32::from(failure.code == ErrorCode::Timeout && !has_answered);
        let is_last = failure.is_final || self.is_last_attempt(*failures);
        *failures += 1;
        if is_last {
            RetryDecision::GiveUp
        } else {
            RetryDecision::After(back_off(*failures, delay))
        }
    }

    /// The pause before a host that refuses every page is checked again, after `checks` in vain.
    pub fn pause_after_ban(self, checks: u32, delay: Duration) -> Option<Duration> {
        (checks <= self.retries).then(|| back_off(checks, delay.max(BAN_PAUSE)))
    }

    /// The pause that `Retry-After` asked for, or why its host is down instead.
    pub fn accept_pause(asked: Duration) -> Result<Duration, Failure> {
        let too_long = || {
            Failure::new(
                ErrorCode::HttpStatus,
                format!("it asks for a pause of {} s", asked.as_secs()),
            )
        };
        (asked <= MAX_PAUSE).then_some(asked).ok_or_else(too_long)
    }
}

/// Whether a status says "not now" rather than answering.
pub fn is_retryable(status: u16) -> bool {
    matches!(status, 408 | 429) || (500..600).contains(&status)
}

/// How long a host is left alone after a request's `failures`th failure.
fn back_off(failures: u32, delay: Duration) -> Duration {
    let first = delay.max(Duration::from_millis(500));
    first.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(Duration::from_secs(60))
}

/// The wait that `Retry-After` asks for. A date is taken against the server's own clock.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    match text(RETRY_AFTER)?.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or_else(SystemTime::now)).ok()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_takes_seconds_or_a_date_on_the_servers_clock() {
        let wait = |value: &str| {
            let now = "Wed, 21 Oct 2015 07:28:00 GMT".parse().unwrap();
            retry_after(&[(RETRY_AFTER, value.parse().unwrap()), (DATE, now)].into_iter().collect())
        };
        assert_eq!(wait("120"), Some(Duration::from_secs(120)));
        assert_eq!(wait("Wed, 21 Oct 2015 07:28:09 GMT"), Some(Duration::from_secs(9)));
        for unusable in ["-1", "soon", "1e99", "Wed, 21 Oct 2015 07:00:00 GMT"] {
            assert_eq!(wait(unusable), None);
        }
    }

    #[test]
    fn only_a_failure_of_the_host_uses_up_a_retry() {
        let (policy, mut failures) = (RetryPolicy { retries: 1 }, 0);
        let mut decide = |failure| policy.decide(failure, &mut failures, Duration::ZERO, true);
        let failure = Failure::new(ErrorCode::Timeout, "");
        let stale = Failure { is_stale: true, ..failure.clone() };
        let lost = failure.clone().blamed_on(Blame::Proxy, true);
        assert_eq!(decide(&stale), RetryDecision::AtOnce);
        assert_eq!(decide(&lost), RetryDecision::AwaitOutage(OUTAGE_PAUSE));
        assert_eq!(decide(&failure), RetryDecision::After(Duration::from_millis(500)));
        assert_eq!(decide(&failure), RetryDecision::GiveUp);
    }

    #[test]
    fn a_host_that_never_answered_is_waited_for_half_as_often() {
        let (policy, mut failures) = (RetryPolicy { retries: 3 }, 0);
        let failure = Failure::new(ErrorCode::Timeout, "");
        let mut decide = || policy.decide(&failure, &mut failures, Duration::ZERO, false);
        assert!(decide().is_retry() && !decide().is_retry());
    }

    #[test]
    fn back_off_doubles_up_to_a_minute() {
        let seconds = |failures| back_off(failures, Duration::from_secs(1)).as_secs();
        assert_eq!([1, 2, 3, 7, 1000].map(seconds), [1, 2, 4, 60, 60]);
    }
}

use std::time::{Duration, SystemTime};

use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

/// Whether a status says "not now" rather than answering.
pub fn is_retryable(status: u16) -> bool {
    matches!(status, 408 | 429) || (500..600).contains(&status)
}

/// How long a host is left alone after a request's `failures`th failure.
pub fn back_off(failures: u32, delay: Duration) -> Duration {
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
    fn back_off_doubles_up_to_a_minute() {
        let seconds = |failures| back_off(failures, Duration::from_secs(1)).as_secs();
        assert_eq!([1, 2, 3, 7, 1000].map(seconds), [1, 2, 4, 60, 60]);
    }
}

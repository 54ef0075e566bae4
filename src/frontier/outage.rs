use std::time::Duration;

use super::host::HostId;
use crate::fetch::{ErrorCode, Failure};

/// Tells a lost network from hosts that are down, so that no URL is failed for the first.
///
/// The network is lost when the route to the last server that answered is gone, or when two hosts
/// that used to answer have fallen silent with no answer from anyone between.
#[derive(Debug, Default)]
pub struct Outage {
    since: Option<Duration>,
    silent_host: Option<HostId>,
}

impl Outage {
    pub fn since(&self) -> Option<Duration> {
        self.since
    }

    /// Notes that something answered.
    pub fn record_answer(&mut self) {
        *self = Self::default();
    }

    /// Whether a lost network is to blame for a failure.
    pub fn explains(
        &mut self,
        failure: &Failure,
        host: HostId,
        has_answered: bool,
        now: Duration,
    ) -> bool {
        if failure.is_final || failure.code == ErrorCode::HttpStatus {
            return false;
        }
        let another_is_silent = failure.is_silent
            && has_answered
            && self.silent_host.replace(host).is_some_and(|other| other != host);
        if another_is_silent || failure.is_route_lost {
            self.since.get_or_insert(now);
        } else if !failure.is_silent && !matches!(failure.code, ErrorCode::Dns | ErrorCode::Timeout)
        {
            // Even a refusal has crossed the network.
            self.record_answer();
        }
        self.since.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_two_silent_hosts_and_ends_with_any_answer() {
        let silent = Failure { is_silent: true, ..Failure::new(ErrorCode::Timeout, "") };
        let (mut outage, now) = (Outage::default(), Duration::ZERO);
        let mut explains =
            |failure, host, has_answered| outage.explains(failure, HostId(host), has_answered, now);
        assert!(!explains(&silent, 0, true) && !explains(&silent, 0, true));
        assert!(!explains(&silent, 1, false) && explains(&silent, 1, true));
        let refused = Failure::new(ErrorCode::Connect, "");
        assert!(!explains(&refused, 2, false));
    }
}

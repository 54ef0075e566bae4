use std::net::IpAddr;
use std::time::Duration;

use crate::fetch::{ErrorCode, Failure, has_route};
use crate::frontier::HostId;

/// Tells a lost network from hosts that are down, so that no URL is failed for the first.
///
/// The network is lost when the route to the last server that answered is gone, or when two hosts
/// that used to answer have fallen silent with no answer from anyone between.
#[derive(Debug, Default)]
pub struct Outage {
    since: Option<Duration>,
    last_peer: Option<IpAddr>,
    silent_host: Option<HostId>,
}

impl Outage {
    pub fn since(&self) -> Option<Duration> {
        self.since
    }

    /// Notes that something answered.
    pub fn heard_from(&mut self, peer: Option<IpAddr>) {
        *self = Self { last_peer: peer.or(self.last_peer), ..Self::default() };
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
        if another_is_silent || self.last_peer.is_some_and(|peer| !has_route(peer)) {
            self.since.get_or_insert(now);
        } else if !failure.is_silent && !matches!(failure.code, ErrorCode::Dns | ErrorCode::Timeout)
        {
            // Even a refusal has crossed the network.
            self.heard_from(None);
        }
        self.since.is_some()
    }
}

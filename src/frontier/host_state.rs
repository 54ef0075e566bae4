use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::ban::Refusals;
use super::health::HostHealth;
use super::lanes::Lane;
use super::politeness::{HostPace, HostTraits};
use crate::fetch::ConnectionMode;
use crate::link::Parts;
use crate::spill::RecordId;

/// How long the answer to a name lookup is used.
const ADDRESSES_LAST: Duration = Duration::from_secs(300);
const ROBOTS_LASTS: Duration = Duration::from_secs(24 * 3600);

/// Where a host is, as far as the address guard lets the crawl go.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Reach {
    #[default]
    Unknown,
    /// The addresses that passed the guard.
    At(Vec<IpAddr>),
    /// The guard allows none of its addresses, of which this is one.
    Barred(IpAddr),
}

/// A host's addresses, and when they must be looked up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Location {
    reach: Reach,
    /// `None` if the host is an address, or `localhost`, and so stays where it is.
    expires: Option<Duration>,
    is_loopback: bool,
    /// For http, then https: a proxy resolves the name, so requests do not depend on `reach`.
    by_proxy: [bool; 2],
    /// Names its server by address and port, or else by its own name.
    server: u64,
}

impl Location {
    /// `literal` is the first address of a host that needs no name server.
    pub fn new(authority: &str, literal: Option<IpAddr>, by_proxy: [bool; 2]) -> Self {
        let expires = literal.is_none().then_some(Duration::ZERO);
        Self {
            reach: Reach::Unknown,
            expires,
            is_loopback: literal.is_some_and(is_loopback),
            by_proxy,
            server: server(authority, &[]),
        }
    }

    pub fn has_name(&self) -> bool {
        self.expires.is_some()
    }

    pub fn needs_lookup(&self, https: bool, now: Duration) -> bool {
        let is_due = match self.reach {
            Reach::Unknown => true,
            Reach::At(_) => self.expires.is_some_and(|expires| expires <= now),
            Reach::Barred(_) => false,
        };
        is_due && !self.by_proxy[usize::from(https)]
    }

    /// The private address that keeps a request from being made.
    pub fn barred_address(&self, https: bool) -> Option<IpAddr> {
        let Reach::Barred(address) = self.reach else { return None };
        (!self.by_proxy[usize::from(https)]).then_some(address)
    }

    /// Whether no request can be made over either scheme.
    pub fn is_barred(&self) -> bool {
        [false, true].into_iter().all(|https| self.barred_address(https).is_some())
    }

    pub fn addresses(&self) -> &[IpAddr] {
        match &self.reach {
            Reach::At(addresses) => addresses,
            Reach::Unknown | Reach::Barred(_) => &[],
        }
    }

    pub fn set(&mut self, authority: &str, reach: Reach, now: Duration) {
        self.reach = reach;
        self.server = server(authority, self.addresses());
        self.is_loopback = self.addresses().first().copied().is_some_and(is_loopback);
        self.keep(now);
    }

    /// Goes on using the addresses that it has.
    pub fn keep(&mut self, now: Duration) {
        self.expires = self.expires.map(|_| now + ADDRESSES_LAST);
    }

    /// Has the name looked up again before the next request.
    pub fn expire(&mut self) {
        self.expires = self.expires.map(|_| Duration::ZERO);
    }

    pub fn server(&self) -> u64 {
        self.server
    }
}

fn server(authority: &str, addresses: &[IpAddr]) -> u64 {
    let port = Parts::of(authority).port_suffix().bytes();
    let seed = port.fold(0, |seed, digit| seed << 8 | u64::from(digit));
    match addresses.iter().min() {
        Some(IpAddr::V4(address)) => XxHash3_64::oneshot_with_seed(seed, &address.octets()),
        Some(IpAddr::V6(address)) => XxHash3_64::oneshot_with_seed(seed, &address.octets()),
        None => XxHash3_64::oneshot_with_seed(seed, authority.as_bytes()),
    }
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// One origin's robots.txt.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KnownRobots {
    pub read_at: Duration,
    /// Where the robots cache has its rules, unless it has none.
    pub rules: Option<RecordId>,
    pub crawl_delay: Duration,
}

impl KnownRobots {
    /// It lasts at least two of its host's delays, or a host would be asked for nothing else.
    pub fn is_fresh(&self, delay: Duration, now: Duration) -> bool {
        now < self.read_at.saturating_add(ROBOTS_LASTS.max(delay.saturating_mul(2)))
    }
}

/// What a run knows about a host. It is kept on disk while the host is evicted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HostState {
    pub location: Location,
    pub health: HostHealth,
    /// For http, then https.
    pub robots: [Option<KnownRobots>; 2],
    /// From its `[hosts]` table.
    pub configured: HostPace,
    pub mode: ConnectionMode,
    pub refusals: Refusals,
    /// It is more to the crawl than the target of status checks.
    pub has_own_pages: bool,
    /// Its records, and its URLs on their way to one.
    pub pages: u64,
    pub failed_lookups: u32,
    /// Its next job is a lookup, as far as is known.
    pub wants_lookup: bool,
    pub awaits_lookup: bool,
    pub awaits_robots: bool,
    pub last_request: Duration,
}

impl HostState {
    pub fn lookup_lane(&self) -> Lane {
        if self.failed_lookups > 0 { Lane::SlowLookup } else { Lane::Lookup }
    }

    pub fn request_lane(&self) -> Lane {
        match (self.health.is_slow(), self.health.has_answered()) {
            (true, _) => Lane::Slow,
            (false, true) => Lane::Known,
            (false, false) => Lane::New,
        }
    }

    pub fn traits(&self) -> HostTraits {
        HostTraits {
            is_loopback: self.location.is_loopback,
            has_own_pages: self.has_own_pages,
            response_time: self.health.response_time(),
        }
    }

    pub fn crawl_delay(&self) -> Duration {
        self.robots.iter().flatten().map(|robots| robots.crawl_delay).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn robots_txt_is_read_again_after_a_day() {
        let hours = |count: u64| Duration::from_secs(count * 3600);
        let known = KnownRobots { read_at: hours(1), rules: None, crawl_delay: Duration::ZERO };
        assert!(known.is_fresh(hours(0), hours(24)) && !known.is_fresh(hours(0), hours(25)));
        assert!(known.is_fresh(hours(30), hours(32)));
    }

    #[test]
    fn a_name_is_looked_up_again_and_an_address_or_a_proxied_scheme_is_not() {
        let address = IpAddr::from([192, 0, 2, 1]);
        for (literal, expires) in [(None, true), (Some(address), false)] {
            let mut location = Location::new("a", literal, [false, true]);
            assert!(location.needs_lookup(false, Duration::ZERO));
            assert!(!location.needs_lookup(true, Duration::ZERO));
            location.set("a", Reach::At(vec![address]), Duration::ZERO);
            assert!(!location.needs_lookup(false, ADDRESSES_LAST / 2));
            assert_eq!(location.needs_lookup(false, ADDRESSES_LAST), expires);
        }
    }
}

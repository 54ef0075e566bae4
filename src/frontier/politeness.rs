//! How fast, and how much at once, the settings let a host be asked.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::options::PolitenessOptions;
use crate::link::Parts;

const DEFAULT_DELAY: Duration = Duration::from_secs(1);

/// An automatic delay is this many response times, so a server is kept busy a fifth of the time.
const AUTO_FACTOR: u32 = 4;
const AUTO_RANGE: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(30)];

/// What a `[hosts]` table says of a host's pace.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct HostPace {
    pub delay: Option<Delay>,
    pub concurrency: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Delay {
    Fixed(Duration),
    /// It follows the host's response time.
    Auto,
}

impl Delay {
    /// From the two fields that the options have for it.
    pub fn of(fixed: Option<Duration>, is_auto: bool) -> Option<Self> {
        if is_auto { Some(Self::Auto) } else { fixed.map(Self::Fixed) }
    }

    fn at(self, response_time: Option<Duration>) -> Duration {
        match (self, response_time) {
            (Self::Fixed(delay), _) => delay,
            (Self::Auto, None) => DEFAULT_DELAY,
            (Self::Auto, Some(time)) => (time * AUTO_FACTOR).clamp(AUTO_RANGE[0], AUTO_RANGE[1]),
        }
    }
}

/// What a host's pace depends on, beside the settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostTraits {
    pub is_loopback: bool,
    pub has_own_pages: bool,
    pub response_time: Option<Duration>,
}

#[derive(Debug)]
pub struct Politeness {
    delay: Option<Delay>,
    concurrency: u32,
    hosts: BTreeMap<String, HostPace>,
}

impl Politeness {
    /// `hosts` is keyed by `host` or `host:port`.
    pub fn new(options: &PolitenessOptions, hosts: BTreeMap<String, HostPace>) -> Self {
        let delay = Delay::of(options.delay, options.auto_delay);
        Self { delay, concurrency: options.host_concurrency, hosts }
    }

    /// What the tables for the host of `url` say. One with a port comes first.
    pub fn configured(&self, url: Parts<'_>) -> HostPace {
        let tables = [url.authority, url.host()].map(|name| self.hosts.get(name));
        HostPace {
            delay: tables.iter().flatten().find_map(|table| table.delay),
            concurrency: tables.iter().flatten().find_map(|table| table.concurrency),
        }
    }

    pub fn is_auto(&self, configured: HostPace) -> bool {
        configured.delay.or(self.delay) == Some(Delay::Auto)
    }

    /// A host's delay, and the requests that it may have in flight.
    pub fn pace(&self, configured: HostPace, host: HostTraits) -> (Duration, u32) {
        let default = if host.is_loopback { Duration::ZERO } else { DEFAULT_DELAY };
        let [own, general] =
            [configured.delay, self.delay].map(|delay| delay.map(|it| it.at(host.response_time)));
        let general = general.unwrap_or(default);
        // A lowered delay is for the user's own sites, and not for those that they only link to.
        let (delay, concurrency) = if host.has_own_pages {
            (general, self.concurrency)
        } else {
            (general.max(default), 1)
        };
        (own.unwrap_or(delay), configured.concurrency.unwrap_or(concurrency))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_table_hurries_a_host_that_is_merely_linked_to() {
        let options = PolitenessOptions {
            delay: Some(Duration::ZERO),
            host_concurrency: 4,
            ..Default::default()
        };
        let table = HostPace { delay: Some(Delay::Fixed(DEFAULT_DELAY / 4)), concurrency: None };
        let politeness = Politeness::new(&options, [("b".to_owned(), table)].into());
        let pace = |url, has_own_pages| {
            let host = HostTraits { has_own_pages, ..HostTraits::default() };
            politeness.pace(politeness.configured(Parts::of(url)), host)
        };
        assert_eq!(pace("http://a/", true), (Duration::ZERO, 4));
        assert_eq!(pace("http://a/", false), (DEFAULT_DELAY, 1));
        assert_eq!(pace("http://b:81/", false), (DEFAULT_DELAY / 4, 1));
    }

    #[test]
    fn an_automatic_delay_follows_the_response_time_within_bounds() {
        let at = |ms: Option<u64>| Delay::Auto.at(ms.map(Duration::from_millis)).as_millis();
        assert_eq!([None, Some(1), Some(500), Some(60_000)].map(at), [1000, 100, 2000, 30_000]);
    }
}

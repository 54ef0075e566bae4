//! How fast, and how much at once, the settings let a host be asked.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::options::PolitenessOptions;
use crate::link::Parts;

const DEFAULT_DELAY: Duration = Duration::from_secs(1);

/// What keeps a running crawl from going faster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limiter {
    /// Servers, the network or this machine.
    #[default]
    Nothing,
    LoadingSeeds,
    /// The configured delay between requests to a host.
    Delay(Duration),
    /// A `Crawl-delay` in robots.txt.
    CrawlDelay(Duration),
    /// A host failed or asked for a pause.
    BackOff,
    MaxRate,
    /// The network is gone and the crawl waits for it.
    Outage,
}

/// What a `[hosts]` table says of a host's pace.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct HostPace {
    pub delay: Option<Duration>,
    pub concurrency: Option<u32>,
}

#[derive(Debug)]
pub struct Politeness {
    delay: Option<Duration>,
    concurrency: u32,
    hosts: BTreeMap<String, HostPace>,
}

impl Politeness {
    /// `hosts` is keyed by `host` or `host:port`.
    pub fn new(options: &PolitenessOptions, hosts: BTreeMap<String, HostPace>) -> Self {
        Self { delay: options.delay, concurrency: options.host_concurrency, hosts }
    }

    /// What the tables for the host of `url` say. One with a port comes first.
    pub fn configured(&self, url: Parts<'_>) -> HostPace {
        let tables = [url.authority, url.host()].map(|name| self.hosts.get(name));
        HostPace {
            delay: tables.iter().flatten().find_map(|table| table.delay),
            concurrency: tables.iter().flatten().find_map(|table| table.concurrency),
        }
    }

    /// A host's delay, and the requests that it may have in flight.
    pub fn pace(
        &self,
        configured: HostPace,
        is_loopback: bool,
        has_own_pages: bool,
    ) -> (Duration, u32) {
        let default = if is_loopback { Duration::ZERO } else { DEFAULT_DELAY };
        let general = self.delay.unwrap_or(default);
        // A lowered delay is for the user's own sites, and not for those that they only link to.
        let (delay, concurrency) =
            if has_own_pages { (general, self.concurrency) } else { (general.max(default), 1) };
        (configured.delay.unwrap_or(delay), configured.concurrency.unwrap_or(concurrency))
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
        let table = HostPace { delay: Some(DEFAULT_DELAY / 4), concurrency: None };
        let politeness = Politeness::new(&options, [("b".to_owned(), table)].into());
        let pace = |url, has_own_pages| {
            politeness.pace(politeness.configured(Parts::of(url)), false, has_own_pages)
        };
        assert_eq!(pace("http://a/", true), (Duration::ZERO, 4));
        assert_eq!(pace("http://a/", false), (DEFAULT_DELAY, 1));
        assert_eq!(pace("http://b:81/", false), (DEFAULT_DELAY / 4, 1));
    }
}

use std::num::NonZeroU32;
use std::time::Duration;

/// How hard a crawl presses on servers: the `[politeness]` table.
#[derive(Clone, Debug)]
pub struct PolitenessOptions {
    /// Least time between requests to a host. `None` means one second, and none for loopback.
    pub delay: Option<Duration>,
    /// In place of `delay`, follow each host's response time.
    pub auto_delay: bool,
    /// Requests in flight to a host.
    pub host_concurrency: u32,
    /// Connections to one address, shared by the host names on it. A host whose own
    /// `host_concurrency` is higher gets that.
    pub address_concurrency: u32,
    /// Obey robots.txt.
    pub robots: bool,
    /// Obey page-wide `nofollow` in meta tags and headers.
    pub nofollow: bool,
    /// Requests a second, for the whole crawl.
    pub max_rate: Option<f64>,
    /// Bytes a second, for the whole crawl.
    pub max_bandwidth: Option<NonZeroU32>,
}

impl Default for PolitenessOptions {
    fn default() -> Self {
        Self {
            delay: None,
            auto_delay: false,
            host_concurrency: 1,
            address_concurrency: 8,
            robots: true,
            nofollow: true,
            max_rate: None,
            max_bandwidth: None,
        }
    }
}

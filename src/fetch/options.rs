use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Text that must reach no log, record or state file.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[secret]")
    }
}

/// How requests are made: the `[fetch]` table.
#[derive(Clone, Debug)]
pub struct FetchOptions {
    /// A ceiling on requests in flight; memory and descriptors may allow fewer.
    pub workers: usize,
    /// Longest wait for the next byte.
    pub idle_timeout: Duration,
    /// Longest time for a whole request, body included. The default, and no other value, grows
    /// while the body keeps coming at a fair rate.
    pub timeout: Duration,
    /// Further attempts after a failed one.
    pub retries: u32,
    /// Bytes of a body, after decompression.
    pub max_body: u64,
    /// How long the crawl waits for a lost network before it ends as incomplete.
    pub max_outage: Duration,
    pub user_agent: String,
    /// Private ranges that discovered links may enter.
    pub allow_networks: Vec<IpNet>,
    /// An `http`, `https`, `socks5` or `socks5h` URL, which may hold a password.
    pub proxy: Option<Secret>,
    /// Whether, without `proxy`, the variables `http_proxy`, `https_proxy`, `all_proxy` and
    /// `no_proxy` are obeyed.
    pub proxy_from_env: bool,
    /// Asked in place of the system's name servers.
    pub name_servers: Vec<SocketAddr>,
    /// PEM certificates to trust beside the usual ones: of authorities, or servers' own.
    pub ca_file: Option<PathBuf>,
}

impl Default for FetchOptions {
    fn default() -> Self {
        Self {
            workers: 4096,
            idle_timeout: Duration::from_secs(30),
            timeout: DEFAULT_TIMEOUT,
            retries: 3,
            max_body: 1 << 30,
            max_outage: Duration::from_secs(3600),
            user_agent: concat!("bloomcrawl/", env!("CARGO_PKG_VERSION")).to_owned(),
            allow_networks: Vec::new(),
            proxy: None,
            proxy_from_env: true,
            name_servers: Vec::new(),
            ca_file: None,
        }
    }
}

impl FetchOptions {
    /// How long a request may take, once `received` bytes of its body have come.
    pub(super) fn time_allowed(&self, received: u64, has_declared_length: bool) -> Duration {
        // A stream that never ends, such as a radio's, declares no length and is seldom this fast.
        let fair_rate = if has_declared_length { 10_000 } else { 100_000 };
        match self.timeout {
            DEFAULT_TIMEOUT => DEFAULT_TIMEOUT + Duration::from_secs(received / fair_rate),
            chosen => chosen,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_default_timeout_grows_and_only_at_a_fair_rate() {
        let (hour, default) = (Duration::from_secs(3600), FetchOptions::default());
        let lasts_an_hour = |options: &FetchOptions, rate: u64, is_declared| {
            options.time_allowed(rate * 3600, is_declared) > hour
        };
        assert!(lasts_an_hour(&default, 10_000, true) && lasts_an_hour(&default, 100_000, false));
        assert!(!lasts_an_hour(&default, 5000, true) && !lasts_an_hour(&default, 40_000, false));
        assert!(!lasts_an_hour(&FetchOptions { timeout: hour / 2, ..default }, 1 << 20, true));
    }
}

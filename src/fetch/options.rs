use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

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
    /// Longest time for a whole request, body included.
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
    /// PEM certificates to trust beside the usual ones.
    pub ca_file: Option<PathBuf>,
}

impl Default for FetchOptions {
    fn default() -> Self {
        Self {
            workers: 256,
            idle_timeout: Duration::from_secs(30),
            timeout: Duration::from_secs(600),
            retries: 3,
            max_body: 1 << 30,
            max_outage: Duration::from_secs(3600),
            user_agent: concat!("bloomcrawl/", env!("CARGO_PKG_VERSION")).to_owned(),
            allow_networks: Vec::new(),
            proxy: None,
            proxy_from_env: true,
            ca_file: None,
        }
    }
}

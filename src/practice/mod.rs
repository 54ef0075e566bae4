//! A generated web on loopback, for `demo`, tests and benchmarks.
//!
//! The same options always give the same pages. The server counts every request itself, so a
//! crawl can be checked without trusting the crawler.
//!
//! Page `p` is on host `p % hosts`, and pages `0..hosts` are the hosts' roots. Every page of a
//! host can be reached from its root without leaving the host, and every root from page 0. No
//! link is broken or leaves the web.
//!
//! In a [`PracticeWeb`] every host is an address, and answers. A [`RoughWeb`] has the same pages on
//! named hosts, with its own name server, uneven latencies and sizes, and hosts that fail.

mod background;
mod behavior;
mod body;
mod counts;
mod hosts;
mod name_server;
mod network;
mod prose;
mod robots;
mod rough;
mod server;
mod site;
mod tls;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

pub use behavior::HostKind;
pub use counts::Tally;
pub use name_server::Lookups;
pub use network::{Network, in_namespace};
pub use rough::{HostReport, RoughOptions, RoughWeb};

use background::Background;
use hosts::Hosts;
use server::Server;

/// The shape of a practice web.
#[derive(Clone, Debug)]
pub struct PracticeOptions {
    pub hosts: u64,
    /// Pages on all hosts together; at least one a host.
    pub pages: u64,
    /// The rough size of a page. Links alone may make it larger.
    pub page_bytes: usize,
    /// Links on a page. Those that keep every page reachable are there even if this is 0.
    pub links: u64,
    /// The wait before each response.
    pub latency: Duration,
    /// Serve https, with certificates signed by [`PracticeWeb::ca_pem`].
    pub tls: bool,
    /// Compress pages for clients that accept gzip.
    pub gzip: bool,
    /// 0 takes any free port.
    pub port: u16,
    /// Keep [`Tally::least_gap`].
    pub record_times: bool,
}

impl Default for PracticeOptions {
    fn default() -> Self {
        Self {
            hosts: 1,
            pages: 1000,
            page_bytes: 30_000,
            links: 60,
            latency: Duration::ZERO,
            tls: false,
            gzip: false,
            port: 0,
            record_times: false,
        }
    }
}

/// A running practice web. It serves from a thread of its own until it is dropped.
pub struct PracticeWeb {
    server: Arc<Server>,
    _thread: Background,
}

impl PracticeWeb {
    /// Starts serving. The web answers as soon as this returns.
    pub fn start(options: PracticeOptions) -> io::Result<Self> {
        check_size(&options, hosts::MAX_HOSTS)?;
        let (hosts, listeners) = hosts::bind(options.hosts, options.port)?;
        Self::serve(RoughOptions { web: options, ..RoughOptions::default() }, hosts, listeners)
    }

    fn serve(options: RoughOptions, hosts: Hosts, listeners: Vec<TcpListener>) -> io::Result<Self> {
        let server = Arc::new(Server::new(options, hosts)?);
        Ok(Self { _thread: Arc::clone(&server).spawn(listeners)?, server })
    }

    /// The first host's root, from which every page can be reached.
    pub fn seed(&self) -> Url {
        self.url(0)
    }

    /// Each host's root.
    pub fn seeds(&self) -> Vec<Url> {
        (0..self.server.site.hosts.count()).map(|host| self.url(host)).collect()
    }

    /// The URL of a page, numbered from 0.
    pub fn url(&self, page: u64) -> Url {
        let mut text = Vec::new();
        self.server.site.write_url(page, &mut text);
        Url::parse(&String::from_utf8_lossy(&text)).expect("the site writes valid URLs")
    }

    /// The certificate that a client must trust, if the web serves https.
    pub fn ca_pem(&self) -> Option<String> {
        self.server.certificates.as_ref().map(tls::Certificates::ca_pem)
    }

    /// How often a page was requested, up to 255.
    pub fn requests(&self, page: u64) -> u64 {
        self.server.counts.requests(page)
    }

    /// What the server has seen since it started or was reset.
    pub fn tally(&self) -> Tally {
        self.server.counts.tally()
    }

    /// Returns [`Tally::least_gap`] and measures it anew from now.
    pub fn take_least_gap(&self) -> Option<Duration> {
        self.server.counts.take_least_gap()
    }

    /// Forgets all requests so far.
    pub fn reset(&self) {
        self.server.counts.reset();
    }
}

fn check_size(options: &PracticeOptions, max_hosts: u64) -> io::Result<()> {
    if (1..=max_hosts.min(options.pages)).contains(&options.hosts) {
        return Ok(());
    }
    Err(invalid(&format!("a practice web has 1 to {max_hosts} hosts and a page for each")))
}

fn invalid(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

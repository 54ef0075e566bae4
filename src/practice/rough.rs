//! A practice web with names, a name server and the failures of the real one.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use url::Url;

use super::background::Background;
use super::behavior::{self, HostKind};
use super::hosts::Hosts;
use super::name_server::{Lookups, NameServer};
use super::network::{MAX_NAMED_HOSTS, NamedHosts, Network};
use super::{PracticeOptions, PracticeWeb, Tally, check_size};

/// The shape of a rough web. By default nothing in it fails or varies.
#[derive(Clone, Debug)]
pub struct RoughOptions {
    /// Its hosts and pages.
    pub web: PracticeOptions,
    pub network: Network,
    /// The wait before each answer of the name server.
    pub lookup_latency: Duration,
    /// If above `web.latency`, each host has its own latency between the two. Half of the hosts
    /// are in the lowest quarter of that range.
    pub max_latency: Duration,
    /// Makes `web.page_bytes` the median size. One page in a hundred is then over ten times as
    /// large, and none over a hundred times.
    pub long_tail: bool,
    /// The most bytes in each robots.txt, which has at least two lines.
    pub robots_bytes: usize,
    /// The share of the hosts, from 0 to 1, that is of each kind. The rest are healthy.
    pub faults: Vec<(HostKind, f64)>,
    /// The first request that [`HostKind::Bans`] refuses, counted from 1 with those for robots.txt.
    pub ban_from: u64,
    /// The time between two bytes of [`HostKind::Drips`].
    pub drip_interval: Duration,
    /// Decides which hosts fail or are slow, and which pages are large.
    pub seed: u64,
}

impl Default for RoughOptions {
    fn default() -> Self {
        Self {
            web: PracticeOptions::default(),
            network: Network::Loopback,
            lookup_latency: Duration::ZERO,
            max_latency: Duration::ZERO,
            long_tail: false,
            robots_bytes: 0,
            faults: Vec::new(),
            ban_from: 51,
            drip_interval: Duration::from_secs(1),
            seed: 0,
        }
    }
}

/// One host of a rough web, and what has been asked of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostReport {
    pub name: String,
    pub root: Url,
    pub kind: HostKind,
    pub latency: Duration,
    pub lookups: Lookups,
    /// Connections that it accepted.
    pub connections: u64,
    /// Requests of every kind, refused ones included.
    pub requests: u64,
}

/// A running rough web, on Linux. Host `n` is `siten.test`. It serves until it is dropped.
pub struct RoughWeb {
    web: PracticeWeb,
    hosts: Arc<NamedHosts>,
    name_server: Arc<NameServer>,
    name_server_address: SocketAddr,
    _name_server_thread: Background,
}

impl RoughWeb {
    /// Starts serving. The web and its name server answer as soon as this returns.
    pub fn start(options: RoughOptions) -> io::Result<Self> {
        check_size(&options.web, MAX_NAMED_HOSTS)?;
        let (hosts, sockets) = NamedHosts::bind(&options, behavior::assign_kinds(&options)?)?;
        let hosts = Arc::new(hosts);
        let name_server = Arc::new(NameServer::new(Arc::clone(&hosts), options.lookup_latency));
        Ok(Self {
            web: PracticeWeb::serve(options, Hosts::Named(Arc::clone(&hosts)), sockets.listeners)?,
            hosts,
            name_server_address: sockets.name_server.local_addr()?,
            _name_server_thread: Arc::clone(&name_server).spawn(sockets.name_server)?,
            name_server,
        })
    }

    /// The name server's UDP address.
    pub fn name_server(&self) -> SocketAddr {
        self.name_server_address
    }

    /// While this is set, the name server answers SERVFAIL to every query.
    pub fn fail_lookups(&self, fail: bool) {
        self.name_server.set_failing(fail);
    }

    /// Each host's root, whether or not the host is live.
    pub fn seeds(&self) -> Vec<Url> {
        self.web.seeds()
    }

    /// See [`PracticeWeb::url`].
    pub fn url(&self, page: u64) -> Url {
        self.web.url(page)
    }

    /// See [`PracticeWeb::ca_pem`].
    pub fn ca_pem(&self) -> Option<String> {
        self.web.ca_pem()
    }

    /// Every host, in order.
    pub fn hosts(&self) -> impl Iterator<Item = HostReport> {
        (0..self.hosts.count()).map(|host| {
            let name = NamedHosts::name(host);
            let (connections, requests) = self.web.server.counts.of_host(host);
            HostReport {
                root: self.url(host),
                kind: self.hosts.kind(host),
                latency: behavior::latency(&self.web.server.options, host),
                lookups: self.lookups(&name),
                name,
                connections,
                requests,
            }
        })
    }

    /// The numbers of the pages on [live](HostKind::is_live) hosts.
    pub fn live_pages(&self) -> impl Iterator<Item = u64> {
        let pages = 0..self.web.server.options.web.pages;
        pages.filter(|page| self.hosts.kind(page % self.hosts.count()).is_live())
    }

    /// The queries for any name, given in lower case and with no final dot. The root is `""`.
    pub fn lookups(&self, name: &str) -> Lookups {
        self.name_server.lookups().get(name).copied().unwrap_or_default()
    }

    /// How often a page was requested and not refused, up to 255.
    pub fn requests(&self, page: u64) -> u64 {
        self.web.requests(page)
    }

    /// When the first of those requests arrived.
    pub fn first_request(&self, page: u64) -> Option<Instant> {
        self.web.server.counts.first_request(page)
    }

    /// See [`PracticeWeb::tally`].
    pub fn tally(&self) -> Tally {
        self.web.tally()
    }

    /// Forgets all requests and lookups so far, which lifts every ban.
    pub fn reset(&self) {
        self.web.reset();
        self.name_server.lookups().clear();
    }
}

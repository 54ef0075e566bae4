use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde::{Deserialize, Serialize};

use super::failure::{ErrorCode, Failure, root_cause};
use super::network::Network;
use super::proxy::Proxy;
use super::request::Request;

/// As much as Chromium takes.
const HTTP2_HEADER_LIST: u32 = 256 << 10;

/// How many headers an HTTP/1 response may have. The parser allocates for any limit but the first
/// on every response, so a host gets a higher one only once it has needed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum HeaderLimit {
    /// 100
    #[default]
    Usual,
    Raised,
    Highest,
}

/// The versions of HTTP that a host is offered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Versions {
    #[default]
    Both,
    Http1,
    /// It turned out not to speak HTTP/1.1.
    BothForGood,
}

/// How a host is spoken to. Each part only moves forward, so that changes of mode come to an end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConnectionMode {
    headers: HeaderLimit,
    versions: Versions,
}

impl ConnectionMode {
    pub(super) fn with_more_headers(self) -> Option<Self> {
        let headers = match self.headers {
            HeaderLimit::Usual => HeaderLimit::Raised,
            HeaderLimit::Raised => HeaderLimit::Highest,
            HeaderLimit::Highest => return None,
        };
        Some(Self { headers, ..self })
    }

    pub(super) fn without_http2(self) -> Option<Self> {
        (self.versions == Versions::Both).then_some(Self { versions: Versions::Http1, ..self })
    }

    pub(super) fn after_refused_protocol(self) -> Option<Self> {
        let versions = Versions::BothForGood;
        (self.versions == Versions::Http1).then_some(Self { versions, ..self })
    }

    pub(super) fn has_largest_heads(self) -> bool {
        self.headers == HeaderLimit::Highest
    }

    /// Takes what another request has learned.
    pub fn merge(&mut self, other: Self) {
        self.headers = self.headers.max(other.headers);
        self.versions = self.versions.max(other.versions);
    }
}

/// What an HTTP/2 server may send ahead of the reader.
#[derive(Debug)]
pub struct Window {
    pub bytes: u32,
    /// Counts the connection among those with the widest window.
    pub _widest: Option<Rc<()>>,
}

/// Answers every name with addresses that have passed the guard, so that what is connected to is
/// what was checked.
struct Pinned(Vec<IpAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Vec<SocketAddr> = self.0.iter().map(|&ip| (ip, 0).into()).collect();
        Box::pin(std::future::ready(Ok(Box::new(addresses.into_iter()) as Addrs)))
    }
}

/// One connection to one origin.
///
/// It is a whole `reqwest::Client`, because dropping the client is the only way to close an idle
/// connection, and the crawl must bound those.
#[derive(Debug)]
pub struct Connection {
    pub client: reqwest::Client,
    origin: Box<str>,
    addresses: Vec<IpAddr>,
    mode: ConnectionMode,
    pub window: Window,
    pub is_proxied: bool,
    /// The largest head or chunk that it has carried; its read buffer grows to match and stays so.
    pub largest_read: u64,
}

impl Connection {
    pub fn new(
        network: &Network,
        origin: &str,
        proxy: Option<&Proxy>,
        request: &Request,
        window: Window,
    ) -> Result<Self, Failure> {
        let Request { addresses, mode, .. } = request;
        let mut tls = network.tls.config_for(&request.url, proxy.is_some()).clone();
        if mode.versions == Versions::Http1 {
            tls.alpn_protocols.retain(|protocol| protocol != b"h2");
        }
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .referer(false)
            .no_proxy()
            // It is divided among a family's addresses, and ends before the idle time-out does.
            .connect_timeout(network.options.idle_timeout.mul_f64(0.9))
            .pool_idle_timeout(None)
            .pool_max_idle_per_host(1)
            .tcp_keepalive(None)
            .tcp_keepalive_interval(None)
            .tcp_keepalive_retries(None)
            .http1_title_case_headers()
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http2_initial_stream_window_size(window.bytes)
            .http2_initial_connection_window_size(window.bytes)
            .http2_max_header_list_size(HTTP2_HEADER_LIST);
        let builder = match mode.headers {
            HeaderLimit::Usual => builder,
            HeaderLimit::Raised => builder.http1_max_headers(512),
            HeaderLimit::Highest => builder.http1_max_headers(16 << 10),
        };
        let builder = match proxy {
            Some(proxy) => builder.proxy(proxy.connector.clone()),
            None => builder.dns_resolver(Pinned(addresses.to_vec())),
        };
        let client =
            builder.build().map_err(|e| Failure::new(ErrorCode::Connect, root_cause(&e)))?;
        Ok(Self {
            client,
            origin: origin.into(),
            addresses: addresses.to_vec(),
            mode: *mode,
            window,
            is_proxied: proxy.is_some(),
            largest_read: 0,
        })
    }

    pub fn suits(&self, origin: &str, request: &Request) -> bool {
        *self.origin == *origin
            && *self.addresses == *request.addresses
            && self.mode == request.mode
    }

    /// The memory that it holds while idle.
    pub fn weight(&self) -> u64 {
        let fixed = if self.origin.starts_with("https:") { 80 << 10 } else { 24 << 10 };
        fixed + (2 * self.largest_read).min(512 << 10)
    }
}

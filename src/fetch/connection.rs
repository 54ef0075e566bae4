use std::net::{IpAddr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde::{Deserialize, Serialize};

use super::failure::root_cause;
use super::proxy::Proxy;
use super::{ErrorCode, Failure, Network, Request};

/// What an HTTP/2 server may send ahead of the reader.
const HTTP2_WINDOW: u32 = 96 << 10;

/// As much as Chromium takes.
const HTTP2_HEADER_LIST: u32 = 256 << 10;

/// How many headers an HTTP/1 response may have. The parser allocates for any limit but the first
/// on every response, so a host gets a higher one only once it has needed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HeaderLimit {
    /// 100
    #[default]
    Usual,
    Raised,
    Highest,
}

impl HeaderLimit {
    pub(super) fn next(self) -> Option<Self> {
        match self {
            Self::Usual => Some(Self::Raised),
            Self::Raised => Some(Self::Highest),
            Self::Highest => None,
        }
    }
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
    header_limit: HeaderLimit,
    pub is_proxied: bool,
    /// The largest head or body that it has carried; its read buffer grows to match and stays so.
    pub largest_body: u64,
}

impl Connection {
    pub fn new(
        network: &Network,
        origin: &str,
        proxy: Option<&Proxy>,
        request: &Request,
    ) -> Result<Self, Failure> {
        let Request { addresses, header_limit, .. } = request;
        let secure = origin.starts_with("https:") || proxy.is_some();
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(network.tls.config(secure).clone())
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .referer(false)
            .no_proxy()
            // A little short of the idle time-out, so that a silent address shows as one.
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
            .http2_initial_stream_window_size(HTTP2_WINDOW)
            .http2_initial_connection_window_size(HTTP2_WINDOW)
            .http2_max_header_list_size(HTTP2_HEADER_LIST);
        let builder = match header_limit {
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
            header_limit: *header_limit,
            is_proxied: proxy.is_some(),
            largest_body: 0,
        })
    }

    pub fn suits(&self, origin: &str, request: &Request) -> bool {
        *self.origin == *origin
            && *self.addresses == *request.addresses
            && self.header_limit == request.header_limit
    }

    /// The memory that it holds while idle.
    pub fn weight(&self) -> u64 {
        let fixed = if self.origin.starts_with("https:") { 80 << 10 } else { 24 << 10 };
        fixed + (2 * self.largest_body).min(512 << 10)
    }
}

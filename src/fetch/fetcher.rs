use std::cell::RefCell;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, COOKIE, HeaderMap, HeaderValue, USER_AGENT};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use url::Url;

use super::connection::Connection;
use super::cookies::Cookies;
use super::credentials::Credentials;
use super::pool::Pool;
use super::route::RouteCheck;
use super::tls::Tls;
use super::{ErrorCode, Failure, FetchOptions, HeaderLimit, NextUse, Proxies, Response};
use crate::frontier::ConnectionSlot;

/// A body up to this size fits in the memory that every request has.
pub const SMALL_BODY: u64 = 64 << 10;
/// The memory of a head at [`HeaderLimit::Highest`], counted in large bodies.
const LARGEST_HEAD: usize = 2;
/// A request on an open connection is taken to have reached the server after this long.
const ARRIVAL: Duration = Duration::from_millis(100);

/// The fetchers' share of memory and descriptors.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bodies past [`SMALL_BODY`] that may be in flight at once.
    pub large_bodies: usize,
    /// For each thread.
    pub idle_connections: usize,
    /// For each thread.
    pub idle_bytes: u64,
    pub cookie_bytes: usize,
}

/// What all threads' fetchers share.
#[derive(Debug)]
pub struct Network {
    pub(super) options: FetchOptions,
    pub(super) tls: Tls,
    pub proxies: Proxies,
    pub credentials: Credentials,
    pub route: RouteCheck,
    pub(super) large_bodies: Arc<Semaphore>,
    /// Bytes a second, and the most that may be asked for at once.
    pub(super) bandwidth: Option<(DefaultDirectRateLimiter, NonZeroU32)>,
    cookies: Cookies,
    headers: HeaderMap,
    limits: Limits,
}

impl Network {
    /// An error names the setting at fault and says why.
    pub fn new(
        options: &FetchOptions,
        max_bandwidth: Option<NonZeroU32>,
        limits: Limits,
    ) -> Result<Self, (&'static str, String)> {
        let agent = HeaderValue::try_from(&options.user_agent);
        let agent = agent.map_err(|error| ("fetch.user_agent", error.to_string()))?;
        // Brotli and zstd are decoded but not asked for: their windows take megabytes a request.
        let headers = [
            (USER_AGENT, agent),
            (ACCEPT, HeaderValue::from_static("text/html,*/*;q=0.8")),
            (ACCEPT_ENCODING, HeaderValue::from_static("gzip")),
        ];
        // The limiter counts whole nanoseconds a permit, so a permit is a kibibyte.
        let bandwidth = max_bandwidth.and_then(|rate| {
            let burst = NonZeroU32::new((rate.get() >> 10) / 10).unwrap_or(NonZeroU32::MIN);
            let quota = Quota::with_period(Duration::from_secs(1024) / rate.get())?;
            Some((RateLimiter::direct(quota.allow_burst(burst)), burst))
        });
        Ok(Self {
            options: options.clone(),
            tls: Tls::new(options.ca_file.as_deref()).map_err(|why| ("fetch.ca_file", why))?,
            proxies: Proxies::new(options)?,
            credentials: Credentials::default(),
            route: RouteCheck::default(),
            large_bodies: Arc::new(Semaphore::new(limits.large_bodies)),
            bandwidth,
            cookies: Cookies::new(limits.cookie_bytes),
            headers: headers.into_iter().collect(),
            limits,
        })
    }

    /// The headers of every request; none is secret.
    pub fn public_headers(&self) -> &HeaderMap {
        &self.headers
    }
}

/// One GET.
#[derive(Debug)]
pub struct Request {
    pub url: String,
    /// The host's addresses that passed the guard. A request through a proxy needs none.
    pub addresses: Vec<IpAddr>,
    pub slot: ConnectionSlot,
    pub next_use: NextUse,
    pub header_limit: HeaderLimit,
    /// Headers for this host alone.
    pub secrets: HeaderMap,
}

/// Gives one thread the head of a response and a stream of its body. It follows no redirect and repeats no request.
pub struct Fetcher {
    pub(super) network: Arc<Network>,
    pub(super) pool: RefCell<Pool>,
}

impl Fetcher {
    pub fn new(network: Arc<Network>) -> Self {
        let pool = Pool::new(network.limits.idle_bytes, network.limits.idle_connections);
        Self { network, pool: RefCell::new(pool) }
    }

    /// Sends a request and waits for the head of its response. If that is slow in coming,
    /// `arrived` is called once the server can be taken to have the request.
    pub async fn get(
        &self,
        request: &Request,
        arrived: Option<impl FnOnce()>,
    ) -> Result<Response<'_>, Failure> {
        let network = &*self.network;
        let url =
            Url::parse(&request.url).map_err(|e| Failure::new(ErrorCode::BadUrl, e.to_string()))?;
        let origin = &url[..url::Position::BeforePath];
        let idle = self.pool.borrow_mut().take(request.slot);
        let mut idle = idle.filter(|connection| connection.suits(origin, request));
        let mut large = None;
        if request.header_limit == HeaderLimit::Highest {
            let permits = LARGEST_HEAD.min(network.limits.large_bodies) as u32;
            large = Arc::clone(&network.large_bodies).acquire_many_owned(permits).await.ok();
        } else if idle.as_ref().is_some_and(|connection| connection.largest_body > SMALL_BODY) {
            large = Arc::clone(&network.large_bodies).try_acquire_owned().ok();
            idle = idle.filter(|_| large.is_some());
        }
        let is_reused = idle.is_some();
        let arrived = arrived.filter(|_| is_reused);
        let connect = || {
            let host = url.host_str().unwrap_or_default();
            let proxy = network.proxies.route(url.scheme() == "https", host);
            Connection::new(network, origin, proxy, request)
        };
        let connection = idle.map_or_else(connect, Ok)?;

        let mut headers = network.headers.clone();
        let configured = request.secrets.get(COOKIE);
        for (name, value) in request.secrets.iter().filter(|&(name, _)| name != COOKIE) {
            headers.insert(name, value.clone());
        }
        headers.extend(network.cookies.header(&url, configured).map(|cookies| (COOKIE, cookies)));
        let mut outgoing = reqwest::Request::new(reqwest::Method::GET, url);
        *outgoing.headers_mut() = headers;

        let started = Instant::now();
        let patience = network.options.idle_timeout.min(network.options.timeout);
        let mut head = pin!(timeout(patience, connection.client.execute(outgoing)));
        let head = match arrived {
            None => head.await,
            Some(arrived) => match timeout(ARRIVAL, &mut head).await {
                Ok(head) => head,
                Err(_) => {
                    arrived();
                    head.await
                }
            },
        };
        let silent = |_| Failure::new(ErrorCode::Timeout, format!("no answer in {patience:?}"));
        let head = head.map_err(silent)?.map_err(|error| {
            let is_at_proxy = connection.is_proxied && error.is_connect();
            let mut failure = Failure::of_request(error, request.header_limit);
            if is_at_proxy {
                failure.message.insert_str(0, "through the proxy: ");
            }
            Failure { is_stale: is_reused && failure.code == ErrorCode::BadResponse, ..failure }
        })?;
        if connection.is_proxied && head.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(Failure::new(ErrorCode::Connect, "the proxy asks for a valid login"));
        }
        network.cookies.store(head.url(), head.headers(), configured);
        let response = Response::new(self, head, connection, request, large, started.elapsed());
        response.peer().inspect(|&peer| network.route.record_answer(peer));
        Ok(response)
    }
}

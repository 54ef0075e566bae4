use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, HeaderMap, HeaderValue, USER_AGENT};

use super::cookies::Cookies;
use super::credentials::Credentials;
use super::failure::{Blame, ErrorCode, Failure};
use super::large_body::LargeBodies;
use super::options::FetchOptions;
use super::proxy::Proxies;
use super::proxy_check::ProxyCheck;
use super::route::RouteCheck;
use super::tls::Tls;
use crate::link::Parts;
use crate::memory::Credit;

/// The fetchers' share of memory and descriptors.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Large bodies that may be read at once.
    pub large_bodies: usize,
    /// Large bodies that may wait for their servers with their bytes on disk.
    pub parked_bodies: usize,
    /// For each thread.
    pub idle_connections: usize,
    /// For each thread.
    pub idle_bytes: u64,
    pub cookie_bytes: usize,
    /// The widest HTTP/2 window.
    pub widest_window: u32,
}

/// What all threads' fetchers share.
#[derive(Debug)]
pub struct Network {
    pub(super) options: FetchOptions,
    pub(super) tls: Tls,
    pub proxies: Proxies,
    pub(super) proxy_check: ProxyCheck,
    pub credentials: Credentials,
    pub(super) route: RouteCheck,
    pub(super) large_bodies: LargeBodies,
    pub credit: Credit,
    pub(super) cookies: Cookies,
    pub(super) limits: Limits,
    /// Kibibytes a second, and the most that may be asked for at once.
    bandwidth: Option<(DefaultDirectRateLimiter, NonZeroU32)>,
    is_throttled: AtomicBool,
    headers: HeaderMap,
}

impl Network {
    /// `unverified` are the hosts, with or without a port, whose certificates are not checked. An
    /// error names the setting at fault and says why.
    pub fn new(
        options: &FetchOptions,
        max_bandwidth: Option<NonZeroU32>,
        unverified: Vec<String>,
        limits: Limits,
        credit: Credit,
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
        let tls = Tls::new(options.ca_file.as_deref(), unverified);
        Ok(Self {
            options: options.clone(),
            tls: tls.map_err(|why| ("fetch.ca_file", why))?,
            proxies: Proxies::new(options)?,
            proxy_check: ProxyCheck::default(),
            credentials: Credentials::default(),
            route: RouteCheck::default(),
            large_bodies: LargeBodies::new(limits.large_bodies, limits.parked_bodies),
            credit,
            cookies: Cookies::new(limits.cookie_bytes),
            limits,
            bandwidth,
            is_throttled: AtomicBool::new(false),
            headers: headers.into_iter().collect(),
        })
    }

    /// The headers of every request; none is secret.
    pub fn public_headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// Whether `max_bandwidth` has held a body up since the last call.
    pub fn take_throttled(&self) -> bool {
        self.is_throttled.swap(false, Relaxed)
    }

    /// Waits until `max_bandwidth` allows for this many kibibytes. Returns false if none is set.
    pub(super) async fn pay(&self, mut kibibytes: u32) -> bool {
        let Some((limiter, burst)) = &self.bandwidth else { return false };
        while let Some(permits) = NonZeroU32::new(kibibytes.min(burst.get())) {
            if !matches!(limiter.check_n(permits), Ok(Ok(()))) {
                self.is_throttled.store(true, Relaxed);
                _ = limiter.until_n_ready(permits).await;
            }
            kibibytes -= permits.get();
        }
        true
    }

    /// Finds out whether the proxy or the network is at fault where `url` seemed to be.
    pub(super) async fn assign_blame(&self, url: &str, mut failure: Failure) -> Failure {
        if failure.is_stale || failure.code == ErrorCode::BadUrl {
            return failure;
        }
        let url = Parts::of(url);
        let Some(proxy) = self.proxies.route(url.https, url.host()) else {
            return match self.route.is_lost(failure.is_silent).await {
                true => failure.blamed_on(Blame::Network, true),
                false => failure,
            };
        };
        match self.proxy_check.fault(proxy, url, &failure).await {
            Some(own) => own,
            None => {
                if failure.code == ErrorCode::Connect {
                    failure.message = format!("through the proxy {proxy}: {}", failure.message);
                }
                failure
            }
        }
    }
}

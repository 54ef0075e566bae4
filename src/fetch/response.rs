use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Version;
use reqwest::header::{CONNECTION, HeaderMap, TRANSFER_ENCODING};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout};
use url::Url;

use super::connection::Connection;
use super::failure::{is_abrupt_close, root_cause};
use super::{ErrorCode, Failure, Fetcher, NextUse, Request, SMALL_BODY};
use crate::frontier::ConnectionSlot;

/// A response whose body is still to be read. Dropping it early closes the connection.
pub struct Response<'a> {
    fetcher: &'a Fetcher,
    inner: reqwest::Response,
    /// `None` once it is back in the pool.
    connection: Option<Connection>,
    is_proxied: bool,
    slot: ConnectionSlot,
    next_use: NextUse,
    large: Option<OwnedSemaphorePermit>,
    declared_length: Option<u64>,
    received: u64,
    /// Time spent waiting for the server. Waiting for memory or bandwidth does not count.
    waited: Duration,
}

impl<'a> Response<'a> {
    pub(super) fn new(
        fetcher: &'a Fetcher,
        inner: reqwest::Response,
        connection: Connection,
        &Request { slot, next_use, .. }: &Request,
        large: Option<OwnedSemaphorePermit>,
        waited: Duration,
    ) -> Self {
        let is_proxied = connection.is_proxied;
        let (connection, declared_length) = (Some(connection), inner.content_length());
        Self {
            fetcher,
            inner,
            connection,
            is_proxied,
            slot,
            next_use,
            large,
            declared_length,
            received: 0,
            waited,
        }
    }

    pub fn url(&self) -> &Url {
        self.inner.url()
    }

    pub fn status(&self) -> u16 {
        self.inner.status().as_u16()
    }

    pub fn version(&self) -> Version {
        self.inner.version()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    /// The server's address, unless a proxy stands between.
    pub fn peer(&self) -> Option<IpAddr> {
        let peer = self.inner.remote_addr().filter(|_| !self.is_proxied);
        peer.map(|peer| peer.ip())
    }

    /// The body's length on the wire, if the server gave it.
    pub fn declared_length(&self) -> Option<u64> {
        self.declared_length
    }

    /// About the memory that the head takes.
    pub fn head_bytes(&self) -> u64 {
        const ENTRY: usize = 128;
        self.headers()
            .iter()
            .map(|(name, value)| ENTRY + name.as_str().len() + value.len())
            .sum::<usize>() as u64
    }

    /// How long the server has taken so far.
    pub fn elapsed(&self) -> Duration {
        self.waited
    }

    /// Waits until there is memory for a body past [`SMALL_BODY`]. It is held until the drop.
    pub async fn reserve_large(&mut self) {
        if self.large.is_none() {
            self.large = Arc::clone(&self.fetcher.network.large_bodies).acquire_owned().await.ok();
        }
    }

    /// What [`Self::reserve_large`] took, to pay for what was made of the body.
    pub fn into_reservation(self) -> Option<OwnedSemaphorePermit> {
        self.large
    }

    /// The next piece of the body, still compressed if it was sent so.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        if self.received > SMALL_BODY / 2 && self.declared_length.is_none_or(|n| n > SMALL_BODY) {
            self.reserve_large().await;
        }
        let options = &self.fetcher.network.options;
        let left = options.timeout.saturating_sub(self.waited);
        let started = Instant::now();
        let read = timeout(left.min(options.idle_timeout), self.inner.chunk()).await;
        self.waited += started.elapsed();
        let failure = match read {
            Ok(Ok(None)) => {
                self.release();
                return Ok(None);
            }
            Ok(Ok(Some(chunk))) if !left.is_zero() => {
                self.pay_for(chunk.len() as u64).await;
                return Ok(Some(chunk));
            }
            Ok(Err(error)) if self.ends_at_close() && is_abrupt_close(&error) => return Ok(None),
            Ok(Err(error)) => {
                Failure::new(ErrorCode::IncompleteBody, root_cause(&error.without_url()))
            }
            Err(_) if left > options.idle_timeout => {
                Failure::new(ErrorCode::Timeout, format!("no byte in {:?}", options.idle_timeout))
            }
            _ => {
                let message = format!("the body took more than {:?}", options.timeout);
                Failure { is_final: true, ..Failure::new(ErrorCode::Timeout, message) }
            }
        };
        Err(Failure { status: Some(self.status()), ..failure })
    }

    /// Whether only the closing of the connection marks the end of the body.
    fn ends_at_close(&self) -> bool {
        let is_framed =
            self.declared_length.is_some() || self.headers().contains_key(TRANSFER_ENCODING);
        !is_framed && self.version() <= Version::HTTP_11
    }

    /// Counts `bytes` as received, and waits until the bandwidth limit allows for them.
    async fn pay_for(&mut self, bytes: u64) {
        let paid = self.received.div_ceil(1024);
        self.received += bytes;
        let Some((limiter, burst)) = &self.fetcher.network.bandwidth else { return };
        let mut owed = (self.received.div_ceil(1024) - paid) as u32;
        while let Some(permits) = NonZeroU32::new(owed.min(burst.get())) {
            _ = limiter.until_n_ready(permits).await;
            owed -= permits.get();
        }
    }

    fn release(&mut self) {
        let closes = |value: &[u8]| value.eq_ignore_ascii_case(b"close");
        let stays_open = match self.headers().get(CONNECTION) {
            Some(value) => !closes(value.as_bytes()),
            None => self.version() >= Version::HTTP_11,
        };
        if let Some(mut connection) = self.connection.take().filter(|_| stays_open) {
            connection.largest_body =
                connection.largest_body.max(self.received).max(self.head_bytes());
            self.fetcher.pool.borrow_mut().put(self.slot, connection, self.next_use);
        }
    }
}

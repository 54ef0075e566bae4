use std::cell::RefCell;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Version;
use reqwest::header::{CONNECTION, HeaderMap, TRANSFER_ENCODING};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;
use url::Url;

use super::connection::{Connection, ConnectionMode};
use super::failure::{ErrorCode, Failure, is_abrupt_close, is_http2_fault, root_cause};
use super::large_body::SMALL_BODY;
use super::network::Network;
use super::pool::Pool;
use super::request::{NextUse, Request};
use super::watch::Watch;
use crate::frontier::ConnectionSlot;

/// How long a request may wait for its server with memory that others need.
pub const TURN: Duration = Duration::from_millis(20);
/// A server that sends less than this has made no progress.
const PROGRESS: u64 = 4 << 10;

/// What a response takes over from its request.
pub(super) struct Exchange<'a> {
    pub network: &'a Network,
    pub pool: &'a RefCell<Pool>,
    pub watch: &'a Watch,
    pub connection: Connection,
    pub large: Option<OwnedSemaphorePermit>,
}

/// What a wait for more of a body gave.
pub enum Chunk {
    /// Still compressed if it was sent so.
    Data(Bytes),
    /// The server is slow, and others need the memory. Move to disk all that is kept of the body,
    /// and ask again.
    Park,
    End,
}

/// A response whose body is still to be read. Dropping it early closes the connection.
pub struct Response<'a> {
    network: &'a Network,
    pool: &'a RefCell<Pool>,
    watch: &'a Watch,
    inner: reqwest::Response,
    /// `None` once it is back in the pool.
    connection: Option<Connection>,
    is_proxied: bool,
    slot: ConnectionSlot,
    next_use: NextUse,
    mode: ConnectionMode,
    large: Option<OwnedSemaphorePermit>,
    /// What `waited` was when `large` was taken, or its last turn ended.
    turn_began: Duration,
    /// What had been received when it was last parked.
    parked_at: u64,
    /// Pays for the temporary files of a body that has been parked.
    files: Option<OwnedSemaphorePermit>,
    declared_length: Option<u64>,
    received: u64,
    /// Time spent waiting for the server. Waiting for memory or bandwidth does not count.
    waited: Duration,
    /// The part of that since the last byte.
    idle: Duration,
}

impl<'a> Response<'a> {
    pub(super) fn new(
        Exchange { network, pool, watch, connection, large }: Exchange<'a>,
        inner: reqwest::Response,
        &Request { slot, next_use, mode, .. }: &Request,
        waited: Duration,
    ) -> Self {
        Self {
            network,
            pool,
            watch,
            is_proxied: connection.is_proxied,
            connection: Some(connection),
            declared_length: inner.content_length(),
            inner,
            slot,
            next_use,
            mode,
            large,
            turn_began: waited,
            parked_at: 0,
            files: None,
            received: 0,
            waited,
            idle: Duration::ZERO,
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
    fn head_bytes(&self) -> u64 {
        const ENTRY: usize = 128;
        let sizes = self.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
        sizes.map(|size| (ENTRY + size) as u64).sum()
    }

    pub fn has_large_head(&self) -> bool {
        self.head_bytes() > SMALL_BODY / 2
    }

    /// How long the server has taken so far.
    pub fn elapsed(&self) -> Duration {
        self.waited
    }

    /// Waits until there is memory for a body past [`SMALL_BODY`]. It is held until the drop, or
    /// until [`Chunk::Park`].
    pub async fn reserve_large(&mut self) {
        if self.large.is_none() {
            self.large = self.network.large_bodies.reserve(1).await;
            self.turn_began = self.waited;
            self.watch.record_progress(Instant::now());
        }
    }

    /// Notes that the rest of the body is not wanted, or that there is none.
    pub fn end(&self) {
        self.watch.record_end();
    }

    /// What [`Self::reserve_large`] took, to pay for what was made of the body.
    pub fn into_reservations(self) -> impl Iterator<Item = OwnedSemaphorePermit> + use<> {
        self.end();
        self.large.into_iter().chain(self.files)
    }

    /// Waits for the next piece of the body. `needs_files` if parking it would write to disk.
    pub async fn chunk(&mut self, needs_files: bool) -> Result<Chunk, Failure> {
        let unparked = self.received - self.parked_at;
        if unparked > SMALL_BODY / 2 && self.declared_length.is_none_or(|n| n > SMALL_BODY) {
            self.reserve_large().await;
        }
        let options = &self.network.options;
        let allowed = options.time_allowed(self.received, self.declared_length.is_some());
        let read = loop {
            let left = allowed.saturating_sub(self.waited);
            let patience = left.min(options.idle_timeout.saturating_sub(self.idle));
            let turn = TURN.saturating_sub(self.waited - self.turn_began);
            let wait = if self.large.is_some() { patience.min(turn) } else { patience };
            let started = Instant::now();
            let read = self.watch.until(started + wait, pin!(self.inner.chunk())).await;
            let took = started.elapsed();
            (self.waited, self.idle) = (self.waited + took, self.idle + took);
            match read {
                Some(_) => break read.filter(|_| !left.is_zero()),
                None if took >= patience => break None,
                None if self.try_to_park(needs_files) => return Ok(Chunk::Park),
                None => self.turn_began = self.waited,
            }
        };
        let failure = match read {
            Some(Ok(Some(chunk))) => {
                self.count(chunk.len() as u64).await;
                return Ok(Chunk::Data(chunk));
            }
            Some(Ok(None)) => {
                self.release();
                return Ok(Chunk::End);
            }
            Some(Err(error)) if self.ends_at_close() && is_abrupt_close(&error) => {
                return Ok(Chunk::End);
            }
            Some(Err(error)) => {
                let next_mode = self.mode.without_http2().filter(|_| is_http2_fault(&error));
                Failure::new(ErrorCode::IncompleteBody, root_cause(&error.without_url()))
                    .mended_by(next_mode)
            }
            None if self.waited < allowed => Failure::silence(
                ErrorCode::Timeout,
                format!("no byte in {:?}", options.idle_timeout),
            ),
            None => {
                let message = format!("the body took more than {:?}", options.timeout);
                Failure { is_final: true, ..Failure::new(ErrorCode::Timeout, message) }
            }
        };
        let failure = Failure { status: Some(self.status()), ..failure };
        Err(Box::pin(self.network.assign_blame(self.url().as_str(), failure)).await)
    }

    /// Gives the memory for a large body back if others need it. A large head cannot go to disk.
    fn try_to_park(&mut self, needs_files: bool) -> bool {
        let bodies = &self.network.large_bodies;
        if !bodies.are_all_taken() || self.has_large_head() {
            return false;
        }
        if needs_files && self.files.is_none() {
            let Some(files) = bodies.try_park() else { return false };
            self.files = Some(files);
        }
        (self.large, self.parked_at) = (None, self.received);
        true
    }

    /// Whether only the closing of the connection marks the end of the body.
    fn ends_at_close(&self) -> bool {
        let is_framed =
            self.declared_length.is_some() || self.headers().contains_key(TRANSFER_ENCODING);
        !is_framed && self.version() <= Version::HTTP_11
    }

    /// Counts `bytes` as received, and waits until the bandwidth limit allows for them.
    async fn count(&mut self, bytes: u64) {
        let before = self.received;
        (self.received, self.idle) = (before + bytes, Duration::ZERO);
        if let Some(connection) = &mut self.connection {
            connection.largest_read = connection.largest_read.max(bytes);
        }
        let owed = self.received.div_ceil(1024) - before.div_ceil(1024);
        let is_limited = self.network.pay(owed as u32).await;
        if self.received / PROGRESS > before / PROGRESS || is_limited && owed > 0 {
            self.watch.record_progress(Instant::now());
        }
    }

    fn release(&mut self) {
        let closes = |value: &[u8]| value.eq_ignore_ascii_case(b"close");
        let stays_open = match self.headers().get(CONNECTION) {
            Some(value) => !closes(value.as_bytes()),
            None => self.version() >= Version::HTTP_11,
        };
        if let Some(mut connection) = self.connection.take().filter(|_| stays_open) {
            connection.largest_read = connection.largest_read.max(self.head_bytes());

            self.pool.borrow_mut().put(self.slot, connection, self.next_use);
        }
    }
}

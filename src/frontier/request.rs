//! What the scheduler hands out, and what it needs to hear back.

use std::time::Duration;

use super::host::HostId;
use super::slots::ConnectionSlot;
use crate::fetch::{Failure, Request};
use crate::parse::{BlockIndex, Robots};
use crate::spill::RecordId;
use crate::urldb::UrlId;

/// A URL's progress between its first request and its record.
#[derive(Debug, Default)]
pub struct Task {
    pub id: UrlId,
    pub(super) failures: u32,
    /// It counts toward `max_pages_per_host` already.
    pub(super) is_counted: bool,
    /// Few tasks have any of it.
    pub(super) more: Option<Box<TaskDetails>>,
}

#[derive(Debug, Default)]
pub(super) struct TaskDetails {
    /// The URL that redirects back into their own chain have got to, and in how many hops.
    pub inline_redirect: Option<(RecordId, u32)>,
    /// Its retries ran out. It fails with this once its host is known to be up.
    pub pending_failure: Option<Failure>,
    /// Its answer, which waits to be told from a ban.
    pub held: Option<RecordId>,
}

impl Task {
    /// How many redirects it has followed in place.
    pub fn inline_redirects(&self) -> u32 {
        self.inline_redirect().map_or(0, |(_, hops)| hops)
    }

    pub(super) fn inline_redirect(&self) -> Option<(RecordId, u32)> {
        self.more.as_ref()?.inline_redirect
    }

    pub(super) fn details(&mut self) -> &mut TaskDetails {
        self.more.get_or_insert_default()
    }

    pub(super) fn take_pending_failure(&mut self) -> Option<Failure> {
        self.more.as_mut()?.pending_failure.take()
    }

    pub(super) fn take_held(&mut self) -> Option<RecordId> {
        self.more.as_mut()?.held.take()
    }
}

/// A request for robots.txt, which redirects may have led to another host.
#[derive(Debug)]
pub struct RobotsJob {
    /// The host whose rules these are.
    pub(super) owner: HostId,
    pub(super) https: bool,
    /// The URL that the latest redirect led to.
    pub(super) moved_to: Option<RecordId>,
    pub(super) redirects: u32,
    pub(super) failures: u32,
}

/// What a robots.txt asks, ready to be stored. The default allows everything.
#[derive(Debug, Default)]
pub struct RobotsRules {
    pub(super) blocks: (BlockIndex, Vec<u8>),
    pub(super) crawl_delay: Duration,
    pub(super) sitemaps: Vec<String>,
}

impl From<Robots> for RobotsRules {
    fn from(mut robots: Robots) -> Self {
        let crawl_delay = robots.crawl_delay().unwrap_or_default();
        Self { blocks: robots.blocks(), crawl_delay, sitemaps: robots.take_sitemaps() }
    }
}

#[derive(Debug)]
pub enum RobotsAnswer {
    Rules(Box<RobotsRules>),
    Moved(String),
}

/// A request that may be made now. It counts as in flight until its [`RequestResult`] is handed in.
#[derive(Debug)]
pub struct ScheduledRequest {
    pub host: HostId,
    pub request: Request,
    pub started: Duration,
    /// The most requests that may be in flight to its address.
    pub address_concurrency: u32,
    /// Say when the server has it, since the host's next request need not wait for this one's end.
    pub report_arrival: bool,
    /// Its host has kept a request waiting.
    pub is_slow: bool,
}

/// How promptly a server dealt with a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Promptness {
    #[default]
    Prompt,
    /// For a while it sent next to nothing.
    Stalled,
    /// It stalled, and was abandoned to make room for others.
    GaveWay,
}

/// How a [`ScheduledRequest`] ended.
#[derive(Debug)]
pub struct RequestResult {
    pub host: HostId,
    pub slot: ConnectionSlot,
    pub started: Duration,
    /// By when the server had seen the request, unless that has been reported.
    pub arrived: Option<Duration>,
    /// The answer's status, and how long its head took.
    pub answer: Option<(u16, Duration)>,
    /// The pause that an answer which may be retried asked for.
    pub retry_after: Option<Duration>,
    pub promptness: Promptness,
}

impl RequestResult {
    /// The result of `request` so far.
    pub fn of(&ScheduledRequest { host, started, ref request, .. }: &ScheduledRequest) -> Self {
        let (arrived, answer, retry_after, promptness) = Default::default();
        Self { host, slot: request.slot, started, arrived, answer, retry_after, promptness }
    }
}

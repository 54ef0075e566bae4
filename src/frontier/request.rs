//! What the scheduler hands out, and what it needs to hear back.

use std::time::Duration;

use super::host::HostId;
use super::slots::ConnectionSlot;
use crate::fetch::{Failure, Request};
use crate::parse::Robots;
use crate::spill::RecordId;
use crate::urldb::UrlId;

/// A URL's progress between its first request and its record.
#[derive(Debug, Default)]
pub struct Task {
    pub id: UrlId,
    pub(super) failures: u32,
    /// It counts toward `max_pages_per_host` already.
    pub(super) is_counted: bool,
    /// The URL that redirects back into their own chain have got to, and in how many hops.
    pub(super) inline_redirect: Option<(RecordId, u32)>,
    /// Its retries ran out. It fails with this once its host is known to be up.
    pub(super) pending_failure: Option<Box<Failure>>,
}

impl Task {
    /// How many redirects it has followed in place.
    pub fn inline_redirects(&self) -> u32 {
        self.inline_redirect.map_or(0, |(_, hops)| hops)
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

#[derive(Debug)]
pub enum RobotsAnswer {
    Rules(Robots),
    Moved(String),
}

/// A request that may be made now. It counts as in flight until its [`RequestResult`] is handed in.
#[derive(Debug)]
pub struct ScheduledRequest {
    pub host: HostId,
    pub request: Request,
    /// The most requests that may be in flight to its address.
    pub address_concurrency: u32,
    /// Say when the server has it, since the host's next request need not wait for this one's end.
    pub report_arrival: bool,
}

/// How a [`ScheduledRequest`] ended.
#[derive(Debug)]
pub struct RequestResult {
    pub host: HostId,
    pub slot: ConnectionSlot,
    /// By when the server had seen the request, unless that has been reported.
    pub arrived: Option<Duration>,
    pub status: Option<u16>,
    /// The pause that an answer which may be retried asked for.
    pub retry_after: Option<Duration>,
}

impl RequestResult {
    /// The result of `request` so far.
    pub fn of(request: &ScheduledRequest) -> Self {
        let (host, slot) = (request.host, request.request.slot);
        Self { host, slot, arrived: None, status: None, retry_after: None }
    }
}

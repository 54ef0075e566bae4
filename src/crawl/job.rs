//! The messages between the thread that owns the state and the workers.

use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;

use super::Error;
use super::node::LeaseDeadline;
use crate::fetch::{Failure, Request};
use crate::frontier::{ConnectionSlot, HostId};
use crate::link::Role;
use crate::output::Page;
use crate::parse::Robots;
use crate::store::{Spool, UrlStatus};
use crate::visited::Fingerprint;

/// A URL's progress between its first request and its record.
#[derive(Debug, Default)]
pub struct Task {
    pub number: u64,
    pub failures: u32,
    /// It counts toward `max_pages_per_host` already.
    pub is_counted: bool,
    /// Where the store has the URL that redirects back into their own chain have got to, and in how
    /// many hops.
    pub inline_redirect: Option<(u64, u32)>,
    /// Its retries ran out. It fails with this once its host is known to be up.
    pub pending_failure: Option<Box<Failure>>,
}

/// A request for robots.txt, which redirects may have led to another host.
#[derive(Debug)]
pub struct RobotsJob {
    /// The host whose context these are.
    pub owner: HostId,
    /// The owner's scheme and authority.
    pub origin: String,
    /// Where the store has the URL that the latest redirect led to.
    pub moved_to: Option<u64>,
    pub redirects: u32,
    pub failures: u32,
}

/// A URL to fetch.
#[derive(Debug)]
pub struct PageJob {
    pub task: Task,
    pub slot: UrlStatus,
    /// The partition's count of revisions when `slot` was read.
    pub revisions: u64,
    /// See [`Role::for_body`].
    pub role: Role,
    /// The record so far.
    pub page: Page,
    /// A 429, a 5xx or part of a body is the answer, since no retry is left.
    pub is_last_attempt: bool,
}

/// A request, and what the schedule needs to record_response of it.
#[derive(Debug)]
pub struct ScheduledRequest {
    pub host: HostId,
    pub request: Request,
    /// Send [`Event::Arrived`], since the host's next request need not wait for this one's end.
    pub report_arrival: bool,
    /// In a cluster, the request ends when this lapses.
    pub fence: Option<LeaseDeadline>,
}

#[derive(Debug)]
pub enum Job {
    Resolve { host: HostId, name: String },
    Robots(ScheduledRequest, RobotsJob),
    Page(ScheduledRequest, Box<PageJob>),
}

/// The end of a [`ScheduledRequest`].
#[derive(Debug)]
pub struct RequestResult {
    pub host: HostId,
    pub slot: ConnectionSlot,
    /// By when the server had seen the request, unless [`Event::Arrived`] said so.
    pub arrived: Option<Instant>,
    pub status: Option<u16>,
    /// The address that answered.
    pub peer: Option<IpAddr>,
    /// The pause that a 429 or 5xx asked for.
    pub retry_after: Option<Duration>,
}

#[derive(Debug)]
pub enum RobotsAnswer {
    /// With the memory that pays for them until they are stored.
    Rules(Robots, Option<OwnedSemaphorePermit>),
    Moved(String),
}

/// What a response gave, beside its record.
#[derive(Debug, Default)]
pub struct PageResult {
    /// See [`super::worker::links`].
    pub links: Option<Spool>,
    /// Links left out because this thread has handed them in before.
    pub repeats: u64,
    /// The fingerprint of the record's `redirect_to`.
    pub redirect: Option<Fingerprint>,
    /// The body is a page and no sitemap, so no better role would get more from it.
    pub is_plain_page: bool,
    /// Why the body stops short. No retry is left, unless the fault was the network's.
    pub failure: Option<Failure>,
    /// Finished WARC records.
    pub capture: Option<Spool>,
    /// Pays for all this, and for the record's content, until they are written.
    pub memory: Vec<OwnedSemaphorePermit>,
}

#[derive(Debug)]
pub enum Outcome {
    Resolved(HostId, io::Result<Vec<IpAddr>>),
    Robots(RequestResult, RobotsJob, Result<RobotsAnswer, Failure>),
    Page(RequestResult, Box<PageJob>, Result<PageResult, Failure>),
}

#[derive(Debug)]
pub enum Event {
    /// Each job ends in exactly one outcome.
    Done(Vec<Outcome>),
    Arrived(HostId, Instant),
    Fatal(Error),
    /// The check of the stored crawl has failed.
    Unsound,
    Wake,
}

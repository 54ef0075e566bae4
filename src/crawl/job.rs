//! The messages between the thread that owns the state and the workers.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::deadline::Deadline;
use super::error::Error;
use super::slow_lane::Ticket;
use crate::fetch::Failure;
use crate::frontier::{
    BanCheck, HostId, RequestResult, RobotsAnswer, RobotsJob, ScheduledRequest, Task,
};
use crate::link::Role;
use crate::process::{PageResult, PageSpec};
use crate::urldb::UrlStatus;

/// A URL that is being fetched, as it stood when it was read.
#[derive(Debug)]
pub struct PageJob {
    pub task: Task,
    pub url: QueuedUrl,
    /// Of the request, which may be for a redirect's target.
    pub https: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct QueuedUrl {
    pub status: UrlStatus,
    /// See [`Role::for_body`].
    pub role: Role,
    pub depth: u32,
    /// See [`UrlDb::revisions`](crate::urldb::UrlDb::revisions).
    pub revisions: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct LookupJob {
    pub host: HostId,
    /// An earlier lookup of the name failed.
    pub is_retry: bool,
}

#[derive(Debug)]
pub enum RequestKind {
    Robots(RobotsJob),
    BanCheck(BanCheck),
    Page(PageJob, PageSpec),
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "most jobs are requests")]
pub enum Work {
    Lookup(LookupJob, String),
    /// The engine fills in the ticket.
    Request(ScheduledRequest, RequestKind, Ticket),
}

#[derive(Debug)]
pub struct Job {
    pub work: Work,
    /// Comes back with what is heard of the job. It tells apart the partitions of one loop.
    pub epoch: u32,
    /// The request fails when this passes.
    pub deadline: Option<Arc<dyn Deadline>>,
}

impl From<Work> for Job {
    fn from(work: Work) -> Self {
        Self { work, epoch: 0, deadline: None }
    }
}

impl Job {
    pub fn request(&self) -> Option<&ScheduledRequest> {
        match &self.work {
            Work::Lookup(..) => None,
            Work::Request(request, ..) => Some(request),
        }
    }
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "most results are pages")]
pub enum RequestOutcome {
    /// With the memory that pays for the rules.
    Robots(RobotsJob, Result<(RobotsAnswer, Option<OwnedSemaphorePermit>), Failure>),
    /// Whether it was refused.
    BanCheck(BanCheck, Result<bool, Failure>),
    Page(PageJob, Result<PageResult, Failure>),
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "most results are pages")]
pub enum WorkResult {
    /// With at least one address.
    Lookup(LookupJob, Result<Vec<IpAddr>, Failure>),
    Request {
        result: RequestResult,
        outcome: RequestOutcome,
        is_on_credit: bool,
    },
}

/// The end of a [`Job`].
#[derive(Debug)]
pub struct Outcome {
    pub result: WorkResult,
    pub epoch: u32,
}

impl Outcome {
    pub fn request(&self) -> Option<&RequestResult> {
        match &self.result {
            WorkResult::Lookup(..) => None,
            WorkResult::Request { result, .. } => Some(result),
        }
    }
}

#[derive(Debug)]
pub enum Event {
    /// Each job ends in exactly one outcome.
    Done(Vec<Outcome>),
    /// By this time a server had its request.
    Arrived {
        epoch: u32,
        host: HostId,
        at: Duration,
    },
    Fatal(Error),
    Wake,
}

//! The messages between the thread that owns the state and the workers.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::deadline::Deadline;
use super::error::Error;
use crate::fetch::Failure;
use crate::frontier::{HostId, RequestResult, RobotsAnswer, RobotsJob, ScheduledRequest, Task};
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

#[derive(Debug)]
pub enum Work {
    Lookup(HostId, String),
    Robots(ScheduledRequest, RobotsJob),
    Page(ScheduledRequest, PageJob, PageSpec),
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
            Work::Robots(request, _) | Work::Page(request, ..) => Some(request),
        }
    }
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "most results are pages")]
pub enum WorkResult {
    /// With at least one address.
    Lookup(HostId, Result<Vec<IpAddr>, Failure>),
    /// With the memory that pays for the rules.
    Robots(RequestResult, RobotsJob, Result<(RobotsAnswer, Option<OwnedSemaphorePermit>), Failure>),
    Page(RequestResult, PageJob, Result<PageResult, Failure>),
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
            WorkResult::Robots(request, ..) | WorkResult::Page(request, ..) => Some(request),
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

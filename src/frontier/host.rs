use std::collections::VecDeque;
use std::time::Duration;

use super::lanes::Lane;
use super::queue::UrlQueue;
use crate::urldb::UrlId;

/// Names a host for as long as it is in the host table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(pub(super) u32);

/// When, and how much at once, a host may be asked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// Least time between two requests, as the server sees them.
    pub delay: Duration,
    pub concurrency: u32,
    /// A moment by which the server had seen the latest request.
    pub last_seen: Option<Duration>,
    pub paused_until: Duration,
    /// Hosts with the same value share a cap on connections.
    pub server: Option<u64>,
    pub lane: Lane,
    /// It goes to the front of its lane.
    pub is_favoured: bool,
}

impl Pace {
    pub(super) fn due(&self) -> Duration {
        let spaced = self.last_seen.map_or(Duration::ZERO, |seen| seen.saturating_add(self.delay));
        spaced.max(self.paused_until)
    }
}

/// Which of a host's work may start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gate {
    #[default]
    Open,
    UrgentOnly,
    Closed,
}

/// A host's next piece of work.
#[derive(Debug)]
pub enum Work<Urgent, Task> {
    Urgent(Urgent),
    /// Begun before and put back.
    Again(Task),
    Fresh(UrlId),
}

/// One host's work and pace. `state` is whatever else the caller keeps for it.
#[derive(Debug)]
pub struct Host<State, Urgent, Task> {
    pub name: Box<str>,
    pub state: State,
    pub pace: Pace,
    pub gate: Gate,
    pub urgent: VecDeque<Urgent>,
    pub again: VecDeque<Task>,
    pub(super) queue: UrlQueue,
    pub(super) queued: u64,
    pub(super) in_flight: u32,
    /// The server may not have seen the latest request yet, so the delay has not begun.
    pub(super) unseen: bool,
    pub(super) last_slot: u32,
    /// Requests that have ended, by which its turns are counted.
    pub(super) finished: u32,
    /// It is in the ready list, the timers or a server's waiting list.
    pub(super) scheduled: bool,
    /// It is counted among the hosts with work.
    pub(super) busy: bool,
    pub(super) in_idle_list: bool,
}

impl<State, Urgent, Task> Host<State, Urgent, Task> {
    pub fn new(name: &str, pace: Pace, state: State) -> Self {
        Self {
            name: name.into(),
            state,
            pace,
            gate: Gate::Open,
            urgent: VecDeque::new(),
            again: VecDeque::new(),
            queue: UrlQueue::default(),
            queued: 0,
            in_flight: 0,
            unseen: false,
            last_slot: 0,
            finished: 0,
            scheduled: false,
            busy: false,
            in_idle_list: false,
        }
    }

    fn has_ordinary_work(&self) -> bool {
        !self.again.is_empty() || self.queued > 0
    }

    /// Its URLs that wait or are in flight.
    pub(super) fn urls(&self) -> u64 {
        self.queued + self.again.len() as u64 + u64::from(self.in_flight)
    }

    pub(super) fn has_work(&self) -> bool {
        let waits = self.in_flight > 0 || self.gate != Gate::Open;
        waits || !self.urgent.is_empty() || self.has_ordinary_work()
    }

    /// Whether only time and a free slot stand between it and a request.
    pub(super) fn can_start(&self) -> bool {
        let work = match self.gate {
            Gate::Open => !self.urgent.is_empty() || self.has_ordinary_work(),
            Gate::UrgentOnly => !self.urgent.is_empty(),
            Gate::Closed => false,
        };
        work && !self.unseen && self.in_flight < self.pace.concurrency
    }
}

use std::time::Duration;

use super::error::Error;
use super::job::{Job, Outcome};
use super::stats::Progress;
use crate::frontier::{Census, HostId, Room};

/// What came of asking for work.
#[expect(clippy::large_enum_variant, reason = "it is only returned")]
pub enum Step {
    Start(Job),
    /// Something was settled without a request; ask again.
    Advanced,
    /// No job may start now. If a host waits only for time: until when.
    Wait(Option<Duration>),
}

/// What the engine drives: one partition, or several that take turns.
pub trait Driven {
    fn progress(&self) -> Progress;

    /// Schedules some more of the queued URLs. Returns whether it could go on at once.
    fn refill(&mut self) -> Result<bool, Error>;

    /// Does the next thing that may be done now and has `room`. It writes at most one record.
    fn step(&mut self, now: Duration, room: Room) -> Result<Step, Error>;

    /// Starts a host's delay: by `at`, its server had the latest request.
    fn record_arrival(&mut self, epoch: u32, host: HostId, at: Duration);

    fn handle_outcome(&mut self, outcome: Outcome, now: Duration) -> Result<(), Error>;

    /// Begins a checkpoint if it is time, or if too many changes wait in memory. Returns when to
    /// ask again.
    fn checkpoint_if_due(&mut self) -> Result<Option<Duration>, Error>;

    /// For how long the network, the name servers or the proxy have been failing.
    fn outage_lasted(&self) -> Duration;

    /// It looks at every host that has work.
    fn census(&self, now: Duration) -> Census;

    /// Whether this round has nothing left to do.
    fn is_drained(&self) -> bool;

    /// Once the round is drained, begins another. Returns false if there is none.
    fn begin_next_round(&mut self) -> bool;

    /// Whether no URL is queued, or can come to be.
    fn is_finished(&self) -> bool;
}

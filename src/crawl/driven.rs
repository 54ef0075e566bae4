use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::job::{Event, Outcome};
use super::partition::{Partition, Step};
use super::{Error, Progress};
use crate::frontier::HostId;

/// What the [`super::engine::Engine`] drives: a whole crawl's one [`Partition`], or all those that
/// a cluster node holds. Each method is the partition's of the same name.
pub trait Driven {
    fn progress(&self) -> Progress;
    fn refill(&mut self) -> Result<bool, Error>;
    fn step(&mut self, now: Duration) -> Result<Step, Error>;
    fn arrived(&mut self, host: HostId, at: Instant);
    fn handle_outcome(&mut self, outcome: Outcome, now: Duration) -> Result<(), Error>;
    fn checkpoint_if_due(&mut self) -> Result<Option<Duration>, Error>;
    fn outage_lasted(&self, now: Duration) -> Duration;

    // Only a whole crawl can tell that its work is over, or has stored state to check.
    fn is_drained(&self) -> bool {
        false
    }
    fn is_finished(&self) -> bool {
        false
    }
    fn begin_next_round(&mut self) -> bool {
        true
    }
    fn verify_in_background(&mut self, _events: Sender<Event>) -> Result<(), Error> {
        Ok(())
    }
    fn await_verification(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

impl Driven for Partition {
    fn progress(&self) -> Progress {
        self.progress()
    }
    fn refill(&mut self) -> Result<bool, Error> {
        self.refill()
    }
    fn step(&mut self, now: Duration) -> Result<Step, Error> {
        self.step(now)
    }
    fn arrived(&mut self, host: HostId, at: Instant) {
        self.arrived(host, at);
    }
    fn handle_outcome(&mut self, outcome: Outcome, now: Duration) -> Result<(), Error> {
        self.handle_outcome(outcome, now)
    }
    fn checkpoint_if_due(&mut self) -> Result<Option<Duration>, Error> {
        self.checkpoint_if_due()
    }
    fn outage_lasted(&self, now: Duration) -> Duration {
        self.outage_lasted(now)
    }
    fn is_drained(&self) -> bool {
        self.is_drained()
    }
    fn is_finished(&self) -> bool {
        self.is_finished()
    }
    fn begin_next_round(&mut self) -> bool {
        self.begin_next_round()
    }
    fn verify_in_background(&mut self, events: Sender<Event>) -> Result<(), Error> {
        self.verify_in_background(events)
    }
    fn await_verification(&mut self) -> Result<(), Error> {
        self.await_verification()
    }
}

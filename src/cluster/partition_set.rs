use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::addresses::AddressGate;
use super::links::LinkBatch;
use super::member::Member;
use crate::crawl::embed::{Driven, Job, Outcome, Step};
use crate::crawl::{CrawlContext, Error, Progress};
use crate::frontier::{Census, HostId, Room};

/// Between a partition's checkpoints. A lost node's successors repeat about this much work.
const INTERVAL: Duration = Duration::from_secs(1);
/// The same on a node with nothing to do, where the end of the crawl may hang on one.
const IDLE_INTERVAL: Duration = Duration::from_millis(100);
/// How long a partition that is to be released waits for its requests in flight.
const HANDOVER: Duration = Duration::from_secs(5);

/// An order to the loop, which looks for one when its handle is woken.
pub enum Command {
    Adopt(Box<Member>),
    /// For the partition with this epoch.
    Deliver(u32, LinkBatch),
    /// Let the requests in flight end, save the partition and drop it.
    Release(u32),
}

struct Held {
    member: Box<Member>,
    in_flight: usize,
    /// It starts no more jobs, and is closed by this time.
    leaves_by: Option<Duration>,
}

/// The partitions that a node holds, which take turns in the one loop.
pub struct PartitionSet {
    context: Arc<CrawlContext>,
    commands: Receiver<Command>,
    held: Vec<Held>,
    turn: usize,
    addresses: AddressGate<Job>,
    /// The records and body bytes of partitions that have left.
    written: (u64, u64),
}

impl PartitionSet {
    pub fn new(context: Arc<CrawlContext>, commands: Receiver<Command>) -> Self {
        let addresses = AddressGate::new();
        Self { context, commands, held: Vec::new(), turn: 0, addresses, written: (0, 0) }
    }

    /// A partition whose deadline has passed has lost requests, so it hears of nothing more.
    fn find(&mut self, epoch: u32) -> Option<&mut Held> {
        let held = self.held.iter_mut().find(|held| held.member.epoch() == epoch);
        held.filter(|held| held.member.is_owned())
    }

    fn execute(&mut self, command: Command, now: Duration) -> Result<(), Error> {
        match command {
            Command::Adopt(member) => {
                self.held.push(Held { member, in_flight: 0, leaves_by: None });
            }
            Command::Deliver(epoch, batch) => {
                self.find(epoch).map_or(Ok(()), |held| held.member.receive(&batch))?;
            }
            Command::Release(epoch) => {
                self.find(epoch).map(|held| held.leaves_by.get_or_insert(now + HANDOVER));
            }
        }
        Ok(())
    }

    fn release(&mut self, held: Held) -> Result<(), Error> {
        let Progress { pages, bytes, .. } = held.member.partition.progress();
        self.written = (self.written.0 + pages, self.written.1 + bytes);
        held.member.close()
    }

    pub fn close(mut self) -> Result<(), Error> {
        std::mem::take(&mut self.held).into_iter().try_for_each(|held| self.release(held))
    }

    /// Returns the job unless it must wait for its address.
    fn pass(&mut self, job: Job) -> Option<Job> {
        let Some(scheduled) = job.request() else { return Some(job) };
        self.addresses.enter(scheduled.request.slot.server, scheduled.address_concurrency, job)
    }
}

impl Driven for PartitionSet {
    fn progress(&self) -> Progress {
        let (pages, bytes) = self.written;
        let mut sum = Progress { pages, bytes, ..Progress::default() };
        for part in self.held.iter().map(|held| held.member.partition.progress()) {
            (sum.pages, sum.bytes) = (sum.pages + part.pages, sum.bytes + part.bytes);
            sum.urls = sum.urls + part.urls;
        }
        sum
    }

    fn refill(&mut self) -> Result<bool, Error> {
        let now = self.context.now();
        while let Ok(command) = self.commands.try_recv() {
            self.execute(command, now)?;
        }
        let leaves = |held: &Held| {
            let is_due = held.leaves_by.is_some_and(|by| held.in_flight == 0 || now >= by);
            is_due || !held.member.is_owned()
        };
        while let Some(index) = self.held.iter().position(leaves) {
            let held = self.held.swap_remove(index);
            self.release(held)?;
        }
        let mut has_more = false;
        for held in &mut self.held {
            has_more |= held.member.partition.refill()?;
        }
        Ok(has_more)
    }

    fn step(&mut self, now: Duration, room: Room) -> Result<Step, Error> {
        if let Some(job) = room.request.then(|| self.addresses.next_freed()).flatten() {
            return Ok(Step::Start(job));
        }
        let mut soonest = None;
        for _ in 0..self.held.len() {
            self.turn = (self.turn + 1) % self.held.len();
            let held = &mut self.held[self.turn];
            if held.leaves_by.is_some() {
                continue;
            }
            match held.member.step(now, room)? {
                Step::Start(job) => {
                    held.in_flight += 1;
                    return Ok(self.pass(job).map_or(Step::Advanced, Step::Start));
                }

                Step::Wait(timer) => {
                    soonest = soonest.into_iter().chain(timer).min();
                }
                Step::Advanced => return Ok(Step::Advanced),
            }
        }
        Ok(Step::Wait(soonest))
    }

    fn record_arrival(&mut self, epoch: u32, host: HostId, at: Duration) {
        if let Some(held) = self.find(epoch) {
            held.member.partition.record_arrival(epoch, host, at);
        }
    }

    fn handle_outcome(&mut self, outcome: Outcome, now: Duration) -> Result<(), Error> {
        if let Some(request) = outcome.request() {
            self.addresses.leave(request.slot.server);
        }
        let Some(held) = self.find(outcome.epoch) else { return Ok(()) };
        held.in_flight -= 1;
        held.member.partition.handle_outcome(outcome, now)
    }

    fn checkpoint_if_due(&mut self) -> Result<Option<Duration>, Error> {
        let is_idle = self.held.iter().all(|held| held.member.is_idle());
        let mut soonest = None;
        for held in &mut self.held {
            held.member.partition.checkpoint_every(if is_idle { IDLE_INTERVAL } else { INTERVAL });
            // One slow sync must not hold up the other partitions.
            let checkpoint = match held.member.partition.is_saving() {
                true => Some(self.context.now() + IDLE_INTERVAL),
                false => held.member.partition.checkpoint_if_due()?,
            };
            let due = [soonest, checkpoint, held.leaves_by];
            soonest = due.into_iter().flatten().min();
        }
        Ok(soonest)
    }

    fn outage_lasted(&self) -> Duration {
        self.held.iter().map(|held| held.member.partition.outage_lasted()).max().unwrap_or_default()
    }

    fn census(&self, now: Duration) -> Census {
        let parts = self.held.iter().map(|held| held.member.partition.census(now));
        parts.fold(Census::default(), Census::merge)
    }

    // Links can come at any time, so only the whole cluster can tell when the crawl is over.
    fn is_drained(&self) -> bool {
        false
    }

    fn begin_next_round(&mut self) -> bool {
        false
    }

    fn is_finished(&self) -> bool {
        false
    }
}

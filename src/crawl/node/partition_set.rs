use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::addresses::AddressGate;
use super::{Command, Opened};
use crate::crawl::context::CrawlContext;
use crate::crawl::driven::Driven;
use crate::crawl::job::{Job, Outcome};
use crate::crawl::partition::{Partition, Step};
use crate::crawl::{Error, Progress, Status};
use crate::frontier::HostId;

/// Between a partition's checkpoints. A lost node's successors repeat about this much work.
const INTERVAL: Duration = Duration::from_secs(1);
/// The same on a node with nothing to do, where the end of the crawl may hang on one.
const IDLE_INTERVAL: Duration = Duration::from_millis(100);
/// How long a partition that is to be released waits for its requests in flight.
const HANDOVER: Duration = Duration::from_secs(5);

struct Held {
    partition: Box<Partition>,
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

    /// A partition whose fence has lapsed has lost requests, so it hears of nothing more.
    fn find(&mut self, epoch: u32) -> Option<&mut Held> {
        let held = self.held.iter_mut().find(|held| held.partition.epoch() == epoch);
        held.filter(|held| held.partition.is_owned())
    }

    fn obey(&mut self, command: Command, now: Duration) -> Result<(), Error> {
        match command {
            Command::Adopt(Opened(partition)) => {
                self.held.push(Held { partition, in_flight: 0, leaves_by: None });
            }
            Command::Deliver(epoch, delivery) => {
                self.find(epoch).map_or(Ok(()), |held| held.partition.receive(&*delivery))?;
            }
            Command::Release(epoch) => {
                self.find(epoch).map(|held| held.leaves_by.get_or_insert(now + HANDOVER));
            }
        }
        Ok(())
    }

    fn let_go(&mut self, held: Held) -> Result<(), Error> {
        let Progress { pages, bytes, .. } = held.partition.progress();
        self.written = (self.written.0 + pages, self.written.1 + bytes);
        if held.partition.is_owned() {
            held.partition.close(Status::Interrupted)?;
        }
        Ok(())
    }

    pub fn close(mut self) -> Result<(), Error> {
        std::mem::take(&mut self.held).into_iter().try_for_each(|held| self.let_go(held))
    }

    /// Ties a job to its partition's fence. Returns it unless it must wait for its address.
    fn pass(&mut self, index: usize, mut job: Job) -> Option<Job> {
        let held = &mut self.held[index];
        held.in_flight += 1;
        let (Job::Robots(call, _) | Job::Page(call, _)) = &mut job else { return Some(job) };
        call.fence = held.partition.fence().cloned();
        let (server, cap) = (call.request.slot.server, held.partition.address_cap(call.host));
        self.addresses.enter(server, cap, job)
    }
}

impl Driven for PartitionSet {
    fn progress(&self) -> Progress {
        let (pages, bytes) = self.written;
        let mut sum = Progress { pages, bytes, ..Progress::default() };
        for part in self.held.iter().map(|held| held.partition.progress()) {
            (sum.pages, sum.bytes) = (sum.pages + part.pages, sum.bytes + part.bytes);
            sum.urls = sum.urls + part.urls;
        }
        sum
    }

    fn refill(&mut self) -> Result<bool, Error> {
        let now = self.context.started.elapsed();
        while let Ok(command) = self.commands.try_recv() {
            self.obey(command, now)?;
        }
        let leaves = |held: &Held| {
            let is_due = held.leaves_by.is_some_and(|by| held.in_flight == 0 || now >= by);
            is_due || !held.partition.is_owned()
        };
        while let Some(index) = self.held.iter().position(leaves) {
            let held = self.held.swap_remove(index);
            self.let_go(held)?;
        }
        let mut has_more = false;
        for Held { partition, .. } in &mut self.held {
            has_more |= partition.refill()?;
        }
        Ok(has_more)
    }

    fn step(&mut self, now: Duration) -> Result<Step, Error> {
        if let Some(job) = self.addresses.next_freed() {
            return Ok(Step::Start(job));
        }
        let mut soonest = None;
        for _ in 0..self.held.len() {
            self.turn = (self.turn + 1) % self.held.len();
            let held = &mut self.held[self.turn];
            if held.leaves_by.is_some() {
                continue;
            }
            match held.partition.step(now)? {
                Step::Start(job) => {
                    return Ok(self.pass(self.turn, job).map_or(Step::Advanced, Step::Start));
                }
                Step::Wait(_) if held.partition.find_more_work() => return Ok(Step::Advanced),
                Step::Wait(timer) => {
                    soonest = soonest.into_iter().chain(timer).min_by_key(|&(due, _)| due);
                }
                Step::Advanced => return Ok(Step::Advanced),
            }
        }
        Ok(Step::Wait(soonest))
    }

    fn arrived(&mut self, host: HostId, at: Instant) {
        if let Some(held) = self.find(host.epoch()) {
            held.partition.arrived(host, at);
        }
    }

    fn handle_outcome(&mut self, outcome: Outcome, now: Duration) -> Result<(), Error> {
        let host = match &outcome {
            Outcome::Resolved(host, _) => *host,
            Outcome::Robots(ended, ..) | Outcome::Page(ended, ..) => {
                self.addresses.leave(ended.slot.server);
                ended.host
            }
        };
        let Some(held) = self.find(host.epoch()) else { return Ok(()) };
        held.in_flight -= 1;
        held.partition.handle_outcome(outcome, now)
    }

    fn checkpoint_if_due(&mut self) -> Result<Option<Duration>, Error> {
        let is_idle = self.held.iter().all(|held| held.partition.is_idle());
        let mut soonest = None;
        for held in &mut self.held {
            held.partition.checkpoint_every(if is_idle { IDLE_INTERVAL } else { INTERVAL });
            // One slow sync must not hold up the other partitions.
            let checkpoint = match held.partition.is_saving() {
                true => Some(self.context.started.elapsed() + IDLE_INTERVAL),
                false => held.partition.checkpoint_if_due()?,
            };
            let due = [soonest, checkpoint, held.leaves_by];
            soonest = due.into_iter().flatten().min();
        }
        Ok(soonest)
    }

    fn outage_lasted(&self, now: Duration) -> Duration {
        self.held.iter().map(|held| held.partition.outage_lasted(now)).max().unwrap_or_default()
    }
}

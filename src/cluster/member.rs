use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::deadline::LeaseDeadline;
use super::links::LinkBatch;
use super::seed_list::SeedList;
use super::uplink::{Announcer, InboxState, SharedInboxState, Uplink};
use crate::crawl::embed::{Driven, Extensions, LinkRouter, Partition, Step};
use crate::crawl::{CrawlContext, Error, Handle, Stats, Status};
use crate::frontier::Room;
use crate::link::{Parts, Via};
use crate::urldb::Candidate;

/// A partition as one of several: links leave it and reach it, and it can lose its owner.
pub struct Member {
    pub partition: Partition,
    /// Different for each owner of a node.
    epoch: u32,
    deadline: Arc<LeaseDeadline>,
    inbox: SharedInboxState,
}

impl Member {
    /// Opens the partition, with its own seeds queued. `former` is where it stood under an earlier
    /// owner, if it had one.
    pub fn open(
        context: Arc<CrawlContext>,
        epoch: u32,
        uplink: &Uplink,
        former: Option<InboxState>,
        seeds: &SeedList,
    ) -> Result<Self, Error> {
        let inbox =
            SharedInboxState::new(InboxState { is_idle: false, ..former.unwrap_or_default() });
        let extensions = Extensions {
            listener: Some(Box::new(Announcer::new(uplink, inbox.clone()))),
            router: Some(Box::new(uplink.clone())),
            seeds: Some(seeds.scope()),
        };
        let mut partition =
            Partition::open(Arc::clone(&context), Handle::new(Stats::default()), extensions)?;
        // An owner that saved nothing may still have made requests.
        if former.is_some() {
            partition.assume_recent_requests();
        }
        if !partition.stats().seeds_loaded {
            seeds.for_each(|url| match uplink.owns(Parts::of(url)).then(|| Url::parse(url)) {
                Some(Ok(parsed)) => {
                    let key = context.fingerprinter.of(&parsed, &mut Vec::new());
                    partition.add_links(None, &[], &[Candidate::root(url, key, Via::Seed)])
                }
                _ => Ok(()),
            })?;
            partition.end_seeds();
        }
        _ = partition.reconcile()?;
        Ok(Self { partition, epoch, deadline: Arc::new(uplink.deadline.clone()), inbox })
    }

    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    pub fn is_owned(&self) -> bool {
        self.deadline.holds()
    }

    pub fn is_idle(&self) -> bool {
        self.inbox.lock().is_idle
    }

    /// The partition's next step. Its jobs end with the lease, and a drained round begins the next.
    pub fn step(&mut self, now: Duration, room: Room) -> Result<Step, Error> {
        let mut step = self.partition.step(now, room)?;
        match &mut step {
            Step::Start(job) => {
                (job.epoch, job.deadline) = (self.epoch, Some(Arc::clone(&self.deadline) as _))
            }
            Step::Wait(_) if !self.is_idle() && self.partition.is_drained() => {
                if self.partition.begin_next_round() {
                    return Ok(Step::Advanced);
                }
                self.inbox.lock().is_idle = true;
            }
            Step::Wait(_) | Step::Advanced => {}
        }
        Ok(step)
    }

    /// Admits links from other partitions. No checkpoint claims the batch until all are in.
    pub fn receive(&mut self, batch: &LinkBatch) -> Result<(), Error> {
        self.inbox.lock().is_idle = false;
        for page in batch.links().chunk_by(|a, b| (a.referrer, a.chain) == (b.referrer, b.chain)) {
            let targets: Vec<_> = page.iter().map(|link| link.target).collect();
            let referrer = Some(page[0].referrer).filter(|url| !url.is_empty());
            self.partition.add_links(referrer, page[0].chain, &targets)?;
        }
        self.inbox.lock().inbox = batch.sequence();
        Ok(())
    }

    /// Saves the partition, unless the lease has expired.
    pub fn close(self) -> Result<(), Error> {
        if self.is_owned() {
            self.partition.close(Status::Interrupted)?;
        }
        Ok(())
    }
}

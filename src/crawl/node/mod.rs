//! The crawl loop over several partitions of a larger crawl, which come and go while it runs.
//!
//! This is the seam to whatever joins machines. That side gives each partition an [`Uplink`] and
//! sends [`Command`]s; nothing here knows how either travels.

mod addresses;
mod fence;
mod partition_set;
mod seed_list;

use std::sync::Arc;
use std::sync::mpsc::Receiver;

pub use self::fence::{LeaseDeadline, until_lapse};
use self::partition_set::PartitionSet;
pub use self::seed_list::SeedList;
use super::budget::Budget;

use super::context::CrawlContext;
use super::engine::Engine;
use super::partition::Partition;
use super::{Error, Handle, Options, Seeds, Stats};
use crate::layout::{CrawlDir, Manifest};
use crate::link::{Parts, Via};
use crate::store::FingerprintBytes;

/// A link on its way to the partition that owns its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ForeignLink<'a> {
    pub url: &'a str,
    pub key: FingerprintBytes,
    pub via: Via,
    pub depth: u32,
    /// The referring URL, or nothing.
    pub referrer: &'a str,
    pub chain: &'a [FingerprintBytes],
}

/// Links that came in one message.
pub trait Delivery: Send {
    /// Its place in the partition's inbox. Deliveries come in rising order.
    fn sequence(&self) -> u64;
    fn links(&self) -> Vec<ForeignLink<'_>>;
}

/// How far a partition has come with the work that others send it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct InboxState {
    /// The last delivery that it has taken in whole.
    pub inbox: u64,
    /// Only another delivery can give it work.
    pub is_idle: bool,
}

/// One partition's uplink to the rest of the crawl, for as long as this node owns it. It is dropped
/// once nothing here touches the partition's directory any more.
pub trait Uplink: Send + Sync {
    fn fence(&self) -> &LeaseDeadline;
    fn owns(&self, url: Parts<'_>) -> bool;
    /// May block while too many links wait, and may drop the link once the fence has lapsed.
    fn forward(&self, link: ForeignLink<'_>);
    /// A checkpoint is on this node's disk. Every link of its pages has been forwarded.
    fn saved(&self, manifest: Manifest, inbox_state: InboxState);
}

/// A partition that is ready for the loop.
pub struct Opened(Box<Partition>);

/// An order to the loop, which looks for one when [`Handle::wake`] is called.
pub enum Command {
    Adopt(Opened),
    /// For the partition with this epoch.
    Deliver(u32, Box<dyn Delivery>),
    /// Let the requests in flight end, save the partition and drop it.
    Release(u32),
}

/// One node's settings, shared by its partitions.
pub struct NodeRuntime {
    context: CrawlContext,
    share: Budget,
    partitions: u32,
    handle: Handle,
}

impl NodeRuntime {
    /// For a crawl of `partitions`, of which this node holds at most `most_held`.
    pub fn new(options: Options, partitions: u32, most_held: u32) -> Result<Self, Error> {
        let budget = Budget::for_node(&options, most_held.into())?;
        Ok(Self {
            context: CrawlContext::within(options, budget)?,
            share: budget.share(most_held.into()),
            partitions,
            handle: Handle::new(Stats::default()),
        })
    }

    pub fn options(&self) -> &Options {
        &self.context.options
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// See [`CrawlContext::verdict_settings`].
    pub fn verdict_settings(&self) -> u64 {
        self.context.verdict_settings()
    }

    /// Call before any partition is opened.
    pub fn set_hash_seed(&mut self, seed: u64) {
        self.context.hash_seed = seed;
    }

    /// Reads every seed, or returns `None` if the node is stopped first.
    pub fn read_seeds(&self, dir: &CrawlDir, seeds: Seeds) -> Result<Option<SeedList>, Error> {
        dir.renew_scratch()?;
        SeedList::read(Arc::new(self.context.moved_to(dir)), seeds, &self.handle)
    }

    /// Opens the partition in `dir` under an `epoch` that this node has not used before.
    /// `former` is where it stood under an earlier owner, if it had one.
    pub fn open(
        &self,
        dir: &CrawlDir,
        epoch: u32,
        uplink: Arc<dyn Uplink>,
        former: Option<InboxState>,
        seeds: &SeedList,
    ) -> Result<Opened, Error> {
        dir.renew_scratch()?;
        let mut context = self.context.moved_to(dir);
        context.budget = self.share;
        let visited = &mut context.options.visited;
        visited.expected_urls = visited.expected_urls.div_ceil(self.partitions.into());
        visited.shards = visited.shards.div_ceil(self.partitions as _);
        let mut partition = Partition::open(Arc::new(context), Handle::new(Stats::default()))?;
        partition.join(epoch, uplink, former, seeds)?;
        Ok(Opened(Box::new(partition)))
    }

    /// Runs the loop until the handle stops it or the network has been gone too long, then saves
    /// and drops every partition.
    pub fn run(&self, dir: &CrawlDir, commands: Receiver<Command>) -> Result<(), Error> {
        let context = Arc::new(self.context.moved_to(dir));
        let mut partition_set = PartitionSet::new(Arc::clone(&context), commands);
        Engine::new(&context, self.handle.clone(), &mut partition_set)?.run(&mut partition_set)?;
        partition_set.close()
    }
}

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use super::member::Member;
use super::partition_set::{Command, PartitionSet};
use super::seed_list::SeedList;
use super::uplink::{InboxState, Uplink};
use crate::crawl::embed::{Budget, Engine, Resources};
use crate::crawl::{CrawlContext, Error, Handle, MIN_MEMORY_LIMIT, Options, Seeds, Stats};
use crate::layout::CrawlDir;

const MIB: u64 = 1 << 20;
/// The connection to the broker, and the links and commits on their way.
const TRAFFIC: u64 = 24 * MIB;
/// A partition's file buffers, and the least that its sets and pending changes take.
const PARTITION: u64 = 2 * MIB;
/// What compressing a partition's records adds.
const COMPRESSOR: u64 = 3 * MIB;
/// A partition's own files and its visited set's runs.
const PARTITION_FILES: u64 = 48;

/// The crawl loop of one node, and the settings that its partitions share.
pub struct NodeRuntime {
    context: CrawlContext,
    share: Budget,
    partitions: u32,
    handle: Handle,
}

impl NodeRuntime {
    /// For a crawl of `partitions`, of which this node holds at most `most_held`.
    pub fn new(options: Options, partitions: u32, most_held: u32) -> Result<Self, Error> {
        let resources = resources_left(&options, most_held.into())?;
        let context = CrawlContext::new(options, resources)?;
        let share = context.budget.share(most_held.into());
        Ok(Self { context, share, partitions, handle: Handle::new(Stats::default()) })
    }

    pub fn options(&self) -> &Options {
        &self.context.options
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Call before any partition is opened.
    pub fn set_hash_seed(&mut self, seed: u64) {
        self.context = self.context.for_crawl(&self.context.dir, seed);
    }

    fn context_in(&self, dir: &CrawlDir) -> CrawlContext {
        self.context.for_crawl(dir, self.context.fingerprinter.seed())
    }

    /// Reads every seed, or returns `None` if the node is stopped first.
    pub fn read_seeds(&self, dir: &CrawlDir, seeds: Seeds) -> Result<Option<SeedList>, Error> {
        dir.renew_scratch()?;
        SeedList::read(&self.context_in(dir), seeds, &self.handle)
    }

    /// [`Member::open`] for the partition in `dir`, with its share of the node's memory.
    pub fn open(
        &self,
        dir: &CrawlDir,
        epoch: u32,
        uplink: &Uplink,
        former: Option<InboxState>,
        seeds: &SeedList,
    ) -> Result<Box<Member>, Error> {
        dir.renew_scratch()?;
        let mut context = CrawlContext { budget: self.share, ..self.context_in(dir) };
        let visited = &mut context.options.visited;
        visited.expected_urls = visited.expected_urls.div_ceil(self.partitions.into());
        visited.shards = visited.shards.div_ceil(self.partitions as _);
        Member::open(Arc::new(context), epoch, uplink, former, seeds).map(Box::new)
    }

    /// Runs the loop until the handle stops it or the network has been gone too long, then saves
    /// and drops every partition.
    pub fn run(&self, dir: &CrawlDir, commands: Receiver<Command>) -> Result<(), Error> {
        let context = Arc::new(self.context_in(dir));
        let mut partitions = PartitionSet::new(Arc::clone(&context), commands);
        Engine::new(&context, self.handle.clone())?.run(&mut partitions)?;
        partitions.close()
    }
}

/// What the crawl loop may use, beside the fixed costs of a node with this many `partitions`.
fn resources_left(options: &Options, partitions: u64) -> Result<Resources, Error> {
    let all = Resources::of(options);
    let reserved =
        TRAFFIC + partitions * (PARTITION + u64::from(options.output.compress) * COMPRESSOR);
    let (least_memory, least_files) =
        (MIN_MEMORY_LIMIT + reserved, (partitions + 4) * PARTITION_FILES);
    let (key, least) = if all.memory < least_memory {
        ("memory_limit", format!("{} MiB", least_memory.div_ceil(MIB)))
    } else if all.open_files < least_files {
        ("ulimit -n", least_files.to_string())
    } else {
        return Ok(Resources {
            memory: all.memory - reserved,
            open_files: all.open_files - partitions * PARTITION_FILES,
            ..all
        });
    };
    let node = "on a node that may hold this many (see cluster.node_partitions)";
    Err(Error::setting(
        key,
        format!("must be at least {least} for {partitions} partitions, {node}"),
    ))
}

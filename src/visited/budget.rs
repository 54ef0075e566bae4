//! How one number of bytes is divided among the parts of the map.

use serde::{Deserialize, Serialize};

use super::run::{self, BLOCK_BYTES};
use super::store::{MAX_MERGES, MAX_RUNS};
use super::{VisitedOptions, table};
use crate::bloom::Shape;
use crate::bloom::memory::PAGE;

/// The most fingerprints that one lookup takes.
pub const MAX_BATCH: usize = 1024;
/// The least memory that the map works in. A smaller budget is raised to it.
pub const MIN_MEMORY: u64 = 256 << 10;

/// Batch indexes and the list of runs.
const BOOKKEEPING: u64 = 12 << 10;
/// A shard's two counters.
const SHARD_BYTES: u64 = 16;
/// The least share of the tables' memory that is worth a table of its own.
const MIN_TABLE: u64 = 128 << 10;

pub(super) struct Budget {
    pub shards: usize,
    /// One table a shard, or fewer where they would be too small to take a batch.
    pub tables: usize,
    /// The file buffers of one merge, and of the map itself.
    pub buffer_bytes: usize,
    pub cache_bytes: u64,
    /// What the filter and the tables divide between them.
    shared: u64,
    pub target_rate: f64,
}

impl Budget {
    pub fn new(options: &VisitedOptions, memory: u64) -> Self {
        let memory = memory.max(MIN_MEMORY);
        let shards = (options.shards as u64).clamp(1, memory / 8 / SHARD_BYTES) as usize;
        let buffer_bytes = (memory / 128).clamp(((MAX_RUNS + 1) * BLOCK_BYTES) as u64, 1 << 20);
        let mut budget = Self {
            shards,
            tables: 1,
            buffer_bytes: buffer_bytes as usize,
            cache_bytes: whole_pages((memory / 16).min(64 << 20)),
            shared: 0,
            target_rate: options.false_positive_rate,
        };
        budget.shared = memory - budget.fixed_bytes(true);
        let least_for_tables = budget.shared - budget.filter_limit();
        budget.tables = (least_for_tables / MIN_TABLE).clamp(1, shards as u64) as usize;
        budget
    }

    /// Everything but the filter and the tables. Buffers and cache appear with the first spill.
    pub fn fixed_bytes(&self, spilled: bool) -> u64 {
        let for_disk = self.cache_bytes + ((MAX_MERGES + 1) * self.buffer_bytes) as u64;
        BOOKKEEPING + self.shards as u64 * SHARD_BYTES + if spilled { for_disk } else { 0 }
    }

    /// The filter for `keys`: as large as the target rate needs, or as the budget allows.
    pub fn filter(&self, keys: u64) -> Shape {
        let wanted = Shape::for_rate(keys, self.target_rate);
        if wanted.bytes() <= self.filter_limit() {
            wanted
        } else {
            Shape::for_bytes(keys, self.filter_limit())
        }
    }

    /// The size that a table may grow to, which leaves room for the copy that growing makes.
    pub fn growth_limit(&self, filter: Shape) -> u64 {
        self.table_share(filter, self.tables + 1)
    }

    /// The size of a table that was just emptied.
    pub fn full_table(&self, filter: Shape) -> u64 {
        self.table_share(filter, self.tables)
    }

    fn table_share(&self, filter: Shape, parts: usize) -> u64 {
        whole_pages((self.shared - filter.bytes().next_multiple_of(PAGE as u64)) / parts as u64)
    }

    fn filter_limit(&self) -> u64 {
        whole_pages(self.shared / 8 * 5)
    }
}

fn whole_pages(bytes: u64) -> u64 {
    bytes - bytes % PAGE as u64
}

/// What the visited set will be once it holds `expected_urls`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub bits: u64,
    pub hashes: u32,
    pub filter_bytes: u64,
    /// Above the target when the memory is too little for the filter that the target needs.
    pub false_positive_rate: f64,
    pub memory_bytes: u64,
    /// The size of the runs if they held every URL. A merge needs as much again while it lasts.
    pub disk_bytes: u64,
    pub spills: bool,
}

/// Sizes a visited set of at most `memory` bytes without building it.
pub fn plan(options: &VisitedOptions, memory: u64) -> Plan {
    let (budget, urls) = (Budget::new(options, memory), options.expected_urls);
    let filter = budget.filter(urls);
    let per_table = urls.div_ceil(budget.tables as u64);
    // The fullest table decides, and it is about two deviations above the mean.
    let fullest = per_table.saturating_add(2 * per_table.isqrt());
    let in_memory = table::size_for(fullest as usize, budget.growth_limit(filter));
    let spills = in_memory.is_none();
    let tables = in_memory.unwrap_or(budget.full_table(filter)) * budget.tables as u64;
    Plan {
        bits: filter.bits(),
        hashes: filter.hashes(),
        filter_bytes: filter.bytes(),
        false_positive_rate: filter.rate(urls),
        memory_bytes: budget.fixed_bytes(spills) + filter.bytes() + tables,
        disk_bytes: if spills { run::homes(urls).saturating_mul(BLOCK_BYTES as u64) } else { 0 },
        spills,
    }
}

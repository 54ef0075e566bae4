//! Counts whole keys by hash partitioning: in memory while they fit, else a partition at a time.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use super::scan::Batch;
use super::select::Side;
use super::shard::{Shard, ShardSettings};
use super::spill::{Chain, spill_file};
use super::table::{Hashed, Layout, Record, Table, Tally};
use super::threads::{lock, unlock};
use super::{Error, Options, Progress};
use crate::bloom::Shape;
use crate::bloom::memory::scale;

const MAX_SHARDS: u64 = 256;
/// With less than this, a shard's writes would be too short.
const SHARD_BYTES: u64 = 64 << 10;
/// Threads wait for each other on one file, and each file takes a descriptor.
const FILES: usize = 16;
/// Records that are hashed together when a partition is read back.
const READ_BACK_RECORDS: usize = 4096;

/// Shards that any thread may add to.
pub(super) struct KeyCounter<'a> {
    rules: ShardSettings<'a>,
    shards: Vec<Mutex<Shard>>,
}

/// All the records of some keys.
pub(super) enum Partition {
    /// One record a key.
    Memory(Table),
    Disk(Chain),
}

impl<'a> KeyCounter<'a> {
    pub fn new(options: &Options, progress: &'a Progress, memory: u64) -> Self {
        Self::on_files(options, progress, memory, FILES)
    }

    fn on_files(options: &Options, progress: &'a Progress, memory: u64, files: usize) -> Self {
        let shards = (memory / SHARD_BYTES).clamp(2, MAX_SHARDS) as usize;
        let layout = Layout { keep_order: options.keep_order };
        let memory = memory / shards as u64;
        let rules = ShardSettings { layout, seed: random_seed(), memory, filter: None, progress };
        let files: Vec<_> = (0..files).map(|_| spill_file(&options.temp_dir)).collect();
        // Neighbours share a file, so that the disk is given back as partitions are finished.
        let chain = |index: usize| Chain::new(&files[index * files.len() / shards]);
        let shards = (0..shards).map(|index| Mutex::new(Shard::new(&rules, chain(index))));
        Self { shards: shards.collect(), rules }
    }

    /// Call it before the first side, if a second will follow.
    pub fn expect_second(&mut self) {
        let bytes = (self.rules.memory / 2).min(16 << 20);
        self.rules.filter = Some(Shape::for_bytes(bytes, bytes));
    }

    /// Call it between the sides.
    pub fn start_second(&mut self) -> Result<(), Error> {
        for mut shard in self.shards.iter().map(lock).filter(|shard| shard.has_spilled()) {
            shard.spill(&self.rules)?;
        }
        self.rules.filter = None;
        Ok(())
    }

    pub fn add_batch(&self, side: Side, batch: &Batch) -> Result<(), Error> {
        let (tally, rules) = (Tally::one(side), &self.rules);
        let records = batch.keys().map(|(position, key)| {
            let position = if side == Side::First { position } else { u64::MAX };
            Record { key, tally, position }
        });
        self.deal(records, |shard, records| match side {
            Side::First => shard.add(rules, records),
            Side::Second => shard.add_second(rules, records),
        })
    }

    /// Hands each shard its records, under one lock.
    fn deal<'k>(
        &self,
        records: impl Iterator<Item = Record<'k>> + Clone,
        give: impl Fn(&mut Shard, &mut [Hashed<'k>]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let hashes: Vec<_> =
            records.clone().map(|record| record.hashed(self.rules.seed).0).collect();
        let shard_of = |hash: u64| scale(hash, self.shards.len());
        let mut places = vec![0; self.shards.len()];
        hashes.iter().for_each(|&hash| places[shard_of(hash)] += 1);
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        let mut dealt = vec![Hashed::default(); hashes.len()];
        for (&hash, record) in hashes.iter().zip(records) {
            let place = &mut places[shard_of(hash)];
            dealt[*place] = Hashed(hash, record);
            *place += 1;
        }
        // A shard that is being written to the disk is left for last.
        let mut busy = Vec::new();
        for group in dealt.chunk_by_mut(|one, other| shard_of(one.0) == shard_of(other.0)) {
            let shard = &self.shards[shard_of(group[0].0)];
            match shard.try_lock() {
                Ok(mut shard) => give(&mut shard, group)?,
                Err(_) => busy.push((shard, group)),
            }
        }
        busy.into_iter().try_for_each(|(shard, group)| give(&mut lock(shard), group))
    }

    /// If any partition is on disk then all are, which leaves the memory for reading them back.
    pub fn into_partitions(mut self) -> Result<Vec<Partition>, Error> {
        self.rules.filter = None;
        let has_spilled = self.shards.iter().any(|shard| lock(shard).has_spilled());
        let partition = |mut shard: Shard| {
            if !has_spilled {
                return Ok(Partition::Memory(shard.table));
            }
            shard.spill(&self.rules)?;
            Ok(Partition::Disk(shard.chain))
        };
        self.shards.into_iter().map(unlock).map(partition).collect()
    }
}

/// Sums the records of partitions, one partition at a time.
pub(super) struct CountMerger<'a> {
    options: &'a Options,
    progress: &'a Progress,
    memory: u64,
    /// Kept from one partition to the next.
    table: Option<Table>,
    block: Vec<u8>,
}

impl<'a> CountMerger<'a> {
    pub fn new(options: &'a Options, progress: &'a Progress, memory: u64) -> Self {
        // A shard's first block is its whole table.
        let memory = memory - (options.memory / MAX_SHARDS).min(memory / 2);
        Self { options, progress, memory, table: None, block: Vec::new() }
    }

    /// Calls `take` once for each key.
    pub fn sum(
        &mut self,
        partition: Partition,
        take: &mut impl FnMut(Record) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let layout = Layout { keep_order: self.options.keep_order };
        let chain = match partition {
            Partition::Memory(table) => return layout.records(table.block()).try_for_each(take),
            Partition::Disk(chain) => chain,
        };
        let mut table = self.table.take().unwrap_or_else(|| Table::large(layout, self.memory));
        let bytes = chain.bytes();
        if self.fill(&mut table, layout, chain.clone())? {
            layout.records(table.block()).try_for_each(take)?;
            table.clear();
            self.table = Some(table);
        } else {
            drop(table);
            for part in self.split(layout, chain)? {
                self.sum(part, take)?;
            }
        }
        self.progress.bytes_read_back.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// False if the keys do not fit.
    fn fill(&mut self, table: &mut Table, layout: Layout, mut chain: Chain) -> Result<bool, Error> {
        let seed = random_seed();
        while chain.pop(&mut self.block)? {
            let mut records = layout.records(&self.block).map(|record| record.hashed(seed));
            let mut group = Vec::with_capacity(READ_BACK_RECORDS);
            loop {
                group.clear();
                group.extend(records.by_ref().take(READ_BACK_RECORDS));
                if group.is_empty() {
                    break;
                } else if !table.add(&group).is_empty() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Splits by a new hash. That ends, because a table has room for any one key.
    fn split(&mut self, layout: Layout, mut chain: Chain) -> Result<Vec<Partition>, Error> {
        self.progress.splits.fetch_add(1, Relaxed);
        let parts = KeyCounter::on_files(self.options, self.progress, self.memory, 1);
        while chain.pop(&mut self.block)? {
            let mut records = layout.records(&self.block).peekable();
            while records.peek().is_some() {
                let group: Vec<_> = records.by_ref().take(READ_BACK_RECORDS).collect();
                parts.deal(group.iter().copied(), |shard, records| {
                    shard.add(&parts.rules, records)
                })?;
            }
        }
        parts.into_partitions()
    }
}

/// Unknown to whoever wrote the keys, so that they cannot be made to collide.
fn random_seed() -> u64 {
    RandomState::new().hash_one(0)
}

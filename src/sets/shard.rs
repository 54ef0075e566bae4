//! One hash partition: a table that empties itself onto the disk whenever it is full.

use std::sync::atomic::Ordering::Relaxed;

use super::spill::Chain;
use super::table::{Hashed, Layout, Table};
use super::{Error, Progress};
use crate::bloom::{BloomFilter, Shape};

/// A shard that has spilled needs only a write buffer. It is still a table, so that a key that is
/// repeated without end is written once a block.
const SPILLED_TABLE_BYTES: u64 = 128 << 10;

/// What the shards of one partitioning have in common.
#[derive(Clone, Copy)]
pub(super) struct ShardSettings<'a> {
    pub layout: Layout,
    pub seed: u64,
    /// For each shard.
    pub memory: u64,
    /// Set while keys are added that a second side will be compared with.
    pub filter: Option<Shape>,
    pub progress: &'a Progress,
}

pub(super) struct Shard {
    pub table: Table,
    pub chain: Chain,
    /// Has the first side's keys that are in `chain`.
    filter: Option<BloomFilter>,
}

impl Shard {
    pub fn new(rules: &ShardSettings, chain: Chain) -> Self {
        Self { table: Table::new(rules.layout, rules.memory), chain, filter: None }
    }

    pub fn has_spilled(&self) -> bool {
        self.chain.bytes() > 0
    }

    pub fn add(&mut self, rules: &ShardSettings, records: &[Hashed]) -> Result<(), Error> {
        let mut rest = self.table.add(records);
        while let Some(Hashed(_, record)) = rest.first() {
            let is_larger_than_table = self.table.block().is_empty();
            self.spill(rules)?;
            if is_larger_than_table {
                let mut alone = vec![0; rules.layout.bytes(record)];
                rules.layout.write(record, &mut alone);
                write(rules, &alone, &mut self.chain, &mut self.filter)?;
                rest = &rest[1..];
            }
            rest = self.table.add(rest);
        }
        Ok(())
    }

    /// Adds those records of the second side that may match one of the first. If the shard has
    /// spilled, all of the first side must be on disk.
    pub fn add_second(
        &mut self,
        rules: &ShardSettings,
        records: &mut [Hashed],
    ) -> Result<(), Error> {
        let Some(filter) = &self.filter else {
            self.table.add_to_known(records);
            return Ok(());
        };
        records.iter().for_each(|Hashed(hash, _)| filter.prefetch_hash(filter_hash(*hash)));
        let mut kept = 0;
        for index in 0..records.len() {
            records[kept] = records[index];
            kept += usize::from(filter.contains_hash(filter_hash(records[kept].0)));
        }
        self.add(rules, &records[..kept])
    }

    pub fn spill(&mut self, rules: &ShardSettings) -> Result<(), Error> {
        write(rules, self.table.block(), &mut self.chain, &mut self.filter)?;
        if self.table.forgets() {
            self.table.clear();
        } else {
            self.table = Table::forgetful(rules.layout, SPILLED_TABLE_BYTES.min(rules.memory / 2));
        }
        Ok(())
    }
}

fn write(
    rules: &ShardSettings,
    block: &[u8],
    chain: &mut Chain,
    filter: &mut Option<BloomFilter>,
) -> Result<(), Error> {
    if let Some(shape) = rules.filter {
        let filter = filter.get_or_insert_with(|| BloomFilter::preallocated(shape));
        let hashes = rules.layout.records(block).map(|record| record.hashed(rules.seed).0);
        let mut hashes = hashes.map(filter_hash).peekable();
        let mut group = Vec::new();
        while hashes.peek().is_some() {
            group.extend(hashes.by_ref().take(64).inspect(|&hash| filter.prefetch_hash(hash)));
            for hash in group.drain(..) {
                filter.insert_hash(hash);
            }
        }
    }
    rules.progress.bytes_spilled.fetch_add(block.len() as u64, Relaxed);
    chain.append(block)
}

/// The filter chooses a block by the high bits, which the keys of one shard share.
#[inline]
fn filter_hash(hash: u64) -> u64 {
    hash.rotate_left(16)
}

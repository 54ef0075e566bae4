use std::path::Path;

use super::budget::{Budget, MAX_BATCH};
use super::cache::Cache;
use super::entry::Entry;
use super::fingerprint::random;
use super::run::Durability;
use super::snapshot::Counters;
use super::spare_filter::SpareFilter;
use super::store::Store;
use super::table::Tables;
use super::{BloomStats, Error, Fingerprint, ShardStats, Snapshot, VisitedOptions, VisitedStats};
use crate::bloom::memory::{PAGE, scale};
use crate::bloom::{BloomFilter, Shape};
use crate::disk::PinnedPath;

/// A map with more entries is likely to grow, so it has its filter's memory taken.
const SPARE_FILTER_AT: u64 = 64;
/// A smaller filter's memory is taken sooner than a thread starts.
const SLOW_TO_TAKE: u64 = 4 << 20;

/// How many fingerprints ahead of their use the table's cache lines are requested.
const LOOKAHEAD: usize = 16;

/// An exact, insert-only map from fingerprints to 40-bit values, within a fixed amount of memory.
///
/// Work goes in batches: [`lookup`](Self::lookup) does all the I/O, and then
/// [`insert`](Self::insert) adds those that were absent. After an [`Error::Io`] the map is whole
/// and the call can be repeated.
pub struct VisitedMap {
    budget: Budget,
    tables: Tables,
    filter: BloomFilter,
    /// Takes the place of the lazy filter that a map starts with.
    spare: Option<SpareFilter>,
    wants_spare: bool,
    /// The count that the filter is sized for.
    filter_capacity: u64,
    /// The count at which the filter is next rebuilt; zero while a rebuild is unfinished.
    rebuild_at: u64,
    cache: Option<Cache>,
    store: Store,
    len: u64,
    counters: Counters,
    shards: Vec<ShardCount>,
    /// Indexes into the current batch: those not in the tables, and those to ask the disk about.
    missed: Vec<u16>,
    wanted: Vec<u16>,
}

#[derive(Clone, Copy, Default)]
struct ShardCount {
    all: u64,
    spilled: u64,
}

impl VisitedMap {
    /// Opens the map as of `snapshot`, or a new one for `Snapshot::default()`, and deletes the runs
    /// in `dir` that the snapshot does not name. Every named run is read and verified.
    ///
    /// It then holds the first [`Snapshot::spilled`] entries; [`Self::restore`] adds the rest.
    pub fn open(
        dir: &Path,
        options: &VisitedOptions,
        memory: u64,
        snapshot: &Snapshot,
    ) -> Result<Self, Error> {
        Self::open_in(dir.into(), options, memory, snapshot)
    }

    pub(crate) fn open_in(
        dir: PinnedPath,
        options: &VisitedOptions,
        memory: u64,
        snapshot: &Snapshot,
    ) -> Result<Self, Error> {
        let mut map = Self::empty(dir, Durability::Durable, options, memory);
        map.store.load(snapshot)?;
        map.counters = snapshot.counters;
        map.len = snapshot.spilled();
        if map.len > 0 {
            map.rebuild_at = 0;
            map.rebuild_filter()?;
            map.store.start_merge()?;
        }
        Ok(map)
    }

    /// A map for throwaway use. It spills into a directory of its own in `parent_dir`, syncs
    /// nothing, and removes that directory when dropped.
    pub fn scratch(parent_dir: &Path, options: &VisitedOptions, memory: u64) -> Self {
        Self::scratch_in(&parent_dir.into(), options, memory)
    }

    /// A scratch map that starts small and grows up to `memory`.
    pub(crate) fn growing(parent_dir: &PinnedPath, memory: u64) -> Self {
        let sizing = VisitedOptions { expected_urls: 1024, false_positive_rate: 0.01, shards: 1 };
        Self::scratch_in(parent_dir, &sizing, memory)
    }

    fn scratch_in(parent_dir: &PinnedPath, options: &VisitedOptions, memory: u64) -> Self {
        let dir = parent_dir.join(format!("visited-{:016x}", random()));
        Self::empty(dir, Durability::Scratch, options, memory)
    }

    fn empty(
        dir: PinnedPath,
        durability: Durability,
        options: &VisitedOptions,
        memory: u64,
    ) -> Self {
        let budget = Budget::new(options, memory);
        let filter_capacity = options.expected_urls.max(1);
        let shape = budget.filter(filter_capacity);
        Self {
            tables: Tables::new(budget.tables),
            filter: BloomFilter::new(shape),
            filter_capacity,
            // The filter starts lazy, for the sake of small crawls, and moves to huge pages once
            // faulting in small ones has cost about as much.
            rebuild_at: (shape.bytes() / PAGE as u64 / 4 + 1).min(filter_capacity),
            spare: None,
            // For a moment there are two filters, so this one must be small beside the budget.
            wants_spare: (SLOW_TO_TAKE..memory / 8).contains(&shape.bytes()),
            cache: None,
            store: Store::new(dir, durability, budget.buffer_bytes),
            len: 0,
            counters: Counters::default(),
            shards: vec![ShardCount::default(); budget.shards],
            missed: Vec::with_capacity(MAX_BATCH),
            wanted: Vec::with_capacity(MAX_BATCH),
            budget,
        }
    }

    /// Adds any number of entries that are known to be absent, and counts no lookups for them.
    pub fn restore(&mut self, entries: &[(Fingerprint, u64)]) -> Result<(), Error> {
        for batch in entries.chunks(MAX_BATCH) {
            self.maintain()?;
            let fingerprints = batch.iter().map(|&(fingerprint, _)| fingerprint);
            if !self.tables.reserve(fingerprints.clone(), self.growth_limit()) {
                self.spill(self.filter.shape())?;
            }
            for fingerprint in fingerprints {
                self.tables.prefetch(fingerprint);
                self.filter.prefetch_hash(fingerprint.high);
            }
            for &(fingerprint, value) in batch {
                if self.tables.insert(Entry::new(fingerprint, value)).is_none() {
                    self.note_added(fingerprint);
                }
            }
        }
        Ok(())
    }

    /// Replaces `found` with the value of each fingerprint, and makes room to insert the absent.
    ///
    /// # Panics
    /// If the batch is longer than [`MAX_BATCH`].
    pub fn lookup(
        &mut self,
        batch: &[Fingerprint],
        found: &mut Vec<Option<u64>>,
    ) -> Result<(), Error> {
        self.get_batch(batch, found)?;
        let limit = self.growth_limit();
        let absent = self.missed.iter().map(|&index| batch[usize::from(index)]);
        if !self.tables.reserve(absent, limit) {
            self.spill(self.filter.shape())?;
        }
        self.counters.lookups += batch.len() as u64;
        self.counters.duplicates += (batch.len() - self.missed.len()) as u64;
        Ok(())
    }

    /// Adds a fingerprint that the latest [`Self::lookup`] found absent, without I/O. If it was
    /// inserted since then, it keeps its value, which is returned.
    ///
    /// # Panics
    /// If `value` does not fit in 40 bits.
    #[inline]
    pub fn insert(&mut self, fingerprint: Fingerprint, value: u64) -> Option<u64> {
        let existing = self.tables.insert(Entry::new(fingerprint, value));
        if existing.is_some() {
            self.counters.duplicates += 1;
        } else if !self.note_added(fingerprint) {
            self.counters.false_positives += 1;
        }
        existing
    }

    /// [`Self::lookup`] and [`Self::insert`] for one fingerprint. Returns the value that it had.
    pub(crate) fn get_or_insert(
        &mut self,
        fingerprint: Fingerprint,
        value: u64,
    ) -> Result<Option<u64>, Error> {
        let mut found = Vec::new();
        self.lookup(&[fingerprint], &mut found)?;
        Ok(found[0].or_else(|| self.insert(fingerprint, value)))
    }

    /// The value of one fingerprint. No counter changes, and nothing spills.
    pub fn get(&mut self, fingerprint: Fingerprint) -> Result<Option<u64>, Error> {
        let mut found = [self.tables.get(fingerprint)];
        let filter_is_whole = self.rebuild_at > 0;
        if found[0].is_none() && (!filter_is_whole || self.filter.contains_hash(fingerprint.high)) {
            self.missed.clear();
            self.missed.push(0);
            self.find_spilled(&[fingerprint], &mut found, |_, _| true)?;
        }
        Ok(found[0])
    }

    /// [`Self::get`] for at most [`MAX_BATCH`] fingerprints. Neighbours share their reads.
    pub fn get_batch(
        &mut self,
        batch: &[Fingerprint],
        found: &mut Vec<Option<u64>>,
    ) -> Result<(), Error> {
        assert!(batch.len() <= MAX_BATCH, "a batch of {} is over MAX_BATCH", batch.len());
        found.resize(batch.len(), None);
        self.find(batch, found)
    }

    pub fn has_spilled(&self) -> bool {
        !self.store.is_empty()
    }

    /// Starts to fetch the memory that [`Self::needs_read`] looks at.
    pub fn prefetch(&self, fingerprint: Fingerprint) {
        self.tables.prefetch(fingerprint);
        self.filter.prefetch_hash(fingerprint.high);
    }

    /// A hint: whether neither the tables nor the filter can answer for a fingerprint.
    pub fn needs_read(&self, fingerprint: Fingerprint) -> bool {
        self.filter.contains_hash(fingerprint.high) && self.tables.get(fingerprint).is_none()
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Counts lookups of known keys that the caller answered itself.
    pub fn count_repeats(&mut self, n: u64) {
        self.counters.lookups += n;
        self.counters.duplicates += n;
    }

    pub fn stats(&self) -> VisitedStats {
        let (shape, disk_bytes) = (self.filter.shape(), self.store.bytes());
        let spilled = (self.len - self.tables.len()).max(1);
        let shard = |count: &ShardCount| ShardStats {
            count: count.all,
            disk_bytes: (u128::from(disk_bytes) * u128::from(count.spilled) / u128::from(spilled))
                as u64,
        };
        VisitedStats {
            count: self.len,
            lookups: self.counters.lookups,
            duplicates: self.counters.duplicates,
            spills: self.counters.spills,
            memory_bytes: self.budget.fixed_bytes(!self.store.is_empty())
                + shape.bytes()
                + self.tables.bytes(),
            disk_bytes,
            bloom: BloomStats {
                bits: shape.bits(),
                hashes: shape.hashes(),
                fill: self.filter.fill(),
                false_positives: self.counters.false_positives,
                target_rate: self.budget.target_rate,
                estimated_rate: shape.rate(self.len),
                observed_rate: self.counters.false_positives as f64 / self.len.max(1) as f64,
                predicted_rate: Some(self.counters.predicted.extended(shape, self.len).mean_rate()),
            },
            shards: self.shards.iter().map(shard).collect(),
        }
    }

    /// The runs, all complete and synced, and the counters. The files that it names stay until a
    /// later snapshot is [`committed`](Self::committed).
    pub fn snapshot(&mut self) -> Result<Snapshot, Error> {
        self.store.poll()?;
        let predicted = self.counters.predicted.extended(self.filter.shape(), self.len);
        Ok(self.store.snapshot(Counters { predicted, ..self.counters }))
    }

    /// Says that `snapshot` is now the durable one, which frees the files only earlier ones need.
    pub fn committed(&mut self, snapshot: &Snapshot) {
        self.store.committed(snapshot);
    }

    /// Fills `found`, and leaves the indexes of the absent in `missed`.
    fn find(&mut self, batch: &[Fingerprint], found: &mut [Option<u64>]) -> Result<(), Error> {
        self.maintain()?;
        batch.iter().take(LOOKAHEAD).for_each(|&ahead| self.tables.prefetch(ahead));
        self.missed.clear();
        for (index, (&fingerprint, found)) in batch.iter().zip(found.iter_mut()).enumerate() {
            if let Some(&ahead) = batch.get(index + LOOKAHEAD) {
                self.tables.prefetch(ahead);
            }
            *found = self.tables.get(fingerprint);
            if found.is_none() {
                self.filter.prefetch_hash(fingerprint.high);
                self.missed.push(index as u16);
            }
        }
        self.find_spilled(batch, found, BloomFilter::contains_hash)
    }

    /// Answers the `missed` fingerprints that are on disk, and takes them out of `missed`.
    fn find_spilled(
        &mut self,
        batch: &[Fingerprint],
        found: &mut [Option<u64>],
        may_hold: impl Fn(&BloomFilter, u64) -> bool,
    ) -> Result<(), Error> {
        if self.store.is_empty() {
            return Ok(());
        }
        let cache = self.cache.get_or_insert_with(|| Cache::new(self.budget.cache_bytes));
        self.wanted.clear();
        for &index in &self.missed {
            let fingerprint = batch[usize::from(index)];
            if may_hold(&self.filter, fingerprint.high) {
                cache.prefetch(fingerprint);
                self.wanted.push(index);
            }
        }
        self.wanted.retain(|&index| {
            found[usize::from(index)] = cache.get(batch[usize::from(index)]);
            found[usize::from(index)].is_none()
        });
        self.missed.retain(|&index| found[usize::from(index)].is_none());
        if !self.wanted.is_empty() {
            self.store.find(batch, &mut self.wanted, found)?;
            self.missed.retain(|&index| {
                let Some(value) = found[usize::from(index)] else { return true };
                cache.put(Entry::new(batch[usize::from(index)], value));
                false
            });
        }
        Ok(())
    }

    /// Books an entry that the tables just took. False if the filter took it for seen.
    #[inline]
    fn note_added(&mut self, fingerprint: Fingerprint) -> bool {
        self.len += 1;
        self.shards[scale(fingerprint.high, self.budget.shards)].all += 1;
        self.filter.insert_hash(fingerprint.high)
    }

    fn growth_limit(&self) -> u64 {
        self.budget.growth_limit(self.filter.shape())
    }

    fn maintain(&mut self) -> Result<(), Error> {
        if self.len > self.rebuild_at || self.spare.as_ref().is_some_and(SpareFilter::is_ready) {
            self.rebuild_filter()?;
        } else if self.wants_spare && self.len > SPARE_FILTER_AT {
            (self.spare, self.wants_spare) = (SpareFilter::begin(self.filter.shape()), false);
        }
        self.store.poll()
    }

    /// Sizes the filter for the count, then refills it and recounts the shards from all entries.
    fn rebuild_filter(&mut self) -> Result<(), Error> {
        // A map that was just opened may hold more keys than this filter ever met.
        self.wants_spare = false;
        let met = self.len.min(self.filter_capacity + MAX_BATCH as u64);
        self.counters.predicted = self.counters.predicted.extended(self.filter.shape(), met);
        let mut capacity = self.filter_capacity;
        while capacity < self.len {
            capacity *= 2;
        }
        let shape = self.budget.filter(capacity);
        let up_to_date = self.rebuild_at == self.filter_capacity && shape == self.filter.shape();
        if !up_to_date {
            if shape.bytes() > self.filter.shape().bytes()
                && self.tables.largest_bytes() > self.budget.growth_limit(shape)
            {
                self.spill(shape)?;
            }
            self.rebuild_at = 0;
            // The old filter goes before the new one takes its memory.
            self.filter = BloomFilter::new(shape);
            let spare = self.spare.take().and_then(|spare| spare.take(shape));
            self.filter = spare.unwrap_or_else(|| BloomFilter::preallocated(shape));
            self.shards.fill(ShardCount::default());
            let mut add = |fingerprint: Fingerprint, spilled: u64| {
                self.filter.insert_hash(fingerprint.high);
                let shard = &mut self.shards[scale(fingerprint.high, self.budget.shards)];
                shard.all += 1;
                shard.spilled += spilled;
            };
            self.store.scan(|fingerprint| add(fingerprint, 1))?;
            self.tables.entries().for_each(|entry| add(entry.fingerprint(), 0));
        }
        (self.filter_capacity, self.rebuild_at) = (capacity, capacity);
        Ok(())
    }

    /// Moves every table to disk, and sizes the empty tables to stand beside a filter of `shape`.
    fn spill(&mut self, shape: Shape) -> Result<(), Error> {
        if self.tables.len() > 0 {
            self.store.spill(&self.tables)?;
            self.counters.spills += 1;
            self.shards.iter_mut().for_each(|shard| shard.spilled = shard.all);
        }
        self.tables.reset(self.budget.full_table(shape));
        self.store.start_merge()
    }
}

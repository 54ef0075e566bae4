//! The entries that are still in memory.

use super::Fingerprint;
use super::entry::{ENTRY_BYTES, Entry};
use crate::bloom::memory::{PAGE, Zeroed, prefetch, scale};

/// Slots past the last home, for the entries that are pushed beyond it.
const TAIL: usize = 128;
const LOAD_PERCENT: usize = 85;

/// The entries that a table of `bytes` may hold.
pub fn capacity(bytes: u64) -> usize {
    (bytes as usize / ENTRY_BYTES).saturating_sub(TAIL) * LOAD_PERCENT / 100
}

/// The size that a table grows to for `entries`, if `limit` allows one. Large tables take small
/// steps, which keeps them nearly full.
pub fn size_for(entries: usize, limit: u64) -> Option<u64> {
    let mut bytes = PAGE as u64;
    while capacity(bytes) < entries {
        if bytes >= limit {
            return None;
        }
        let step = if bytes < 1 << 19 { bytes } else { bytes / 4 };
        bytes = (bytes + step).next_multiple_of(PAGE as u64).min(limit);
    }
    Some(bytes)
}

/// A linear-probing table that keeps its entries sorted: a search stops at the first larger
/// fingerprint, and growing or spilling is one sequential pass. The last slot is always empty.
struct Table {
    slots: Zeroed<Entry>,
    homes: usize,
    len: usize,
    capacity: usize,
    /// The number of tables. Multiplying by it stretches this table's range over all 64 bits.
    stretch: u64,
}

impl Table {
    fn new(bytes: u64, stretch: u64) -> Self {
        let slots = bytes as usize / ENTRY_BYTES;
        let (homes, capacity) = (slots - TAIL, capacity(bytes));
        Self { slots: Zeroed::dense(slots), homes, len: 0, capacity, stretch }
    }

    #[inline]
    fn home(&self, fingerprint: Fingerprint) -> usize {
        scale(fingerprint.high.wrapping_mul(self.stretch), self.homes)
    }

    /// The slot where `fingerprint` is or belongs.
    #[inline]
    fn position(&self, fingerprint: Fingerprint) -> usize {
        let (slots, rank) = (&*self.slots, fingerprint.rank());
        let mut at = self.home(fingerprint);
        while slots[at].rank() < rank {
            at += 1;
        }
        at
    }

    #[inline]
    fn insert(&mut self, entry: Entry) -> Option<u64> {
        let at = self.position(entry.fingerprint());
        let slots = &mut *self.slots;
        if let Some(value) = slots[at].value_for(entry.fingerprint()) {
            return Some(value);
        }
        let mut free = at;
        while !slots[free].is_empty() {
            free += 1;
        }
        slots.copy_within(at..free, at + 1);
        slots[at] = entry;
        self.len += 1;
        if free + 1 == slots.len() {
            self.lengthen_tail();
        }
        None
    }

    /// Uniform fingerprints all but never fill the tail, but a caller may make up its own.
    #[cold]
    fn lengthen_tail(&mut self) {
        let mut slots = Zeroed::dense(2 * self.slots.len() - self.homes);
        slots[..self.slots.len()].copy_from_slice(&self.slots);
        self.slots = slots;
    }

    fn grow(&mut self, bytes: u64) {
        let mut grown = Self { len: self.len, ..Self::new(bytes, self.stretch) };
        let mut next = 0;
        for entry in self.slots.iter() {
            // An empty slot has home 0 and is copied onto a free one, which saves a branch.
            let at = grown.home(entry.fingerprint()).max(next);
            grown.slots[at] = *entry;
            next = at + usize::from(!entry.is_empty());
            if next == grown.slots.len() {
                grown.lengthen_tail();
            }
        }
        *self = grown;
    }
}

/// One table for each equal range of fingerprints, so that growth copies a small part at a time.
pub struct Tables {
    tables: Vec<Table>,
    /// Entries that each table is about to receive; all zero between calls.
    incoming: Vec<usize>,
}

impl Tables {
    pub fn new(count: usize) -> Self {
        let tables = (0..count).map(|_| Table::new(PAGE as u64, count as u64)).collect();
        Self { tables, incoming: vec![0; count] }
    }

    pub fn len(&self) -> u64 {
        self.tables.iter().map(|table| table.len as u64).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.tables.iter().map(|table| table.slots.bytes()).sum()
    }

    pub fn largest_bytes(&self) -> u64 {
        self.tables.iter().map(|table| table.slots.bytes()).max().unwrap_or(0)
    }

    /// Every entry, in ascending order.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.tables.iter().flat_map(|table| table.slots.iter()).filter(|entry| !entry.is_empty())
    }

    #[inline]
    pub fn prefetch(&self, fingerprint: Fingerprint) {
        let table = &self.tables[self.index(fingerprint)];
        let near = &table.slots[table.home(fingerprint)..][..5];
        prefetch(&near[0]);
        prefetch(&near[4]);
    }

    #[inline]
    pub fn get(&self, fingerprint: Fingerprint) -> Option<u64> {
        let table = &self.tables[self.index(fingerprint)];
        table.slots[table.position(fingerprint)].value_for(fingerprint)
    }

    /// Adds the entry, or returns the value that its fingerprint already has.
    #[inline]
    pub fn insert(&mut self, entry: Entry) -> Option<u64> {
        let index = self.index(entry.fingerprint());
        self.tables[index].insert(entry)
    }

    /// Grows tables, each to at most `limit` bytes, to take `incoming`. False if that is too little.
    pub fn reserve(
        &mut self,
        incoming: impl Iterator<Item = Fingerprint> + Clone,
        limit: u64,
    ) -> bool {
        for fingerprint in incoming.clone() {
            let index = self.index(fingerprint);
            self.incoming[index] += 1;
        }
        let mut fits = true;
        for fingerprint in incoming {
            let index = self.index(fingerprint);
            let table = &mut self.tables[index];
            let entries = table.len + std::mem::take(&mut self.incoming[index]);
            if fits && entries > table.capacity {
                match size_for(entries, limit) {
                    Some(bytes) => table.grow(bytes),
                    None => fits = false,
                }
            }
        }
        fits
    }

    /// Empties every table and gives it `bytes`, without holding old and new at once.
    pub fn reset(&mut self, bytes: u64) {
        let count = self.tables.len();
        if self.tables.iter().all(|table| table.slots.bytes() == bytes) {
            for table in &mut self.tables {
                bytemuck::fill_zeroes(&mut table.slots);
                table.len = 0;
            }
        } else {
            self.tables.clear();
            self.tables.resize_with(count, || Table::new(bytes, count as u64));
        }
    }

    #[inline]
    fn index(&self, fingerprint: Fingerprint) -> usize {
        scale(fingerprint.high, self.tables.len())
    }
}

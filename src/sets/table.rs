//! A hash table of whole keys, whose records are also the format of partitions on disk.
//!
//! A record is the key's length (4 bytes), its [`Tally`] (8), its first position if order is kept
//! (8), and the key.

use twox_hash::XxHash3_64;

use super::select::Side;
use crate::bloom::memory::{Zeroed, prefetch, scale};

/// Keys whose cache misses overlap.
const GROUP: usize = 32;
const TALLY: std::ops::Range<usize> = 4..12;
const POSITION: std::ops::Range<usize> = 12..20;
/// A table this large is worth huge pages.
const HUGE_BYTES: usize = 16 << 20;

/// How often the first side has a key, and in the top bit whether the second has it.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally(u64);

impl Tally {
    const IN_SECOND: u64 = 1 << 63;

    pub fn one(side: Side) -> Self {
        Self(if side == Side::First { 1 } else { Self::IN_SECOND })
    }

    pub fn count(self) -> u64 {
        self.0 & !Self::IN_SECOND
    }

    pub fn in_second(self) -> bool {
        self.0 & Self::IN_SECOND != 0
    }

    fn plus(self, other: Self) -> Self {
        Self((self.0 + other.count()) | other.0 & Self::IN_SECOND)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Record<'a> {
    pub key: &'a [u8],
    pub tally: Tally,
    /// Where the first side first has the key.
    pub position: u64,
}

/// A record and its key's hash. Partitions use the high bits, and tables the low 32.
#[derive(Clone, Copy, Default)]
pub(super) struct Hashed<'a>(pub u64, pub Record<'a>);

impl<'a> Record<'a> {
    #[inline]
    pub fn hashed(self, seed: u64) -> Hashed<'a> {
        Hashed(XxHash3_64::oneshot_with_seed(seed, self.key), self)
    }
}

/// Whether records hold a position.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub keep_order: bool,
}

impl Layout {
    #[inline]
    fn head_bytes(self) -> usize {
        if self.keep_order { POSITION.end } else { TALLY.end }
    }

    pub fn bytes(self, record: &Record) -> usize {
        self.head_bytes() + record.key.len()
    }

    /// The record at the start of `bytes`.
    #[inline]
    fn read(self, bytes: &[u8]) -> Record<'_> {
        let (head, rest) = bytes.split_at(self.head_bytes());
        let len: u32 = bytemuck::pod_read_unaligned(&head[..TALLY.start]);
        Record {
            key: &rest[..len as usize],
            tally: Tally(bytemuck::pod_read_unaligned(&head[TALLY])),
            position: head.get(POSITION).map_or(0, bytemuck::pod_read_unaligned),
        }
    }

    #[inline]
    fn write_head(self, record: &Record, bytes: &mut [u8]) {
        bytes[..TALLY.start].copy_from_slice(&(record.key.len() as u32).to_ne_bytes());
        bytes[TALLY].copy_from_slice(&record.tally.0.to_ne_bytes());
        if self.keep_order {
            bytes[POSITION].copy_from_slice(&record.position.to_ne_bytes());
        }
    }

    #[inline]
    pub fn write(self, record: &Record, bytes: &mut [u8]) {
        self.write_head(record, bytes);
        bytes[self.head_bytes()..self.bytes(record)].copy_from_slice(record.key);
    }

    pub fn records(self, mut block: &[u8]) -> impl Iterator<Item = Record<'_>> {
        std::iter::from_fn(move || {
            let record = (!block.is_empty()).then(|| self.read(block))?;
            block = &block[self.bytes(&record)..];
            Some(record)
        })
    }
}

/// Takes memory as keys come, up to a limit.
pub(super) struct Table {
    layout: Layout,
    arena: Zeroed<u8>,
    used: usize,
    /// The most of the arena that has ever been used, and so is resident.
    touched: usize,
    /// Zero, or 32 bits of the hash above the record's offset plus one. At most half are taken.
    slots: Zeroed<u64>,
    len: usize,
    /// Whether a new key takes its slot from any other, so that a key may get several records.
    forgets: bool,
}

impl Table {
    pub fn new(layout: Layout, memory: u64) -> Self {
        let memory = memory.clamp(256, 2 << 30) as usize;
        let slots = Zeroed::lazy(1 << (memory / 64).min(256).ilog2());
        Self {
            layout,
            arena: Zeroed::lazy(memory),
            used: 0,
            touched: 0,
            slots,
            len: 0,
            forgets: false,
        }
    }

    /// For a table that is likely to be filled.
    pub fn large(layout: Layout, memory: u64) -> Self {
        let table = Self::new(layout, memory);
        if table.arena.len() >= HUGE_BYTES {
            table.arena.prefer_huge_pages();
        }
        table
    }

    /// A write buffer, which sums only the keys that come often. Its few slots stay in the cache.
    pub fn forgetful(layout: Layout, memory: u64) -> Self {
        Self { forgets: true, ..Self::new(layout, memory) }
    }

    pub fn forgets(&self) -> bool {
        self.forgets
    }

    /// The records, as [`Layout::records`] reads them.
    pub fn block(&self) -> &[u8] {
        &self.arena[..self.used]
    }

    pub fn clear(&mut self) {
        self.slots.fill(0);
        (self.used, self.len) = (0, 0);
    }

    /// Adds each record to its key's tally. Returns those from the first that finds no room.
    pub fn add<'a, 'k>(&mut self, records: &'a [Hashed<'k>]) -> &'a [Hashed<'k>] {
        for (group_index, group) in records.chunks(GROUP).enumerate() {
            if self.forgets {
                self.prefetch_tail(group);
            } else {
                self.prefetch(group);
            }
            for (index, &Hashed(hash, ref record)) in group.iter().enumerate() {
                if !self.update(hash, record) && !self.insert(hash, record) {
                    return &records[group_index * GROUP + index..];
                }
            }
        }
        &[]
    }

    /// Like [`Self::add`], but passes over keys that the table does not have.
    pub fn add_to_known(&mut self, records: &[Hashed]) {
        for group in records.chunks(GROUP) {
            self.prefetch(group);
            for Hashed(hash, record) in group {
                self.update(*hash, record);
            }
        }
    }

    #[inline]
    fn prefetch(&self, group: &[Hashed]) {
        let (slots, arena) = (&*self.slots, &*self.arena);
        let home = |hash: u64| &slots[scale(hash << 32, slots.len())];
        group.iter().for_each(|Hashed(hash, _)| prefetch(home(*hash)));
        for Hashed(hash, record) in group {
            let slot = *home(*hash);
            let offset = if (slot >> 32) as u32 == *hash as u32 { slot as u32 } else { 0 };
            for at in [offset as usize, offset as usize + self.layout.bytes(record)] {
                prefetch(&arena[at.min(arena.len() - 1)]);
            }
        }
    }

    /// Starts loading what adding `records` to a forgetful table will touch.
    #[inline]
    fn prefetch_tail(&self, records: &[Hashed]) {
        let (slots, tail) = (&*self.slots, &self.arena[self.used..]);
        let mut bytes = 0;
        for Hashed(hash, record) in records {
            prefetch(&slots[scale(hash << 32, slots.len())]);
            bytes += self.layout.bytes(record);
        }
        tail.iter().take(bytes.min(4096)).step_by(64).for_each(prefetch);
    }

    /// False if the key is new.
    #[inline]
    fn update(&mut self, hash: u64, new: &Record) -> bool {
        let slots = &*self.slots;
        let mut index = scale(hash << 32, slots.len());
        while slots[index] != 0 {
            if (slots[index] >> 32) as u32 == hash as u32 {
                let bytes = &mut self.arena[slots[index] as u32 as usize - 1..];
                let old = self.layout.read(bytes);
                if old.key == new.key {
                    let position = old.position.min(new.position);
                    let sum = Record { key: new.key, tally: old.tally.plus(new.tally), position };
                    self.layout.write_head(&sum, bytes);
                    return true;
                }
            }
            if self.forgets {
                break;
            }
            index = (index + 1) & (slots.len() - 1);
        }
        false
    }

    /// False if there is no room.
    #[inline]
    fn insert(&mut self, hash: u64, record: &Record) -> bool {
        let end = self.used + self.layout.bytes(record);
        let grows = !self.forgets && self.len * 2 >= self.slots.len();
        let slot_bytes = size_of_val(&*self.slots) * if grows { 3 } else { 1 };
        if end.max(self.touched) + slot_bytes > self.arena.len() {
            return false;
        }
        if grows {
            self.grow();
        }
        let slot = hash << 32 | (self.used as u64 + 1);
        if self.forgets {
            let home = scale(hash << 32, self.slots.len());
            self.slots[home] = slot;
        } else {
            place(&mut self.slots, slot);
        }
        self.layout.write(record, &mut self.arena[self.used..]);
        (self.used, self.touched, self.len) = (end, end.max(self.touched), self.len + 1);
        true
    }

    #[cold]
    fn grow(&mut self) {
        let mut slots = Zeroed::dense(self.slots.len() * 2);
        self.slots.iter().filter(|&&slot| slot != 0).for_each(|&slot| place(&mut slots, slot));
        self.slots = slots;
    }
}

#[inline]
fn place(slots: &mut [u64], slot: u64) {
    let mut index = scale(slot >> 32 << 32, slots.len());
    while slots[index] != 0 {
        index = (index + 1) & (slots.len() - 1);
    }
    slots[index] = slot;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_with_one_hash_stay_apart() {
        let layout = Layout { keep_order: false };
        let record = |key| Hashed(7, Record { key, tally: Tally::one(Side::First), position: 0 });
        let mut table = Table::new(layout, 4096);
        assert!(table.add(&[&b"a"[..], b"ab", b"b", b"a"].map(record)).is_empty());
        let counts = layout.records(table.block()).map(|record| (record.key, record.tally.count()));
        assert_eq!(counts.collect::<Vec<_>>(), [(&b"a"[..], 2), (b"ab", 1), (b"b", 1)]);
    }
}

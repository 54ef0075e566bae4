//! Records that are sorted in memory.

use crate::bloom::memory::{Zeroed, prefetch};

/// Each record in a block follows its length, in this many bytes.
pub(super) const LENGTH_BYTES: usize = size_of::<u32>();
/// How many records ahead of their use are fetched into the cache.
const AHEAD: usize = 12;
/// The bytes of a record that one round of sorting compares.
const DIGIT_BYTES: usize = 7;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Entry {
    digit: u64,
    start: u32,
    len: u32,
}

impl Entry {
    #[inline]
    fn record(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..][..self.len as usize]
    }
}

/// One allocation, which records fill from the front and their entries from the back.
pub(super) struct Run {
    cells: Zeroed<Entry>,
    used_bytes: usize,
    first_entry: usize,
}

impl Run {
    pub fn new(bytes: u64) -> Self {
        let cells = Zeroed::lazy((bytes.min(1 << 30) as usize / size_of::<Entry>()).max(2));
        Self { used_bytes: 0, first_entry: cells.len(), cells }
    }

    /// False if there is no room.
    #[inline]
    pub fn push(&mut self, record: &[u8]) -> bool {
        let (start, end) = (self.used_bytes, self.used_bytes + record.len());
        if end.div_ceil(size_of::<Entry>()) >= self.first_entry {
            return false;
        }
        bytemuck::cast_slice_mut(&mut self.cells)[start..end].copy_from_slice(record);
        self.used_bytes = end;
        self.first_entry -= 1;
        self.cells[self.first_entry] =
            Entry { digit: 0, start: start as u32, len: record.len() as u32 };
        true
    }

    /// Sorts by a few bytes kept beside each entry, then each group that ties by the next few.
    /// URLs share long prefixes, and comparing them whole would miss the cache every time.
    pub fn sort(&mut self) {
        let (bytes, entries) = self.cells.split_at_mut(self.first_entry);
        sort_from(0, entries, bytemuck::cast_slice(bytes));
    }

    /// Moves the first records into `block` until it has `size` bytes. False if none was left,
    /// and then the run can be filled again.
    pub fn pop(&mut self, block: &mut Vec<u8>, size: usize) -> bool {
        block.clear();
        let cells = &*self.cells;
        let bytes: &[u8] = bytemuck::cast_slice(cells);
        while block.len() < size && self.first_entry < cells.len() {
            if let Some(later) = cells.get(self.first_entry + AHEAD) {
                prefetch(&bytes[later.start as usize]);
                prefetch(&bytes[(later.start + later.len) as usize]);
            }
            append_record(block, cells[self.first_entry].record(bytes));
            self.first_entry += 1;
        }
        if block.is_empty() {
            self.used_bytes = 0;
        }
        !block.is_empty()
    }
}

#[inline]
pub(super) fn append_record(block: &mut Vec<u8>, record: &[u8]) {
    block.extend_from_slice(&(record.len() as u32).to_le_bytes());
    block.extend_from_slice(record);
}

/// Sorts records whose first `depth` bytes are equal.
fn sort_from(depth: usize, entries: &mut [Entry], bytes: &[u8]) {
    const DEEPEST: usize = 256;
    if entries.len() <= 8 || depth > DEEPEST || bytes.is_empty() {
        return entries.sort_unstable_by_key(|entry| &entry.record(bytes)[depth..]);
    }
    for index in 0..entries.len() {
        if let Some(later) = entries.get(index + AHEAD) {
            prefetch(&bytes[(later.start as usize + depth).min(bytes.len() - 1)]);
        }
        entries[index].digit = digit(&entries[index].record(bytes)[depth..]);
    }
    entries.sort_unstable_by_key(|entry| entry.digit);
    for tied in entries.chunk_by_mut(|one, other| one.digit == other.digit) {
        if tied.len() > 1 && usize::from(tied[0].digit as u8) > DIGIT_BYTES {
            sort_from(depth + DIGIT_BYTES, tied, bytes);
        }
    }
}

/// The first bytes of `rest`, then its length up to 8, so that a prefix sorts first.
#[inline]
fn digit(rest: &[u8]) -> u64 {
    let mut bytes = [0; 8];
    match rest.first_chunk() {
        Some(first) => bytes = *first,
        None => bytes[..rest.len()].copy_from_slice(rest),
    }
    u64::from_be_bytes(bytes) & !0xff | rest.len().min(8) as u64
}

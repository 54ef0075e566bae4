use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::{BLOCK_BYTES, Block, RunInfo, home, homes};
use crate::disk::{Open, PinnedPath};
use crate::visited::entry::{ENTRY_BYTES, Entry};
use crate::visited::{Error, Fingerprint};

/// Blocks this close are fetched in one read: copying the gap is cheaper than another call.
const SWEEP_GAP: u64 = 12;

/// An open run. No block is used before its checksum is verified.
pub struct Run {
    pub info: RunInfo,
    homes: u64,
    file: File,
    path: PinnedPath,
}

impl Run {
    pub fn open(dir: &PinnedPath, info: RunInfo) -> Result<Self, Error> {
        let path = info.path(dir);
        let file = path.open(Open::Read).map_err(Error::reading(&path))?;
        let homes = homes(info.entries);
        if file.metadata().map_err(Error::io(&path))?.len() != info.bytes() || homes > info.blocks {
            return Err(Error::Damaged { path: path.shown().into() });
        }
        Ok(Self { info, homes, file, path })
    }

    /// Answers the fingerprints of `batch` that `wanted` indexes in ascending order, and leaves in
    /// `wanted` those that this run does not hold.
    pub fn find(
        &self,
        batch: &[Fingerprint],
        wanted: &mut Vec<u16>,
        found: &mut [Option<u64>],
        buffer: &mut [Block],
    ) -> Result<(), Error> {
        let home_of = |index: &u16| home(batch[usize::from(*index)], self.homes);
        let mut loaded = 0..0;
        for (at, index) in wanted.iter().enumerate() {
            let fingerprint = batch[usize::from(*index)];
            for number in home_of(index)..self.info.blocks {
                if !loaded.contains(&number) {
                    loaded = sweep(number, wanted[at + 1..].iter().map(home_of), buffer.len());
                    self.read(number, &mut buffer[..(loaded.end - number) as usize])?;
                }
                let block = &buffer[(number - loaded.start) as usize];
                self.verify(block, number)?;
                let slot = block.entries.partition_point(|entry| entry.rank() < fingerprint.rank());
                if let Some(entry) = block.entries.get(slot) {
                    found[usize::from(*index)] = entry.value_for(fingerprint);
                    break;
                }
            }
        }
        wanted.retain(|&index| found[usize::from(index)].is_none());
        Ok(())
    }

    /// Asks the system to start reading the blocks of `fingerprints`, so that the disk works on
    /// them all at once.
    pub fn read_ahead(&self, fingerprints: impl Iterator<Item = Fingerprint>) {
        for offset in fingerprints.map(|each| home(each, self.homes) * BLOCK_BYTES as u64) {
            crate::disk::will_read(&self.file, offset, BLOCK_BYTES as u64);
        }
    }

    fn read(&self, first: u64, blocks: &mut [Block]) -> Result<(), Error> {
        self.file
            .read_exact_at(bytemuck::cast_slice_mut(blocks), first * BLOCK_BYTES as u64)
            .map_err(Error::reading(&self.path))
    }

    fn verify(&self, block: &Block, number: u64) -> Result<(), Error> {
        if block.checksum == block.expected_checksum(self.info.id, number) {
            Ok(())
        } else {
            Err(self.damaged())
        }
    }

    fn damaged(&self) -> Error {
        Error::Damaged { path: self.path.shown().into() }
    }
}

/// The blocks to read for `first`: at most `limit`, reaching over the `upcoming` ones that are near.
fn sweep(first: u64, upcoming: impl Iterator<Item = u64>, limit: usize) -> Range<u64> {
    let mut last = first;
    for next in upcoming {
        if next > last + SWEEP_GAP || next >= first + limit as u64 {
            break;
        }
        last = last.max(next);
    }
    first..last + 1
}

/// Reads a whole run in order.
pub struct Cursor<'a> {
    run: &'a Run,
    /// Blocks as they are read; then their entries, moved together at the front.
    buffer: &'a mut [Block],
    /// The bytes of `buffer` that hold the entries still to come, the head first.
    unread: Range<usize>,
    next_block: u64,
    entries: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(run: &'a Run, buffer: &'a mut [Block]) -> Result<Self, Error> {
        let mut cursor = Self { run, buffer, unread: 0..0, next_block: 0, entries: 0 };
        cursor.refill()?;
        Ok(cursor)
    }

    /// The current entry, or an empty one at the end.
    #[inline]
    pub fn head(&self) -> &Entry {
        let bytes: &[u8] = bytemuck::cast_slice(self.buffer);
        bytemuck::from_bytes(&bytes[self.unread.start..][..ENTRY_BYTES])
    }

    #[inline]
    pub fn advance(&mut self) -> Result<(), Error> {
        self.unread.start += ENTRY_BYTES;
        if self.unread.is_empty() { self.refill() } else { Ok(()) }
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<(), Error> {
        self.unread = 0..0;
        while self.unread.is_empty() {
            let count = self.buffer.len().min((self.run.info.blocks - self.next_block) as usize);
            if count == 0 {
                self.buffer[0].entries[0] = Entry::EMPTY;
                let whole = self.entries == self.run.info.entries;
                return if whole { Ok(()) } else { Err(self.run.damaged()) };
            }
            self.run.read(self.next_block, &mut self.buffer[..count])?;
            for index in 0..count {
                self.run.verify(&self.buffer[index], self.next_block)?;
                self.next_block += 1;
                let entries = self.buffer[index].entries.partition_point(|entry| !entry.is_empty());
                let (start, length) = (index * BLOCK_BYTES, entries * ENTRY_BYTES);
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(self.buffer);
                bytes.copy_within(start..start + length, self.unread.end);
                self.unread.end += length;
                self.entries += entries as u64;
            }
        }
        Ok(())
    }
}

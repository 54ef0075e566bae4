//! Numbers in no order, which are partitioned by range until each part fits in memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::bitmap::Bitmap;
use super::select::{Select, Side};
use super::spill::{Chain, spill_file};
use super::{Error, Options, Progress};
use crate::bloom::memory::Zeroed;
use crate::spill::TempFile;

const SIDES: [Side; 2] = [Side::First, Side::Second];
const MAX_PARTS: u64 = 256;
/// The most that is written at a time.
pub(super) const BLOCK_BYTES: u64 = 64 << 10;

pub(super) struct NumberPartition<'a> {
    progress: &'a Progress,
    /// For each side, the numbers on disk and those that are not yet.
    sides: [(Chain, Vec<u64>); 2],
    buffer_len: usize,
    least: u64,
    greatest: u64,
}

impl<'a> NumberPartition<'a> {
    /// Each side keeps `buffer_bytes` in memory.
    pub fn new(progress: &'a Progress, file: &Arc<TempFile>, buffer_bytes: u64) -> Self {
        let sides = SIDES.map(|_| (Chain::new(file), Vec::new()));
        let buffer_len = (buffer_bytes as usize / 8).max(16);
        Self { progress, sides, buffer_len, least: u64::MAX, greatest: 0 }
    }

    pub fn bytes(&self) -> u64 {
        SIDES.map(|side| self.side_bytes(side)).iter().sum()
    }

    fn side_bytes(&self, side: Side) -> u64 {
        let (chain, buffer) = &self.sides[side as usize];
        chain.bytes() + size_of_val(&buffer[..]) as u64
    }

    /// The numbers that have not gone to the disk.
    pub fn buffered(&self, side: Side) -> &[u64] {
        &self.sides[side as usize].1
    }

    #[inline]
    pub fn push(&mut self, side: Side, number: u64) -> Result<(), Error> {
        let buffer = &mut self.sides[side as usize].1;
        if buffer.is_empty() {
            buffer.reserve_exact(self.buffer_len);
        } else if buffer.len() == self.buffer_len {
            self.spill(side)?;
        }
        self.sides[side as usize].1.push(number);
        (self.least, self.greatest) = (self.least.min(number), self.greatest.max(number));
        Ok(())
    }

    #[cold]
    fn spill(&mut self, side: Side) -> Result<(), Error> {
        let (chain, buffer) = &mut self.sides[side as usize];
        self.progress.bytes_spilled.fetch_add(size_of_val(&buffer[..]) as u64, Relaxed);
        chain.append_plain(bytemuck::cast_slice(buffer))?;
        buffer.clear();
        Ok(())
    }

    /// Calls `take` with blocks of numbers, the first side's first.
    fn read(self, mut take: impl FnMut(Side, &[u64]) -> Result<(), Error>) -> Result<(), Error> {
        let (mut block, mut numbers) = (Vec::new(), Vec::new());
        for (side, (mut chain, buffer)) in SIDES.into_iter().zip(self.sides) {
            while chain.pop(&mut block)? {
                numbers.clear();
                numbers.extend(block.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
                take(side, &numbers)?;
                self.progress.bytes_read_back.fetch_add(block.len() as u64, Relaxed);
            }
            take(side, &buffer)?;
        }
        Ok(())
    }

    /// Calls `take` with the selected numbers, in ascending order.
    pub fn for_each(
        self,
        options: &Options,
        memory: u64,
        select: Select,
        take: &mut impl FnMut(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.side_bytes(Side::First) == 0 {
            return Ok(());
        }
        let span = self.greatest - self.least;
        let bitmap_bytes = Bitmap::bytes(select, span);
        if bitmap_bytes.min(self.bytes()) > memory.max(256) {
            let mut parts = self.split(options, memory)?.into_iter();
            parts.try_for_each(|part| part.for_each(options, memory, select, take))
        } else if bitmap_bytes < self.bytes() {
            let mut bitmap = Bitmap::new(select, self.least, span);
            self.read(|side, numbers| {
                bitmap.mark(side, numbers, |_| unreachable!("it spans all"))
            })?;
            bitmap.for_each(take)
        } else {
            self.for_each_sorted(select, take)
        }
    }

    fn for_each_sorted(
        self,
        select: Select,
        take: &mut impl FnMut(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let first_len = self.side_bytes(Side::First) as usize / 8;
        let (mut all, mut filled) = (Zeroed::<u64>::lazy(self.bytes() as usize / 8), 0);
        self.read(|_, numbers| {
            all[filled..][..numbers.len()].copy_from_slice(numbers);
            filled += numbers.len();
            Ok(())
        })?;
        let (first, second) = all.split_at_mut(first_len);
        first.sort_unstable();
        second.sort_unstable();
        let mut second = second.iter().peekable();
        for same in first.chunk_by(u64::eq) {
            while second.next_if(|&&other| other < same[0]).is_some() {}
            if select.keeps(same.len() as u64, second.peek() == Some(&&same[0])) {
                take(same[0])?;
            }
        }
        Ok(())
    }

    /// Parts of equal ranges, in ascending order and wholly on disk.
    fn split(self, options: &Options, memory: u64) -> Result<Vec<Self>, Error> {
        self.progress.splits.fetch_add(1, Relaxed);
        let bits = (memory / (32 << 10)).clamp(4, MAX_PARTS).ilog2();
        let shift = ((self.greatest - self.least).ilog2() + 1).saturating_sub(bits);
        let (least, file) = (self.least, spill_file(&options.temp_dir));
        let part = |_| Self::new(self.progress, &file, BLOCK_BYTES.min(memory >> (bits + 2)));
        let mut parts: Vec<_> = (0..1 << bits).map(part).collect();
        self.read(|side, numbers| {
            let part_of = |number: u64| ((number - least) >> shift) as usize;
            numbers.iter().try_for_each(|&number| parts[part_of(number)].push(side, number))
        })?;
        for part in &mut parts {
            for side in SIDES {
                part.spill(side)?;
                part.sides[side as usize].1 = Vec::new();
            }
        }
        Ok(parts)
    }
}

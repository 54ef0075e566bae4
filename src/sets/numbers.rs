//! Sets of integers and IPv4 addresses.
//!
//! The first numbers are only listed, so a small input stays small. If more come, the list shows
//! where they lie, and a bitmap is laid over that range. Numbers outside it go to the disk.

use super::bitmap::Bitmap;
use super::number_partition::{BLOCK_BYTES, NumberPartition};
use super::select::{Select, Side};
use super::spill::spill_file;
use super::{Error, Options, Progress};
use crate::bloom::memory::scale;

const MAX_LIST_BYTES: u64 = 32 << 20;
const MAX_BITMAP_NUMBERS: u64 = 1 << 32;
/// Where `u32`, `i32` and IPv4 addresses start, as keys.
const USUAL_STARTS: [u64; 3] = [1 << 63, (1 << 63) - (1 << 31), 0];
const RECENT_SLOTS: usize = 1024;

pub(super) struct Numbers<'a> {
    options: &'a Options,
    progress: &'a Progress,
    select: Select,
    memory: u64,
    stage: Stage<'a>,
}

#[expect(clippy::large_enum_variant, reason = "there is one")]
enum Stage<'a> {
    Listing(NumberPartition<'a>),
    Marking(Bitmap, Outliers<'a>),
}

impl<'a> Numbers<'a> {
    pub fn new(options: &'a Options, progress: &'a Progress, select: Select, memory: u64) -> Self {
        let list =
            NumberPartition::new(progress, &spill_file(&options.temp_dir), list_bytes(memory));
        Self { options, progress, select, memory, stage: Stage::Listing(list) }
    }

    pub fn add(&mut self, side: Side, mut numbers: &[u64]) -> Result<(), Error> {
        if let Stage::Listing(list) = &mut self.stage {
            let room = (list_bytes(self.memory) - list.bytes()) as usize / 8;
            let listed;
            (listed, numbers) = numbers.split_at(room.min(numbers.len()));
            listed.iter().try_for_each(|&number| list.push(side, number))?;
            if !numbers.is_empty() {
                self.start_marking()?;
            }
        }
        match &mut self.stage {
            Stage::Listing(_) => Ok(()),
            Stage::Marking(bitmap, outliers) => {
                bitmap.mark(side, numbers, |number| outliers.push(side, number))
            }
        }
    }

    fn start_marking(&mut self) -> Result<(), Error> {
        let Stage::Listing(list) = &self.stage else { return Ok(()) };
        let bits = self.memory.saturating_sub(list_bytes(self.memory)).saturating_mul(8);
        let span = (bits / Bitmap::bits_a_number(self.select)).clamp(1, MAX_BITMAP_NUMBERS) - 1;
        let (first, span) = busiest_range(list.buffered(Side::First), span).unwrap_or((0, 0));
        let file = spill_file(&self.options.temp_dir);
        let number_partition =
            || NumberPartition::new(self.progress, &file, BLOCK_BYTES.min(self.memory / 64));
        let recent = vec![None; RECENT_SLOTS];
        let outliers =
            Outliers { first, below: number_partition(), above: number_partition(), recent };
        let marking = Stage::Marking(Bitmap::new(self.select, first, span), outliers);
        if let Stage::Listing(list) = std::mem::replace(&mut self.stage, marking) {
            self.add(Side::First, list.buffered(Side::First))?;
            self.add(Side::Second, list.buffered(Side::Second))?;
        }
        Ok(())
    }

    /// Calls `take` with the selected numbers, in ascending order.
    pub fn for_each(self, take: &mut impl FnMut(u64) -> Result<(), Error>) -> Result<(), Error> {
        let Self { options, select, memory, .. } = self;
        match self.stage {
            Stage::Listing(list) => list.for_each(options, memory, select, take),
            Stage::Marking(bitmap, Outliers { below, above, .. }) => {
                below.for_each(options, memory.saturating_sub(bitmap.memory()), select, take)?;
                bitmap.for_each(take)?;
                above.for_each(options, memory, select, take)
            }
        }
    }
}

fn list_bytes(memory: u64) -> u64 {
    (memory / 16).clamp(128, MAX_LIST_BYTES)
}

/// The first number and the span of a range that holds much of `listed`, if there is one.
fn busiest_range(listed: &[u64], span: u64) -> Option<(u64, u64)> {
    let mut sample: Vec<_> = listed.iter().copied().step_by(listed.len() / 4096 + 1).collect();
    sample.sort_unstable();
    let around_median = sample.get(sample.len() / 2)?.saturating_sub(span / 2);
    let covered = |first: u64| {
        sample.partition_point(|&number| number <= first.saturating_add(span))
            - sample.partition_point(|&number| number < first)
    };
    // Among equals the last wins.
    let starts = [sample[0], around_median].into_iter().chain(USUAL_STARTS.into_iter().rev());
    let first = starts.max_by_key(|&first| covered(first))?;
    (covered(first) * 8 >= sample.len()).then_some((first, span.min(u64::MAX - first)))
}

/// The numbers that the bitmap does not cover.
struct Outliers<'a> {
    /// The bitmap's first number.
    first: u64,
    below: NumberPartition<'a>,
    above: NumberPartition<'a>,
    /// Recent numbers, and whether each came twice. A third time changes no answer, so a number
    /// that is repeated without end does not fill the disk.
    recent: Vec<Option<(u64, Side, bool)>>,
}

impl Outliers<'_> {
    #[inline]
    fn push(&mut self, side: Side, number: u64) -> Result<(), Error> {
        let slot =
            &mut self.recent[scale(number.wrapping_mul(0x9e37_79b9_7f4a_7c15), RECENT_SLOTS)];
        if *slot == Some((number, side, true)) {
            return Ok(());
        }
        *slot = Some((number, side, *slot == Some((number, side, false))));
        if number < self.first { &mut self.below } else { &mut self.above }.push(side, number)
    }
}

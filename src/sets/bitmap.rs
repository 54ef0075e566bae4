//! One or two bits for each number in a range.

use super::Error;
use super::select::{Select, Side};
use crate::bloom::memory::{Zeroed, prefetch};

/// How many numbers ahead of their use words are fetched into the cache.
const AHEAD: usize = 32;
/// The low bit of every pair.
const SEEN: u64 = 0x5555_5555_5555_5555;

/// The low bit says that the first side has a number. The high bit, where the selection needs one,
/// says that it came again: on the first side, or for an intersection on the second.
pub(super) struct Bitmap {
    select: Select,
    words: Zeroed<u64>,
    first: u64,
    /// The last number less the first.
    span: u64,
}

impl Bitmap {
    pub fn bits_a_number(select: Select) -> u64 {
        if matches!(select, Select::All | Select::NotInSecond) { 1 } else { 2 }
    }

    /// The size of a bitmap of `span + 1` numbers.
    pub fn bytes(select: Select, span: u64) -> u64 {
        (span / (64 / Self::bits_a_number(select)) + 1) * 8
    }

    /// Takes memory only where numbers fall.
    pub fn new(select: Select, first: u64, span: u64) -> Self {
        let words = Zeroed::lazy(Self::bytes(select, span) as usize / 8);
        words.prefer_huge_pages();
        Self { select, words, first, span }
    }

    pub fn memory(&self) -> u64 {
        self.words.bytes()
    }

    /// Marks the numbers that are in the range, and hands the others to `outside`.
    #[inline]
    pub fn mark(
        &mut self,
        side: Side,
        numbers: &[u64],
        mut outside: impl FnMut(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (words, width) = (&mut *self.words, Self::bits_a_number(self.select));
        for (at, &number) in numbers.iter().enumerate() {
            let later = numbers.get(at + AHEAD).unwrap_or(&number).wrapping_sub(self.first);
            if let Some(word) = words.get((later.wrapping_mul(width) / 64) as usize) {
                prefetch(word);
            }
            if number < self.first || number - self.first > self.span {
                outside(number)?;
                continue;
            }
            let index = (number - self.first) * width;
            let (word, seen) = (&mut words[(index / 64) as usize], 1 << (index % 64));
            match (side, self.select) {
                (Side::First, Select::Repeated | Select::Single) => {
                    *word |= seen | (*word & seen) << 1;
                }
                (Side::First, _) => *word |= seen,
                (Side::Second, Select::InSecond) => *word |= seen << 1,
                (Side::Second, _) => *word &= !seen,
            }
        }
        Ok(())
    }

    /// Calls `take` with the selected numbers, in ascending order.
    pub fn for_each(self, take: &mut impl FnMut(u64) -> Result<(), Error>) -> Result<(), Error> {
        let shift = Self::bits_a_number(self.select) - 1;
        for (index, &word) in (0_u64..).zip(self.words.iter()) {
            let mut selected = match self.select {
                Select::All | Select::NotInSecond => word,
                Select::Repeated | Select::InSecond => word & word >> 1 & SEEN,
                Select::Single => word & !(word >> 1) & SEEN,
            };
            while selected != 0 {
                take(self.first + ((index * 64 + u64::from(selected.trailing_zeros())) >> shift))?;
                selected &= selected - 1;
            }
        }
        Ok(())
    }
}

//! Passes over text and tags that do not matter, 64 bytes at a time.
//!
//! Outside comments and raw text, a `>` leaves the tokenizer between tags unless it stands in a
//! quoted value. It can stand in one only if the last such quote before it follows `=` or white
//! space. So nothing needs tokenizing until a `>` of that kind, or a start tag that matters.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

const BLOCK: usize = 64;
/// How many bytes after `<` tell whether a tag may matter.
const PREFIX: usize = 3;

/// A set of start tags, known by the low five bits of their first three bytes. It may hold more
/// tags than it was given, never fewer.
pub struct Stops([u32; 1024]);

impl Stops {
    pub const EVERY_START_TAG: Self = Self([u32::MAX; 1024]);

    /// Comments, and the tags whose names have these beginnings of two bytes or more.
    pub const fn new(names: &[&[u8]]) -> Self {
        let mut table = [0; 1024];
        table[Self::row(b'!', b'-')] = u32::MAX;
        let mut index = 0;
        while index < names.len() {
            let name = names[index];
            table[Self::row(name[0], name[1])] |=
                if name.len() < PREFIX { u32::MAX } else { 1 << (name[2] & 31) };
            index += 1;
        }
        Self(table)
    }

    const fn row(first: u8, second: u8) -> usize {
        (first as usize & 31) << 5 | second as usize & 31
    }

    /// One if the tag that opens at `at` may matter, else zero. `at` may be `BLOCK`, for no tag.
    #[inline(always)]
    fn test(&self, block: &[u8; BLOCK + PREFIX + 1], at: usize) -> u64 {
        u64::from(self.0[Self::row(block[at + 1], block[at + 2])] >> (block[at + 3] & 31) & 1)
    }
}

/// The stretch that must be tokenized next.
pub struct Stretch {
    /// A position between tags.
    pub start: usize,
    /// Skipping may begin again between tags past this position.
    pub end: usize,
}

/// Skips from `start`, a position between tags.
#[inline(always)]
pub fn skip(simd: impl Simd, bytes: &[u8], mut start: usize, stops: &Stops) -> Stretch {
    let mut at = start;
    let (mut double, mut single) = (OpenQuote::default(), OpenQuote::default());
    let mut last_lead = 0;
    while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + PREFIX + 1 }>() {
        let here = u8x64::from_slice(simd, &block[..BLOCK]);
        let next = u8x64::from_slice(simd, &block[1..=BLOCK]);
        let closes = here.simd_eq(b'>').to_bitmask();
        let leads = (here.simd_eq(b'=') | here.simd_le(b' ')).to_bitmask();
        let after_lead = leads << 1 | last_lead;
        last_lead = leads >> 63;
        let mut events = double.doubtful(here.simd_eq(b'"').to_bitmask(), after_lead, closes)
            | single.doubtful(here.simd_eq(b'\'').to_bitmask(), after_lead, closes);

        // Testing a fixed number of tags costs less than a mispredicted loop over them.
        let mut opens = (here.simd_eq(b'<') & !next.simd_eq(b'/')).to_bitmask();
        loop {
            for _ in 0..3 {
                let others = opens & opens.wrapping_sub(1);
                let matters = stops.test(block, opens.trailing_zeros() as usize);
                events |= (opens ^ others) & matters.wrapping_neg();
                opens = others;
            }
            if opens == 0 {
                break;
            }
        }

        let passed = closes & !events & events.wrapping_sub(1);
        if passed != 0 {
            start = at + BLOCK - passed.leading_zeros() as usize;
        }
        if events != 0 {
            return Stretch { start, end: at + events.trailing_zeros() as usize };
        }
        at += BLOCK;
    }
    Stretch { start, end: bytes.len() }
}

/// Whether a value in one kind of quote may be open where a block begins.
#[derive(Default)]
struct OpenQuote(u64);

impl OpenQuote {
    /// The `closes` that may stand in a value. Adding a bit just past each opening quote carries
    /// it along to the next quote or `>`.
    #[inline(always)]
    fn doubtful(&mut self, quotes: u64, after_lead: u64, closes: u64) -> u64 {
        let opening = quotes & after_lead;
        let (reached, still_open) = (!(quotes | closes)).overflowing_add(opening << 1 | self.0);
        self.0 = u64::from(still_open) | opening >> 63;
        reached & closes
    }
}

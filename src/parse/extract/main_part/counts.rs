//! What is counted in a part of a page. Nothing here depends on the language.

use std::ops::{AddAssign, Index, IndexMut};

#[derive(Clone, Copy)]
pub enum Count {
    /// Without white space. A Chinese, Japanese or Korean character counts as two.
    Chars,
    Commas,
    Stops,
    Digits,
    Capitals,
    /// Characters in links, in links within the page, in headings, in bold and in code.
    Linked,
    LinkedWithin,
    Heading,
    Bold,
    Code,
    /// Characters in long lines with few links.
    Prose,
    Lines,
    Links,
    Images,
    Controls,
    Elements,
}

#[derive(Clone, Copy, Default)]
pub struct Counts([u32; 16]);

const FIELD_BITS: usize = 12;
const OF_BYTES: [Count; 5] =
    [Count::Chars, Count::Commas, Count::Stops, Count::Digits, Count::Capitals];

/// For each byte, what it adds to the counts of `OF_BYTES`, each in its own bits.
static ADDED: [u64; 256] = {
    const fn one(count: Count) -> u64 {
        1 << (FIELD_BITS * count as usize)
    }
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        table[byte] = match byte as u8 {
            0..=b' ' | 0x80..=0xbf => 0,
            b',' | b';' => one(Count::Chars) + one(Count::Commas),
            // 0xe3 begins East Asian full stops, and kana; 0xef their commas.
            0xef => one(Count::Chars) + one(Count::Commas),
            b'.' | b'?' | b'!' => one(Count::Chars) + one(Count::Stops),
            b'0'..=b'9' => one(Count::Chars) + one(Count::Digits),
            b'A'..=b'Z' => one(Count::Chars) + one(Count::Capitals),
            0xe3..=0xed => 2 * one(Count::Chars),
            _ => one(Count::Chars),
        };
        byte += 1;
    }
    table
};

impl Counts {
    /// Returns the number of characters.
    #[inline]
    pub fn add_text(&mut self, text: &str) -> u32 {
        let before = self[Count::Chars];
        for piece in text.as_bytes().chunks(1 << (FIELD_BITS - 2)) {
            let sums: u64 = piece.iter().map(|&byte| ADDED[usize::from(byte)]).sum();
            for count in OF_BYTES {
                self[count] += (sums >> (FIELD_BITS * count as usize)) as u32 % (1 << FIELD_BITS);
            }
        }
        if !text.is_ascii() {
            self[Count::Stops] += text.matches(['。', '।', '؟']).count() as u32;
        }
        self[Count::Chars] - before
    }
}

impl Index<Count> for Counts {
    type Output = u32;

    fn index(&self, count: Count) -> &u32 {
        &self.0[count as usize]
    }
}

impl IndexMut<Count> for Counts {
    fn index_mut(&mut self, count: Count) -> &mut u32 {
        &mut self.0[count as usize]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum += more);
    }
}

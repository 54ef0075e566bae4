use twox_hash::XxHash3_64;

use super::Shape;
use super::memory::{Zeroed, prefetch, scale};
use super::shape::BLOCK_BITS;

type Block = [u64; BLOCK_BITS as usize / 64];

/// Keys whose cache lines are requested together.
const GROUP: usize = 64;

/// A set that may take a new key for a known one, and never the reverse.
///
/// Methods ending in `_hash` take a uniform 64-bit hash of your own in place of the key. The others
/// hash with unseeded XXH3, so use your own seeded hash for keys that an opponent may choose.
pub struct BloomFilter {
    blocks: Zeroed<Block>,
    shape: Shape,
    ones: u64,
}

impl BloomFilter {
    /// An empty filter that takes memory from the system only as keys touch it.
    pub fn new(shape: Shape) -> Self {
        Self { blocks: Zeroed::lazy(shape.blocks as usize), shape, ones: 0 }
    }

    /// An empty filter that takes its memory now, in huge pages where the system has them.
    /// It is the faster one if it will be filled.
    pub fn preallocated(shape: Shape) -> Self {
        Self { blocks: Zeroed::dense(shape.blocks as usize), shape, ones: 0 }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The share of bits that are set.
    pub fn fill(&self) -> f64 {
        self.ones as f64 / self.shape.bits() as f64
    }

    /// Adds a key. True means that it is certainly new.
    pub fn insert(&mut self, key: impl AsRef<[u8]>) -> bool {
        self.insert_hash(XxHash3_64::oneshot(key.as_ref()))
    }

    /// False means that the key was certainly never added.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        self.contains_hash(XxHash3_64::oneshot(key.as_ref()))
    }

    /// Replaces `new` with what [`Self::insert`] answers for each key in turn, overlapping the
    /// cache misses.
    pub fn insert_batch(&mut self, keys: &[impl AsRef<[u8]>], new: &mut Vec<bool>) {
        new.clear();
        for group in keys.chunks(GROUP) {
            let hashes = self.prefetch_group(group);
            new.extend(hashes[..group.len()].iter().map(|&hash| self.insert_hash(hash)));
        }
    }

    /// Replaces `found` with what [`Self::contains`] answers for each key, overlapping the cache
    /// misses.
    pub fn contains_batch(&self, keys: &[impl AsRef<[u8]>], found: &mut Vec<bool>) {
        found.clear();
        for group in keys.chunks(GROUP) {
            let hashes = self.prefetch_group(group);
            found.extend(hashes[..group.len()].iter().map(|&hash| self.contains_hash(hash)));
        }
    }

    #[inline]
    pub fn insert_hash(&mut self, hash: u64) -> bool {
        let index = self.block_of(hash);
        let block = &mut self.blocks[index];
        let mut added = 0;
        for (word, bit) in probes(hash, self.shape) {
            added += !block[word] >> bit & 1;
            block[word] |= 1 << bit;
        }
        self.ones += added;
        added > 0
    }

    #[inline]
    pub fn contains_hash(&self, hash: u64) -> bool {
        let block = &self.blocks[self.block_of(hash)];
        probes(hash, self.shape).fold(1, |all, (word, bit)| all & block[word] >> bit) == 1
    }

    /// Starts loading the memory for `hash`. Call it some dozens of keys ahead of their use.
    #[inline]
    pub fn prefetch_hash(&self, hash: u64) {
        prefetch(&self.blocks[self.block_of(hash)]);
    }

    fn prefetch_group(&self, group: &[impl AsRef<[u8]>]) -> [u64; GROUP] {
        let mut hashes = [0; GROUP];
        for (hash, key) in hashes.iter_mut().zip(group) {
            *hash = XxHash3_64::oneshot(key.as_ref());
            self.prefetch_hash(*hash);
        }
        hashes
    }

    /// Ascending hashes fall in ascending blocks, so sorted input fills a filter sequentially.
    #[inline]
    fn block_of(&self, hash: u64) -> usize {
        scale(hash, self.shape.blocks as usize)
    }
}

/// The word and bit of each probe: the top nine bits of a multiplicative sequence. The hash is
/// remixed first, because the keys of one block share their high bits.
#[inline]
fn probes(hash: u64, shape: Shape) -> impl Iterator<Item = (usize, u32)> {
    let mut state = hash ^ hash >> 32;
    (0..shape.hashes()).map(move |_| {
        state = state.wrapping_mul(0xd134_2543_de82_ef95);
        ((state >> 61) as usize, (state >> 55) as u32 & 63)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_answer_as_single_calls_do_and_no_key_is_forgotten() {
        let keys: Vec<_> = (0..3000).map(|n| format!("/page/{}", n * n % 2003)).collect();
        let shape = Shape::for_rate(500, 0.1);
        let (mut single, mut batched) = (BloomFilter::new(shape), BloomFilter::preallocated(shape));
        let mut answers = Vec::new();
        batched.insert_batch(&keys, &mut answers);
        assert_eq!(answers, keys.iter().map(|key| single.insert(key)).collect::<Vec<_>>());
        batched.contains_batch(&keys, &mut answers);
        assert_eq!(answers, [true; 3000]);
        let ones: u32 = batched.blocks.as_flattened().iter().map(|word| word.count_ones()).sum();
        assert_eq!(batched.fill(), f64::from(ones) / shape.bits() as f64);
    }
}

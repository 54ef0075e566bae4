//! How large a filter must be, and how many probes it should make.

pub(super) const BLOCK_BITS: u64 = 512;
const BLOCK_BYTES: u64 = BLOCK_BITS / 8;
const MAX_HASHES: usize = 16;
/// Below this, rounding swamps the alternating sum in [`Model::rate`].
const NOISE: f64 = 1e-11;

/// The size of a filter and the number of bits that a key sets in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub(super) blocks: u64,
    hashes: u32,
}

impl Shape {
    /// The lowest false-positive rate that a filter is sized for.
    pub const MIN_RATE: f64 = 1e-9;

    /// The smallest filter whose false-positive rate is at most `rate` once it holds `keys`.
    /// A rate below [`Self::MIN_RATE`] is raised to it.
    pub fn for_rate(keys: u64, rate: f64) -> Self {
        let rate = rate.max(Self::MIN_RATE);
        let (hashes, load) = (1..=MAX_HASHES as u32)
            .map(|hashes| (hashes, Model::new(hashes).highest_load(rate)))
            .fold((1, 0.0), |best, next| if next.1 > best.1 { next } else { best });
        let blocks = (keys as f64 / load).ceil() as u64;
        Self { blocks: blocks.clamp(1, u64::MAX / BLOCK_BITS), hashes }
    }

    /// The filter of at most `bytes` (and at least 64) that errs least once it holds `keys`.
    pub fn for_bytes(keys: u64, bytes: u64) -> Self {
        let blocks = (bytes / BLOCK_BYTES).clamp(1, u64::MAX / BLOCK_BITS);
        let mut best = Self { blocks, hashes: 1 };
        while best.hashes < MAX_HASHES as u32 {
            let next = Self { blocks, hashes: best.hashes + 1 };
            if next.rate(keys) + NOISE >= best.rate(keys) {
                break;
            }
            best = next;
        }
        best
    }

    pub fn bits(self) -> u64 {
        self.blocks * BLOCK_BITS
    }

    pub fn bytes(self) -> u64 {
        self.blocks * BLOCK_BYTES
    }

    /// The number of probes for each key.
    pub fn hashes(self) -> u32 {
        self.hashes
    }

    /// The chance that a filter holding `keys` takes a new key for one of them.
    pub fn rate(self, keys: u64) -> f64 {
        Model::new(self.hashes).rate(keys as f64 / self.blocks as f64)
    }
}

/// The exact false-positive rate of a blocked filter, for one number of probes.
///
/// One key misses `i` given bits of its block with chance `q = (1 - i/512)^k`. Summed over Poisson
/// block loads of mean `load`, all keys miss them with chance `exp(-load * (1 - q))`. Inclusion
/// and exclusion over the distinct bits that a new key probes gives the chance that none is clear.
struct Model {
    /// For each `i`: the signed mean number of ways to pick `i` probed bits, and `1 - q`.
    terms: Vec<(f64, f64)>,
}

impl Model {
    fn new(hashes: u32) -> Self {
        let bits = BLOCK_BITS as f64;
        let mut subsets = [0.0; MAX_HASHES + 1];
        subsets[0] = 1.0;
        for _ in 0..hashes {
            // A probe adds a subset for each one of `i - 1` bits that it completes for the first
            // time: it falls outside those bits, and not on a bit that was probed before.
            for i in (1..=MAX_HASHES).rev() {
                subsets[i] +=
                    (subsets[i - 1] * (bits - (i - 1) as f64) - subsets[i] * i as f64) / bits;
            }
        }
        let term = |i: usize| {
            let sign = if i.is_multiple_of(2) { 1.0 } else { -1.0 };
            (sign * subsets[i], -(f64::from(hashes) * (-(i as f64) / bits).ln_1p()).exp_m1())
        };
        Self { terms: (1..=hashes as usize).map(term).collect() }
    }

    fn rate(&self, load: f64) -> f64 {
        let rate: f64 = self.terms.iter().map(|(ways, hit)| ways * (-load * hit).exp_m1()).sum();
        if rate < NOISE { 0.0 } else { rate.min(1.0) }
    }

    /// The most keys a block that keep the rate at or below `rate`.
    fn highest_load(&self, rate: f64) -> f64 {
        let (mut low, mut high) = (1e-7_f64, 4096.0);
        for _ in 0..24 {
            let middle = (low * high).sqrt();
            if self.rate(middle) <= rate { low = middle } else { high = middle }
        }
        low
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bloom::BloomFilter;

    /// Fills a filter, then probes it until it has erred about 2,500 times (a 2% deviation).
    fn measured_rate(shape: Shape, keys: u64, target: f64) -> f64 {
        let mut filter = BloomFilter::new(shape);
        for key in 0..keys {
            filter.insert(key.to_le_bytes());
        }
        let trials = (2500.0 / target) as u64;
        // Multiples of an odd constant are evenly spread, and cheaper than hashing.
        let hashes = (0..trials).map(|n| n.wrapping_mul(0x2545_f491_4f6c_dd1d));
        hashes.filter(|&hash| filter.contains_hash(hash)).count() as f64 / trials as f64
    }

    #[test]
    fn measured_rate_meets_the_target_with_no_bits_to_spare() {
        let keys = 1_000_000;
        for target in [0.1, 0.01, 0.001, 0.0001, 0.00001] {
            let shape = Shape::for_rate(keys, target);
            let ratio = measured_rate(shape, keys, target) / target;
            assert!((0.9..=1.1).contains(&ratio), "{ratio} times the target {target}");
            let smaller = Shape::for_bytes(keys, shape.bytes() * 92 / 100);
            let ratio = measured_rate(smaller, keys, target * 4.0) / target;
            assert!(ratio > 1.1, "8% fewer bits would do for {target}: {ratio}");
        }
    }

    #[test]
    fn one_probe_follows_the_textbook() {
        let shape = Shape { blocks: 1000, hashes: 1 };
        assert!((shape.rate(512_000) - (1.0 - (-1.0_f64).exp())).abs() < 1e-9);
        assert_eq!(shape.rate(0), 0.0);
    }

    #[test]
    fn extreme_requests_give_usable_shapes() {
        assert_eq!(Shape::for_rate(0, 0.01).bits(), 512);
        assert_eq!(Shape::for_rate(1000, 0.0), Shape::for_rate(1000, Shape::MIN_RATE));
        assert_eq!(Shape::for_rate(1000, 1.0).bits(), 512);
        assert_eq!(Shape::for_bytes(u64::MAX, 0), Shape { blocks: 1, hashes: 1 });
        assert!(Shape::for_rate(10_000_000_000, 0.001).bits() > 1 << 37);
    }
}

use std::hash::{BuildHasher, RandomState};

use twox_hash::XxHash3_128;

/// A [`Fingerprint`] as it is stored.
pub type FingerprintBytes = [u8; 12];

/// 96 bits that stand for a key. They are never all zero, which marks an empty slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(C, packed(4))]
pub struct Fingerprint {
    pub(super) high: u64,
    pub(super) low: u32,
}

impl Fingerprint {
    /// The top 96 bits of the seeded XXH3-128 of `bytes`.
    #[inline]
    pub fn of(seed: u64, bytes: &[u8]) -> Self {
        Self::nonzero(XxHash3_128::oneshot_with_seed(seed, bytes) >> 32)
    }

    /// The 96 bits, little-endian.
    #[inline]
    pub fn to_bytes(self) -> [u8; 12] {
        let mut bytes = [0; 12];
        bytes[..4].copy_from_slice(&self.low.to_le_bytes());
        bytes[4..].copy_from_slice(&self.high.to_le_bytes());
        bytes
    }

    /// The inverse of [`Self::to_bytes`].
    #[inline]
    pub fn from_bytes(bytes: [u8; 12]) -> Self {
        let mut wide = [0; 16];
        wide[..12].copy_from_slice(&bytes);
        Self::nonzero(u128::from_le_bytes(wide))
    }

    /// A number in the order of fingerprints, in which an empty slot's zero comes last.
    #[inline]
    pub(super) fn rank(self) -> u128 {
        (u128::from(self.high) << 64 | u128::from(self.low)).wrapping_sub(1)
    }

    #[inline]
    fn nonzero(bits: u128) -> Self {
        let bits = if bits == 0 { u128::MAX } else { bits };
        Self { high: (bits >> 32) as u64, low: bits as u32 }
    }
}

/// A number that differs with every call and every process.
pub(super) fn random() -> u64 {
    RandomState::new().hash_one(0)
}

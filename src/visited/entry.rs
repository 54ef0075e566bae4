use bytemuck::{Pod, Zeroable};

use super::Fingerprint;

pub const ENTRY_BYTES: usize = size_of::<Entry>();

/// A fingerprint and its 40-bit value, laid out alike in memory and on disk. Zeros are no entry.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    low: [u8; 4],
    high: [u8; 8],
    value: [u8; 5],
}

impl Entry {
    pub const EMPTY: Self = Self { low: [0; 4], high: [0; 8], value: [0; 5] };

    #[inline]
    pub fn new(fingerprint: Fingerprint, value: u64) -> Self {
        assert!(value >> 40 == 0, "the value {value} does not fit in 40 bits");
        let [value @ .., _, _, _] = value.to_le_bytes();
        Self { low: fingerprint.low.to_le_bytes(), high: fingerprint.high.to_le_bytes(), value }
    }

    #[inline]
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint { high: u64::from_le_bytes(self.high), low: u32::from_le_bytes(self.low) }
    }

    /// See [`Fingerprint::rank`].
    #[inline]
    pub fn rank(&self) -> u128 {
        self.fingerprint().rank()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rank() == u128::MAX
    }

    /// The value, if this is the entry of `fingerprint`.
    #[inline]
    pub fn value_for(&self, fingerprint: Fingerprint) -> Option<u64> {
        let [a, b, c, d, e] = self.value;
        (self.fingerprint() == fingerprint).then_some(u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]))
    }
}

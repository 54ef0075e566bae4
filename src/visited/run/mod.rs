//! A run: an immutable file of entries in ascending order, in checksummed blocks.
//!
//! A fingerprint's value gives its home block, so a run needs no index. An entry whose home is
//! full stands in the next block that has room. `docs/visited-set.md` has the byte layout.

mod reader;
mod writer;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

pub use reader::{Cursor, Run};
pub use writer::{Durability, RunWriter};

use super::Fingerprint;
use super::entry::{ENTRY_BYTES, Entry};
use crate::bloom::memory::scale;
use crate::disk::PinnedPath;

pub const EXTENSION: &str = "run";
pub const BLOCK_BYTES: usize = 1024;
const SLOTS: usize = 59;
/// Entries for each home block. The slack keeps all but a few percent of them at home.
const MEAN_LOAD: u64 = 53;

/// All that is needed to read a run. The file itself has no header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInfo {
    /// Random. It names the file and seeds its checksums.
    pub id: u64,
    pub entries: u64,
    pub blocks: u64,
}

impl RunInfo {
    pub fn path(&self, dir: &PinnedPath) -> PinnedPath {
        dir.join(format!("{:016x}.{EXTENSION}", self.id))
    }

    pub fn bytes(&self) -> u64 {
        self.blocks.saturating_mul(BLOCK_BYTES as u64)
    }
}

/// The number of home blocks in a run of `entries`.
pub fn homes(entries: u64) -> u64 {
    entries.div_ceil(MEAN_LOAD)
}

#[inline]
fn home(fingerprint: Fingerprint, homes: u64) -> u64 {
    scale(fingerprint.high, homes as usize) as u64
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    /// Ascending, then empty.
    entries: [Entry; SLOTS],
    padding: [u8; BLOCK_BYTES - SLOTS * ENTRY_BYTES - 8],
    checksum: [u8; 8],
}

impl Block {
    /// As many zeroed blocks as fit in `bytes`.
    pub fn buffer(bytes: usize) -> Vec<Self> {
        vec![Self::zeroed(); bytes / BLOCK_BYTES]
    }

    /// Covers the block's place too, so that a sound block in the wrong place or file is caught.
    fn expected_checksum(&self, run: u64, number: u64) -> [u8; 8] {
        let body = &bytemuck::bytes_of(self)[..BLOCK_BYTES - 8];
        (XxHash3_64::oneshot(body) ^ run.wrapping_add(number)).to_le_bytes()
    }
}

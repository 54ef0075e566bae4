use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use super::{Keys, default_temp_dir};

/// Code, stacks and a decompressor.
const FIXED_BYTES: u64 = 16 << 20;
/// A thread's blocks of input and output, with room for a very long line.
const THREAD_BYTES: u64 = 8 << 20;
/// Each thread needs this much of the limit.
const LIMIT_FOR_A_THREAD: u64 = 32 << 20;

/// How to read keys, and what an operation may use.
#[derive(Clone, Debug)]
pub struct Options {
    pub keys: Keys,
    /// Look only at this whitespace-separated field of each line, counted from 1.
    pub field: Option<NonZeroUsize>,
    /// Print keys in the order of their first appearance.
    pub keep_order: bool,
    /// Count lines that hold no valid key and go on.
    pub skip_invalid: bool,
    /// Bytes for tables, bitmaps and sorting, over all threads.
    pub memory: u64,
    pub threads: NonZeroUsize,
    pub temp_dir: PathBuf,
    /// Appends a line, word or URL to the output. By default, as it is.
    pub show: fn(&mut Vec<u8>, &[u8]),
}

impl Options {
    /// Options that keep the whole process within `memory_limit`, which is at least 64 MiB.
    pub fn new(memory_limit: u64) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = (memory_limit / LIMIT_FOR_A_THREAD).clamp(1, cores as u64);
        Self {
            keys: Keys::Line,
            field: None,
            keep_order: false,
            skip_invalid: false,
            memory: memory_limit.saturating_sub(FIXED_BYTES + threads * THREAD_BYTES),
            threads: NonZeroUsize::new(threads as usize).unwrap_or(NonZeroUsize::MIN),
            temp_dir: default_temp_dir(),
            show: Vec::extend_from_slice,
        }
    }

    pub(super) fn thread_memory(&self) -> u64 {
        (self.memory / self.threads.get() as u64).max(1024)
    }

    /// A thread must hold a key several times over: in a table, a run and the blocks of a merge.
    pub(super) fn longest_key(&self) -> usize {
        (self.thread_memory() / 16) as usize
    }
}

/// What an operation has done so far. Another thread may read it at any time.
#[derive(Debug, Default)]
pub struct Progress {
    pub lines_read: AtomicU64,
    /// Lines that [`Options::skip_invalid`] passed over.
    pub lines_skipped: AtomicU64,
    /// Bytes moved to partitions on disk, before compression.
    pub bytes_spilled: AtomicU64,
    /// How many of those have been read back.
    pub bytes_read_back: AtomicU64,
    /// Partitions that did not fit in memory and were split again.
    pub splits: AtomicU64,
    pub lines_written: AtomicU64,
}

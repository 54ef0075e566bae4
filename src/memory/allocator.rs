//! Makes glibc give freed memory back to the system, without changing any of its settings.
//!
//! glibc keeps what a thread has freed in that thread's arena, where no other thread can use it.
//! Work that fits its share on each thread in turn can so take that share once for every thread.

use std::time::{Duration, Instant};

use super::resident;

/// The least time between two routine looks at resident memory.
const INTERVAL: Duration = Duration::from_millis(2);
/// Bytes a nanosecond. The next look can wait until growth this fast would have used up the room.
const FASTEST_GROWTH: u64 = 8;

/// Decides when one thread gives its freed memory back. Taking memory again costs page faults, so
/// nothing is given back while the process is far from its limit.
#[derive(Clone, Copy, Debug)]
pub struct Trimmer {
    limit: u64,
    /// What the process held before the work began, which in a host program may be any amount.
    baseline: u64,
    /// The least that was resident since this thread last gave memory back.
    lowest: u64,
    next_look: Instant,
}

impl Trimmer {
    /// For work that starts now and may take `limit` bytes. Each thread needs a copy of its own.
    pub fn new(limit: u64) -> Self {
        let baseline = resident().unwrap_or(0);
        Self { limit, baseline, lowest: baseline, next_look: Instant::now() }
    }

    /// Call this often. Memory that stays high because it is in use causes no further trimming.
    pub fn poll(&mut self) {
        let now = Instant::now();
        if now < self.next_look {
            return;
        }
        self.next_look = now + INTERVAL;
        let Some(resident) = resident() else { return };
        self.lowest = self.lowest.min(resident);
        let mark = (self.baseline + self.limit / 2).max(self.lowest + self.limit / 16);
        match mark.checked_sub(resident) {
            Some(room) => self.next_look += Duration::from_nanos(room / FASTEST_GROWTH),
            None => self.trim(),
        }
    }

    /// Call this before and after work that takes a large part of the limit at once.
    pub fn make_room(&mut self) {
        if resident().is_some_and(|resident| resident > self.baseline + self.limit / 3) {
            self.trim();
        }
    }

    /// Gives freed memory back now.
    pub fn trim(&mut self) {
        release_free_memory();
        self.lowest = resident().unwrap_or(0);
    }
}

/// Releases the free chunks of every arena, and the top of the calling thread's.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn release_free_memory() {
    /// The top of an arena is at most one heap, of 64 MiB.
    const BLOCKS: usize = 64;
    const BLOCK: usize = 1 << 20;
    /// Too large for the thread's cache of small chunks, where it would stay in use.
    const STUB: usize = 2048;

    // SAFETY: this is glibc's signature. The function takes no pointer, locks each arena, and
    // changes only memory that is free.
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }

    // `malloc_trim` skips the top of a thread's arena. Allocating the top without touching it, and
    // then shrinking each block to a stub, turns it into free chunks.
    let mut blocks: [Vec<u8>; BLOCKS] = std::array::from_fn(|_| Vec::new());
    blocks.iter_mut().for_each(|block| _ = block.try_reserve_exact(BLOCK));
    std::hint::black_box(&mut blocks).iter_mut().for_each(|block| block.shrink_to(STUB));
    malloc_trim(0);
    std::hint::black_box(blocks);
}

/// Other allocators unmap large blocks when they are freed.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn release_free_memory() {}

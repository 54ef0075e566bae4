use std::thread::{self, JoinHandle};

use crate::bloom::{BloomFilter, Shape};

/// An empty filter whose memory another thread is taking, which can last tens of milliseconds.
pub struct SpareFilter {
    shape: Shape,
    thread: JoinHandle<BloomFilter>,
}

impl SpareFilter {
    pub fn begin(shape: Shape) -> Option<Self> {
        let thread = thread::Builder::new().name("filter".into());
        Some(Self { shape, thread: thread.spawn(move || BloomFilter::preallocated(shape)).ok()? })
    }

    pub fn is_ready(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits for the filter, and drops it unless it has this shape.
    pub fn take(self, shape: Shape) -> Option<BloomFilter> {
        self.thread.join().ok().filter(|_| self.shape == shape)
    }
}

//! The memory for heads and bodies that do not fit in what every request has.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A body up to this size fits in the memory that every request has.
pub const SMALL_BODY: u64 = 64 << 10;

#[derive(Debug)]
pub struct LargeBodies {
    reading: Arc<Semaphore>,
    most: usize,
    /// Bounds the temporary files of bodies that have given their memory back.
    parked: Arc<Semaphore>,
}

impl LargeBodies {
    pub fn new(reading: usize, parked: usize) -> Self {
        let [most, parked] = [reading, parked];
        let [reading, parked] = [most, parked].map(|count| Arc::new(Semaphore::new(count)));
        Self { reading, most, parked }
    }

    /// Waits for the memory of `count` bodies, or for all if that is less.
    pub async fn reserve(&self, count: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.reading).acquire_many_owned(count.min(self.most) as u32).await.ok()
    }

    pub fn try_reserve(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.reading).try_acquire_owned().ok()
    }

    pub fn are_all_taken(&self) -> bool {
        self.reading.available_permits() == 0
    }

    pub fn try_park(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.parked).try_acquire_owned().ok()
    }
}

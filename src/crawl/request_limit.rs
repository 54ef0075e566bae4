//! How many requests may be in flight.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::budget::{Budget, REQUEST};

/// Few crawls ever need a brotli or zstd window, so extra requests use the memory for windows
/// until a response first needs one.
#[derive(Debug)]
pub struct RequestLimit {
    workers: usize,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    limit: usize,
    has_extra_in_flight: bool,
    /// Pays for the extra requests.
    memory: Option<OwnedSemaphorePermit>,
}

impl RequestLimit {
    /// `heavy` has a permit for each kibibyte of `budget.heavy_bytes`, and none is taken yet.
    pub fn new(budget: &Budget, heavy: &Arc<Semaphore>) -> Self {
        let permits = budget.extra_workers as u32 * (REQUEST >> 10) as u32;
        let memory = Arc::clone(heavy).try_acquire_many_owned(permits).ok();
        let limit = budget.workers + budget.extra_workers;
        Self {
            workers: budget.workers,
            state: Mutex::new(State { limit, has_extra_in_flight: false, memory }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether one more request may start beside `in_flight` others.
    pub fn admit(&self, in_flight: usize) -> bool {
        let mut state = self.state();
        let is_admitted = in_flight < state.limit;
        state.has_extra_in_flight = in_flight + usize::from(is_admitted) > self.workers;
        is_admitted
    }

    /// Ends the extra requests for this run, and says whether the memory for windows is free of
    /// them. If it is not, it will be before another request starts.
    pub fn reclaim_window_memory(&self) -> bool {
        let mut state = self.state();
        state.limit = self.workers;
        if !state.has_extra_in_flight {
            state.memory = None;
        }
        !state.has_extra_in_flight
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crawl::Options;
    use crate::crawl::budget::Resources;

    #[test]
    fn a_window_and_extra_requests_never_hold_the_same_memory() {
        let options = Options::new("");
        let budget = Budget {
            workers: 2,
            extra_workers: 2,
            ..Budget::new(&options, Resources::of(&options))
        };
        let heavy = Arc::new(Semaphore::new(5000));
        let limit = RequestLimit::new(&budget, &heavy);
        assert!(limit.admit(3) && !limit.admit(4));
        assert!(!limit.reclaim_window_memory());
        assert!(!limit.admit(3) && !limit.reclaim_window_memory());
        assert_eq!(heavy.available_permits(), 5000 - 2 * 512);
        assert!(!limit.admit(2) && limit.reclaim_window_memory());
        assert_eq!(heavy.available_permits(), 5000);
        assert!(limit.admit(1) && limit.reclaim_window_memory());
    }
}

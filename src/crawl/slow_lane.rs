//! The share of the requests in flight that may wait on slow or silent hosts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The patience before any host has answered, and the least.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// Patience is this many usual response times.
const PATIENCE_FACTOR: u32 = 4;

pub type SlowPlace = OwnedSemaphorePermit;

/// The terms on which a request runs.
#[derive(Debug, Default)]
pub struct Ticket {
    /// No memory is set aside for it: see [`Credit`](crate::memory::Credit).
    pub is_on_credit: bool,
    /// It can be abandoned if it stalls.
    pub may_give_way: bool,
    pub place: Option<SlowPlace>,
}

#[derive(Debug)]
pub struct SlowLane {
    /// For requests that have their memory, then for those on credit, each with its size.
    places: [(Arc<Semaphore>, usize); 2],
    patience_ms: AtomicU64,
    /// Hosts that wait for room.
    demand: AtomicUsize,
}

impl SlowLane {
    /// Half of this many requests that have their memory, and of this many on credit.
    pub fn new(requests: [usize; 2]) -> Self {
        let places = requests.map(|all| (all / 2).max(1)).map(|n| (Semaphore::new(n).into(), n));
        let patience_ms = AtomicU64::new(FIRST_PATIENCE.as_millis() as u64);
        Self { places, patience_ms, demand: AtomicUsize::new(0) }
    }

    pub fn try_enter(&self, is_on_credit: bool) -> Option<SlowPlace> {
        Arc::clone(&self.places[usize::from(is_on_credit)].0).try_acquire_owned().ok()
    }

    /// How many places are taken, and whether any is free.
    pub fn occupancy(&self, is_on_credit: bool) -> (usize, bool) {
        let (places, size) = &self.places[usize::from(is_on_credit)];
        let free = places.available_permits();
        (size - free, free > 0)
    }

    /// How long a server may make no progress before its request has stalled.
    pub fn patience(&self) -> Duration {
        Duration::from_millis(self.patience_ms.load(Relaxed))
    }

    pub fn set_usual_response_time(&self, time: Duration) {
        let patience = (time * PATIENCE_FACTOR).max(LEAST_PATIENCE);
        self.patience_ms.store(patience.as_millis() as u64, Relaxed);
    }

    pub fn set_demand(&self, hosts: usize) {
        self.demand.store(hosts, Relaxed);
    }

    /// Whether a host waits for room that no other request has made yet.
    pub fn take_demand(&self) -> bool {
        self.demand.fetch_update(Relaxed, Relaxed, |hosts| hosts.checked_sub(1)).is_ok()
    }
}

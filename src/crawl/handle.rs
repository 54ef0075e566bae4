use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::job::Event;
use super::stats::{Progress, Stats};

/// Watches or stops a crawl from any thread.
#[derive(Clone)]
pub struct Handle {
    shared: Arc<Shared>,
}

struct Shared {
    stopping: AtomicBool,
    progress: Mutex<Progress>,
    stats: Mutex<Stats>,
    /// Reaches the engine while it sleeps.
    waker: Mutex<Option<Sender<Event>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Handle {
    pub(crate) fn new(stats: Stats) -> Self {
        let progress = Mutex::new(Progress { urls: stats.urls, ..Progress::default() });
        let (stopping, waker) = Default::default();
        Self { shared: Arc::new(Shared { stopping, progress, stats: Mutex::new(stats), waker }) }
    }

    /// Asks the crawl to save its state and return. It does so within about a second.
    pub fn stop(&self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
        self.wake();
    }

    /// Makes the loop look around, if it sleeps.
    pub(crate) fn wake(&self) {
        if let Some(waker) = &*lock(&self.shared.waker) {
            _ = waker.send(Event::Wake);
        }
    }

    pub fn progress(&self) -> Progress {
        *lock(&self.shared.progress)
    }

    /// The statistics as of the latest checkpoint.
    pub fn stats(&self) -> Stats {
        lock(&self.shared.stats).clone()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.shared.stopping.load(Ordering::SeqCst)
    }

    pub(super) fn wake_through(&self, waker: Sender<Event>) {
        *lock(&self.shared.waker) = Some(waker);
    }

    pub(crate) fn set_progress(&self, progress: Progress) {
        *lock(&self.shared.progress) = progress;
    }

    pub(crate) fn set_stats(&self, stats: &Stats) {
        lock(&self.shared.stats).clone_from(stats);
    }
}

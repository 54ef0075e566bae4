use std::cell::{Cell, RefCell};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use crate::crawl::error::Error;
use crate::crawl::job::{Event, Outcome, WorkResult};

/// A batch waits no longer for more outcomes, since each keeps its host's next request waiting.
const LONGEST_WAIT: Duration = Duration::from_millis(2);

/// Sends one thread's outcomes in batches, in the order in which they were made.
pub struct Outbox {
    events: Sender<Event>,
    outcomes: RefCell<Vec<Outcome>>,
    /// Jobs that have begun and not ended.
    running: Cell<usize>,
}

/// Keeps the crawl from waiting for ever on a job that panicked.
pub struct CrashAlarm<'a>(&'a Outbox);

impl Drop for CrashAlarm<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.tell(Event::Fatal(Error::WorkerCrashed));
        }
    }
}

impl Outbox {
    pub fn new(events: Sender<Event>) -> Self {
        Self { events, outcomes: RefCell::default(), running: Cell::new(0) }
    }

    /// Counts a job, which [`Self::send`] ends.
    pub fn begin(&self) {
        self.running.set(self.running.get() + 1);
    }

    pub fn crash_alarm(&self) -> CrashAlarm<'_> {
        CrashAlarm(self)
    }

    /// An engine that is gone needs to hear nothing.
    pub fn tell(&self, event: Event) {
        _ = self.events.send(event);
    }

    /// Returns whether this call sent a batch.
    pub async fn send(&self, result: WorkResult, epoch: u32) -> bool {
        self.running.set(self.running.get() - 1);
        self.outcomes.borrow_mut().push(Outcome { result, epoch });
        let mut size = self.outcomes.borrow().len();
        if size > 1 {
            return false;
        }
        // The batch grows while jobs keep ending and the thread has as many more to go on with.
        let began = Instant::now();
        loop {
            tokio::task::yield_now().await;
            let before = std::mem::replace(&mut size, self.outcomes.borrow().len());
            if size == before || size >= self.running.get() || began.elapsed() > LONGEST_WAIT {
                break;
            }
        }
        self.tell(Event::Done(self.outcomes.replace(Vec::with_capacity(size))));
        true
    }
}

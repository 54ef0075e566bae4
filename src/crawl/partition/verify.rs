use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use super::Partition;
use crate::crawl::Error;
use crate::crawl::job::Event;

use crate::store::{self, Access, UrlTable};

/// Checks the stored journal and ledger beside the crawl, which itself reads only what it needs.
pub struct Verifier {
    thread: Option<JoinHandle<Result<(), store::Error>>>,
    cancelled: Arc<AtomicBool>,
}

impl Drop for Verifier {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Partition {
    /// ScheduledRequest before anything is changed. Damage is reported on `events` as soon as it is found.
    pub fn verify_in_background(&mut self, events: Sender<Event>) -> Result<(), Error> {
        if !self.is_resumed {
            return Ok(());
        }
        let state = self.context.dir.state();
        let mut register = UrlTable::open(&state, self.register.as_opened(), Access::Read)?;
        let cancelled = Arc::new(AtomicBool::new(false));
        let (flag, handle) = (Arc::clone(&cancelled), self.handle.clone());
        let verify = move || {
            let result = register.verify(|| !flag.load(Ordering::Relaxed) && !handle.is_stopping());
            result.inspect_err(|_| _ = events.send(Event::Unsound))
        };
        let thread =
            thread::Builder::new().name("verify".into()).spawn(verify).map_err(Error::Thread)?;
        self.verifier = Some(Verifier { thread: Some(thread), cancelled });
        Ok(())
    }

    pub fn await_verification(&mut self) -> Result<(), Error> {
        match self.verifier.as_mut().and_then(|verifier| verifier.thread.take()) {
            Some(thread) => Ok(thread.join().map_err(|_| Error::WorkerCrashed)??),
            None => Ok(()),
        }
    }
}

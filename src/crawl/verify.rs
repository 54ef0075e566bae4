use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use super::error::Error;
use super::handle::Handle;
use super::job::Event;
use crate::urldb::UrlTable;

/// Checks the stored journal and state table beside the crawl, which itself reads only what it needs.
/// Dropping it abandons the check.
pub struct Verifier {
    thread: Option<JoinHandle<()>>,
    cancelled: Arc<AtomicBool>,
}

impl Verifier {
    /// Damage is reported on `events` as soon as it is found.
    pub fn start(
        mut table: UrlTable,
        handle: Handle,
        events: Sender<Event>,
    ) -> Result<Self, Error> {
        let cancelled = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&cancelled);
        let verify = move || {
            if let Err(error) =
                table.verify(|| !flag.load(Ordering::Relaxed) && !handle.is_stopping())
            {
                _ = events.send(Event::Fatal(error.into()));
            }
        };
        let thread =
            thread::Builder::new().name("verify".into()).spawn(verify).map_err(Error::Thread)?;
        Ok(Self { thread: Some(thread), cancelled })
    }

    /// Waits until the check is over, or the crawl is stopped.
    pub fn wait(mut self) -> Result<(), Error> {
        self.thread.take().map_or(Ok(()), JoinHandle::join).map_err(|_| Error::WorkerCrashed)
    }
}

impl Drop for Verifier {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

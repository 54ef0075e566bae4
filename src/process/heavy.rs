use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::compute::ComputeThread;
use crate::crawl::{CrawlContext, Error};
use crate::fetch::{ErrorCode, Failure, Response};
use crate::memory::Trimmer;
use crate::spill::Spool;

/// The memory and the time for one fetch thread's costly work, such as extraction.
pub struct HeavyWork {
    context: Arc<CrawlContext>,
    compute: Vec<ComputeThread>,
    trimmer: RefCell<Trimmer>,
}

/// Pays for a decoder's window. The next window may be on another thread, so dropping this makes
/// sure that the allocator does not keep the last.
pub struct WindowMemory<'a> {
    trimmer: &'a RefCell<Trimmer>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Drop for WindowMemory<'_> {
    fn drop(&mut self) {
        self.trimmer.borrow_mut().make_room();
    }
}

impl HeavyWork {
    pub fn start(context: Arc<CrawlContext>) -> io::Result<Self> {
        let compute =
            (0..context.budget.compute_threads).map(|_| ComputeThread::start(context.trimmer));
        let (compute, trimmer) = (compute.collect::<io::Result<_>>()?, context.trimmer.into());
        Ok(Self { context, compute, trimmer })
    }

    /// Gives freed memory back to the system, if the process has grown much.
    pub fn trim(&self) {
        self.trimmer.borrow_mut().poll();
    }

    /// The same, however little it has grown.
    pub fn trim_now(&self) {
        self.trimmer.borrow_mut().trim();
    }

    pub fn spool(&self) -> Spool {
        self.context.spool()
    }

    /// Runs `work` where it cannot stall this thread's sockets.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let thread = self.compute.iter().min_by_key(|thread| thread.tasks()).expect("there is one");
        thread.run(work).await.ok_or(Error::WorkerCrashed)
    }

    /// Waits for `bytes` of the memory for heavy work, or for all of it if that is less.
    pub async fn reserve(&self, bytes: u64) -> Option<OwnedSemaphorePermit> {
        let permits = (bytes.min(self.context.budget.heavy_bytes) >> 10).min(u32::MAX.into());
        let memory = Arc::clone(&self.context.heavy).acquire_many_owned(permits as u32).await.ok();
        if bytes > self.context.options.memory_limit / 8 {
            self.trimmer.borrow_mut().make_room();
        }
        memory
    }

    /// Waits for the memory to decompress `response` with a window of `bytes`.
    pub async fn reserve_window(
        &self,
        response: &mut Response<'_>,
        bytes: u64,
    ) -> Result<WindowMemory<'_>, Failure> {
        if !self.context.request_limit.reclaim_window_memory() {
            // To wait here would keep this request's memory, which may be the very memory needed.
            let failure = Failure::new(ErrorCode::BadEncoding, "no memory to decompress it yet");
            return Err(Failure { is_stale: true, is_final: false, ..failure });
        }
        // Always in this order, or two bodies could each hold what the other waits for.
        response.reserve_large().await;
        Ok(WindowMemory { trimmer: &self.trimmer, _permit: self.reserve(bytes).await })
    }
}

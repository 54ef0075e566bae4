use std::pin::Pin;
use std::task::{Context, Poll};
use std::thread;

use tokio::sync::{mpsc, oneshot};

use super::error::Error;
use super::handle::Handle;
use super::options::Seeds;
use super::run::Crawl;
use super::stats::Summary;
use crate::output::Page;

/// Pages that may wait for the reader.
const CAPACITY: usize = 64;

/// A running crawl's committed records, in the order of `pages.jsonl`.
///
/// None is dropped: when the reader falls behind, the crawl waits. It is both an async
/// [`Stream`](futures_core::Stream) and a blocking [`Iterator`] (through [`Self::blocking`]).
/// Dropping it stops the crawl, which can be resumed.
pub struct PageStream {
    pages: mpsc::Receiver<Page>,
    summary: oneshot::Receiver<Result<Summary, Error>>,
    handle: Handle,
}

impl Crawl {
    /// Runs the crawl on a thread of its own and hands over each record once it is committed, after
    /// any sink of [`Self::on_page`] has had it.
    pub fn stream(mut self, seeds: Seeds) -> Result<PageStream, Error> {
        // Content can be megabytes a page, and the memory limit covers only the one being written.
        let capacity = if self.has_large_records() { 1 } else { CAPACITY };
        let (sender, pages) = mpsc::channel(capacity);
        let (report, summary) = oneshot::channel();
        let handle = self.handle();
        self.on_page(move |page| _ = sender.blocking_send(page));
        let crawl = move || _ = report.send(self.run(seeds));
        thread::Builder::new().name("crawl".into()).spawn(crawl).map_err(Error::Thread)?;
        Ok(PageStream { pages, summary, handle })
    }
}

impl PageStream {
    /// The next record, or `None` once the crawl has ended.
    pub async fn next(&mut self) -> Option<Page> {
        self.pages.recv().await
    }

    /// The records, for code that is not async.
    pub fn blocking(&mut self) -> impl Iterator<Item = Page> {
        std::iter::from_fn(|| self.pages.blocking_recv())
    }

    /// After [`Handle::stop`], read on to the end to get the last records.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Lets the crawl run to its end and says how it went. Records not yet read go only to disk.
    pub async fn finish(mut self) -> Result<Summary, Error> {
        self.pages.close();
        (&mut self.summary).await.unwrap_or(Err(Error::WorkerCrashed))
    }

    /// [`Self::finish`] for code that is not async.
    pub fn finish_blocking(self) -> Result<Summary, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        runtime.map_err(Error::Thread)?.block_on(self.finish())
    }
}

impl futures_core::Stream for PageStream {
    type Item = Page;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Page>> {
        self.pages.poll_recv(context)
    }
}

impl Drop for PageStream {
    fn drop(&mut self) {
        self.handle.stop();
    }
}

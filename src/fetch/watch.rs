//! One request's waits for its server. Its thread looks at all of them in turn, which costs less
//! than a timer for each read.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Poll, Waker};
use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, Default)]
pub struct Watch {
    waker: RefCell<Option<Waker>>,
    /// Present while it waits for its server.
    deadline: Cell<Option<Instant>>,
    has_timed_out: Cell<bool>,
    last_progress: Cell<Option<Instant>>,
    is_received: Cell<bool>,
    is_cut: Cell<bool>,
}

impl Watch {
    /// Runs the whole of a request's work. `None` if it was [cut](Self::cut).
    pub async fn guard<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        poll_fn(|context| {
            if self.is_cut.get() {
                return Poll::Ready(None);
            }
            self.waker.borrow_mut().get_or_insert_with(|| context.waker().clone());
            work.as_mut().poll(context).map(Some)
        })
        .await
    }

    /// Waits for the server. `None` if [`Self::check`] found `deadline` passed.
    pub(super) async fn until<T>(
        &self,
        deadline: Instant,
        mut answer: Pin<&mut impl Future<Output = T>>,
    ) -> Option<T> {
        self.deadline.set(Some(deadline));
        self.has_timed_out.set(false);
        let answer = poll_fn(|context| match answer.as_mut().poll(context) {
            Poll::Pending if self.has_timed_out.get() => Poll::Ready(None),
            poll => poll.map(Some),
        });
        let answer = answer.await;
        self.deadline.set(None);
        answer
    }

    /// Notes that the server has sent something of use, or that the wait since was not for it.
    pub(super) fn record_progress(&self, now: Instant) {
        self.last_progress.set(Some(now));
    }

    /// Notes that the server's part is over.
    pub(super) fn record_end(&self) {
        self.is_received.set(true);
    }

    pub fn is_received(&self) -> bool {
        self.is_received.get()
    }

    /// Ends a wait whose time is up. Returns for how long the server has made no progress.
    pub fn check(&self, now: Instant) -> Duration {
        let Some(deadline) = self.deadline.get() else { return Duration::ZERO };
        if deadline <= now {
            self.has_timed_out.set(true);
            self.wake();
        }
        self.last_progress.get().map_or(Duration::ZERO, |last| now.saturating_duration_since(last))
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut.get()
    }

    /// Abandons the request.
    pub fn cut(&self) {
        self.is_cut.set(true);
        self.wake();
    }

    fn wake(&self) {
        self.waker.borrow().iter().for_each(Waker::wake_by_ref);
    }
}

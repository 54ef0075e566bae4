use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::fetch::{ErrorCode, Failure};

/// The time until which a node may act for a partition. Once it has passed, nothing extends it.
#[derive(Clone, Debug)]
pub struct LeaseDeadline(Arc<Mutex<Instant>>);

impl LeaseDeadline {
    pub fn until(deadline: Instant) -> Self {
        Self(Arc::new(Mutex::new(deadline)))
    }

    /// The clock is read under this lock, so no thread sees a lapse that another then undoes.
    fn deadline(&self) -> MutexGuard<'_, Instant> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn holds(&self) -> bool {
        let deadline = self.deadline();
        Instant::now() < *deadline
    }

    /// Moves the deadline, earlier or later, unless it has passed.
    pub fn move_to(&self, new: Instant) {
        let mut deadline = self.deadline();
        if Instant::now() < *deadline {
            *deadline = new;
        }
    }

    pub async fn lapsed(&self) {
        while self.holds() {
            let deadline = *self.deadline();
            tokio::time::sleep_until(deadline.into()).await;
        }
    }

    /// Runs `work` while the fence holds. It is not begun, or not resumed, after a lapse.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.lapsed() => None,
            done = work => self.holds().then_some(done),
        }
    }
}

/// Runs a request, and fails it if its partition's fence lapses first.
pub async fn until_lapse<T, E: From<Failure>>(
    fence: Option<&LeaseDeadline>,
    mut request: Pin<&mut impl Future<Output = Result<T, E>>>,
) -> Result<T, E> {
    let Some(fence) = fence else { return request.await };
    // A timer may fire late, so the clock itself is read before each step of the request.
    let checked = std::future::poll_fn(|context| match fence.holds() {
        true => request.as_mut().poll(context).map(Some),
        false => None.into(),
    });
    let lapsed = || Err(Failure::new(ErrorCode::Timeout, "the lease lapsed").into());
    Box::pin(fence.guard(checked)).await.flatten().unwrap_or_else(lapsed)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_lapse_is_final() {
        let later = Instant::now() + Duration::from_secs(3600);
        let fence = LeaseDeadline::until(later);
        assert!(fence.holds());
        fence.move_to(Instant::now());
        fence.move_to(later);
        assert!(!fence.holds());
    }
}

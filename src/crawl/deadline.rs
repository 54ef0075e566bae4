use std::fmt::Debug;
use std::pin::Pin;
use std::time::Instant;

/// A time after which a job must not go on. It may move while the job runs.
pub trait Deadline: Debug + Send + Sync {
    /// `None` once it has passed, which is final.
    fn pending(&self) -> Option<Instant>;
}

/// Waits until `deadline` has passed.
pub async fn passed(deadline: &dyn Deadline) {
    while let Some(time) = deadline.pending() {
        tokio::time::sleep_until(time.into()).await;
    }
}

/// Runs `work`, which is not begun or resumed once the deadline has passed. `None` if it has.
pub async fn before<T>(
    deadline: Option<&dyn Deadline>,
    mut work: Pin<&mut impl Future<Output = T>>,
) -> Option<T> {
    let Some(deadline) = deadline else { return Some(work.await) };
    // A timer may fire late, so the clock itself is read before each step.
    let checked = std::future::poll_fn(|context| match deadline.pending() {
        Some(_) => work.as_mut().poll(context).map(Some),
        None => None.into(),
    });
    let race = async {
        tokio::select! {
            () = passed(deadline) => None,
            done = checked => deadline.pending().and(done),
        }
    };
    Box::pin(race).await
}

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::crawl::embed::Deadline;

/// The time until which a node may act for a partition. Once it has passed, nothing extends it.
#[derive(Clone, Debug)]
pub struct LeaseDeadline(Arc<Mutex<Instant>>);

impl LeaseDeadline {
    pub fn until(deadline: Instant) -> Self {
        Self(Arc::new(Mutex::new(deadline)))
    }

    /// The clock is read under this lock, so no thread sees an expiry that another then undoes.
    fn lock(&self) -> MutexGuard<'_, Instant> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn holds(&self) -> bool {
        self.pending().is_some()
    }

    /// Moves the deadline, earlier or later, unless it has passed.
    pub fn move_to(&self, new: Instant) {
        let mut deadline = self.lock();
        if Instant::now() < *deadline {
            *deadline = new;
        }
    }
}

impl Deadline for LeaseDeadline {
    fn pending(&self) -> Option<Instant> {
        let deadline = self.lock();
        (Instant::now() < *deadline).then_some(*deadline)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_expiry_is_final() {
        let later = Instant::now() + Duration::from_secs(3600);
        let deadline = LeaseDeadline::until(later);
        assert!(deadline.holds());
        deadline.move_to(Instant::now());
        deadline.move_to(later);
        assert!(!deadline.holds());
    }
}

//! Memory that is used without being set aside, while the process is seen to be far from its limit.
//!
//! A request could make the HTTP library read far more than any but a rare one does. Setting that
//! aside for each would allow few requests, so most run on credit, and can be abandoned.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::allocator::release_free_memory;
use super::resident;

/// How long there is no credit after it ran low. It doubles each time that it is overdrawn.
const FIRST_WAIT: Duration = Duration::from_secs(2);
/// Bytes a nanosecond. The next look can wait until growth this fast would overdraw the credit.
const FASTEST_GROWTH: u64 = 4;

/// Growth of the process, in bytes, since the crawl was opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct CreditMarks {
    /// Past this, nothing more begins on credit.
    pub closed: u64,
    /// Past this, all that is on credit must end.
    pub overdrawn: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
#[repr(u8)]
pub enum CreditLevel {
    Ample,
    /// It is near to closing, so what can do without more should.
    Low,
    Closed,
    Overdrawn,
}

#[derive(Debug)]
pub struct Credit {
    /// `None` if there is never any credit.
    baseline: Option<u64>,
    marks: CreditMarks,
    /// A [`CreditLevel`].
    level: AtomicU8,
    /// When it may open again, and the wait before that.
    reopens: Mutex<(Instant, Duration)>,
}

impl Credit {
    pub fn new(marks: CreditMarks) -> Self {
        let baseline = resident().filter(|_| marks.closed > 0);
        let reopens = Mutex::new((Instant::now(), FIRST_WAIT));
        let level = if baseline.is_some() { CreditLevel::Ample } else { CreditLevel::Closed };
        Self { baseline, marks, level: AtomicU8::new(level as u8), reopens }
    }

    pub fn level(&self) -> CreditLevel {
        CreditLevel::from_repr(self.level.load(Relaxed)).unwrap_or(CreditLevel::Closed)
    }

    pub fn is_open(&self) -> bool {
        self.level() < CreditLevel::Closed
    }

    /// Opens or closes the credit. Returns how long the next look can wait, or `None` if the credit
    /// is overdrawn.
    pub fn look(&self, now: Instant) -> Option<Duration> {
        let Some(baseline) = self.baseline else { return Some(Duration::MAX) };
        let growth = || resident().map_or(u64::MAX, |resident| resident.saturating_sub(baseline));
        let (mut grown, closed) = (growth(), self.marks.closed);
        let mut stays_closed = false;
        if grown > closed || !self.is_open() {
            let mut reopens = self.reopens.lock().unwrap_or_else(PoisonError::into_inner);
            stays_closed = now < reopens.0;
            if !stays_closed {
                // Memory that is only kept by the allocator is no reason to close.
                reopens.0 = now + reopens.1;
                release_free_memory();
                grown = growth();
            }
        }
        let level = match grown {
            _ if grown > self.marks.overdrawn => CreditLevel::Overdrawn,
            _ if grown > closed || stays_closed => CreditLevel::Closed,
            _ if grown > closed / 8 * 7 => CreditLevel::Low,
            _ => CreditLevel::Ample,
        };
        self.level.store(level as u8, Relaxed);
        let room = self.marks.overdrawn.checked_sub(grown)?;
        Some(Duration::from_nanos(room / FASTEST_GROWTH))
    }

    /// Notes that work was abandoned, so that the same does not soon happen again.
    pub fn record_loss(&self, now: Instant) {
        let mut reopens = self.reopens.lock().unwrap_or_else(PoisonError::into_inner);
        let wait = reopens.1.saturating_mul(2).min(Duration::from_secs(3600));
        *reopens = (now + wait, wait);
    }
}

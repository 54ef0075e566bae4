//! How many lookups and requests may be under way, going by how the latest ones fared.

use std::time::Duration;

use crate::fetch::{Blame, Failure};

const FIRST_LOOKUPS: usize = 128;
const LEAST_LOOKUPS: usize = 32;
/// Once the name servers have been overloaded, it takes this many answers to allow one more lookup.
const ANSWERS_A_STEP: usize = 64;

/// Doubles with each round of answers until the name servers show that they are overloaded.
#[derive(Debug)]
pub struct LookupWindow {
    /// In steps of one [`ANSWERS_A_STEP`]th.
    size: usize,
    most: usize,
    was_overloaded: bool,
}

impl LookupWindow {
    pub fn new(most: usize) -> Self {
        Self { size: FIRST_LOOKUPS.min(most) * ANSWERS_A_STEP, most, was_overloaded: false }
    }

    pub fn size(&self) -> usize {
        self.size / ANSWERS_A_STEP
    }

    pub fn record(&mut self, is_retry: bool, failure: Option<&Failure>) {
        let size = match failure.filter(|failure| !failure.is_final) {
            Some(failure) if failure.blame != Blame::Host => 0,
            Some(_) => self.size,
            // So the first attempt was dropped or refused for no fault of the name's.
            None if is_retry => {
                self.was_overloaded = true;
                self.size - self.size / 16
            }
            None if self.was_overloaded => self.size + 1,
            None => self.size + ANSWERS_A_STEP,
        };
        self.size = size.max(LEAST_LOOKUPS * ANSWERS_A_STEP).min(self.most * ANSWERS_A_STEP);
    }
}

const FIRST_REQUESTS: usize = 1024;
const LEAST_REQUESTS: usize = 256;
/// A verdict needs this many answers, and takes no more than the second number.
const SAMPLES: [usize; 2] = [16, 256];
/// Answers show congestion if they take this long, and this many times as long as at their best.
const CONGESTED: (Duration, u32) = (Duration::from_secs(2), 3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    Met,
    /// Hosts wait for room.
    Full,
    /// The fetch threads have no time to spare.
    Saturated,
}

/// Shrinks when more requests only make each slower, as on a line or a machine that is full.
#[derive(Debug)]
pub struct RequestWindow {
    size: usize,
    most: usize,
    times: Vec<Duration>,
    best: Duration,
}

impl RequestWindow {
    pub fn new(most: usize) -> Self {
        Self { size: FIRST_REQUESTS.min(most), most, times: Vec::new(), best: Duration::MAX }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_at_most(&self) -> bool {
        self.size == self.most
    }

    /// Takes the time that the head of an answer took.
    pub fn record(&mut self, time: Duration) {
        if self.times.len() < SAMPLES[1] {
            self.times.push(time);
        }
    }

    /// Resizes it, and returns the median time, if there have been enough answers since the last
    /// time.
    pub fn adjust(&mut self, demand: Demand) -> Option<Duration> {
        let middle = Some(self.times.len()).filter(|&count| count >= SAMPLES[0])? / 2;
        let median = *self.times.select_nth_unstable(middle).1;
        self.times.clear();
        self.best = self.best.min(median);
        let congested = CONGESTED.0.max(self.best * CONGESTED.1);
        let size = match median {
            _ if median > congested => self.size - self.size / 8,
            _ if demand == Demand::Saturated => self.size - self.size / 16,
            _ if median < congested / 2 && demand == Demand::Full => self.size + self.size / 4,
            _ => self.size,
        };
        self.size = size.max(LEAST_REQUESTS).min(self.most);
        Some(median)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fetch::ErrorCode;

    #[test]
    fn lookups_grow_fast_until_retries_succeed_and_all_but_stop_in_an_outage() {
        let mut window = LookupWindow::new(2000);
        let failure = Failure::new(ErrorCode::Dns, "");
        let mut after = |times, is_retry, failure: Option<&Failure>| {
            (0..times).for_each(|_| window.record(is_retry, failure));
            window.size()
        };
        assert_eq!((after(3000, false, None), after(99, true, Some(&failure))), (2000, 2000));
        assert_eq!(after(1, false, Some(&failure.blamed_on(Blame::NameServer, true))), 32);
        assert_eq!((after(68, false, None), after(99, true, None)), (100, 32));
        assert_eq!(after(640, false, None), 42);
    }

    #[test]
    fn requests_shrink_only_when_answers_have_grown_slow() {
        let size_after = |seconds: &[f64]| {
            let mut window = RequestWindow::new(3000);
            for &time in seconds {
                for _ in 0..20 {
                    (0..SAMPLES[0]).for_each(|_| window.record(Duration::from_secs_f64(time)));
                    window.adjust(Demand::Full);
                }
            }
            window.size()
        };
        let cases = [&[0.1][..], &[4.0], &[0.1, 4.0], &[0.1, 4.0, 0.5]];
        assert_eq!(cases.map(size_after), [3000, 3000, 256, 3000]);
        let mut window = RequestWindow::new(3000);
        (0..SAMPLES[0]).for_each(|_| window.record(Duration::ZERO));
        window.adjust(Demand::Saturated);
        assert!(window.size() < FIRST_REQUESTS);
    }
}

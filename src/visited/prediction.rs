//! How many false positives the filter should have given, to set beside those that it gave.

use serde::{Deserialize, Serialize};

use crate::bloom::Shape;

/// The rate is taken at this many points of each stretch of keys.
const STEPS: u64 = 64;

/// The sum of the predicted rates over the first `keys` keys, each in the filter of its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Prediction {
    keys: u64,
    /// In millionths of a false positive.
    millionths: u64,
}

impl Prediction {
    /// Adds the keys up to `keys`, which all met a filter of this `shape`.
    pub fn extended(self, shape: Shape, keys: u64) -> Self {
        let added = keys.saturating_sub(self.keys);
        let rate = |step| shape.rate(self.keys + added * (2 * step + 1) / (2 * STEPS));
        let mean = (0..STEPS).map(rate).sum::<f64>() / STEPS as f64;
        let millionths = (mean * added as f64 * 1e6).round() as u64;
        Self { keys: self.keys + added, millionths: self.millionths.saturating_add(millionths) }
    }

    pub fn mean_rate(self) -> f64 {
        self.millionths as f64 / 1e6 / self.keys.max(1) as f64
    }
}

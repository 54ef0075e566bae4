//! Warns of what a seed file holds that is no seed.

use std::fmt::Display;

/// Further faults in one file are only counted.
const MAX_WARNINGS: u64 = 20;

pub(super) struct Skipped {
    file: String,
    /// What the file is made of, such as "line".
    unit: &'static str,
    pub count: u64,
}

impl Skipped {
    pub fn new(file: &str, unit: &'static str) -> Self {
        Self { file: file.to_owned(), unit, count: 0 }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn line(&mut self, number: u64, problem: impl Display) {
        if self.count_one() {
            tracing::warn!("{}:{number}: {} skipped: {problem}", self.file, self.unit);
        }
    }

    /// For a format without lines, where `number` counts the file's units.
    pub fn nth(&mut self, number: u64, problem: impl Display) {
        if self.count_one() {
            tracing::warn!("{}: {} {number} skipped: {problem}", self.file, self.unit);
        }
    }

    pub fn finish(&self) {
        if self.count > MAX_WARNINGS {
            tracing::warn!("{}: {} {}s skipped in all", self.file, self.count, self.unit);
        }
    }

    /// Returns whether this one gets a warning.
    fn count_one(&mut self) -> bool {
        self.count += 1;
        self.count <= MAX_WARNINGS
    }
}

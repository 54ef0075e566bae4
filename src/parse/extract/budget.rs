//! The limits on one page's extraction.

use std::cell::Cell;

/// Browsers, too, stop nesting at this depth.
pub const MAX_DEPTH: usize = 512;

/// A limit that a page has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Limit {
    #[error("the page nests its elements too deeply")]
    Depth,
    #[error("the page's elements or output are too large for its size")]
    Size,
}

/// The bytes and the steps that may still be used. Steps bound what selectors can repeat.
pub struct Budget {
    bytes: Cell<usize>,
    steps: Cell<usize>,
}

/// A growing buffer can exist twice while it moves.
pub const GROWTH: usize = 2;
const STEPS_PER_BYTE: usize = 4;

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { bytes: bytes.into(), steps: bytes.saturating_mul(STEPS_PER_BYTE).into() }
    }

    pub fn left(&self) -> usize {
        self.bytes.get()
    }

    /// For memory that is given back before anything else is spent.
    #[inline]
    pub fn check(&self, bytes: usize) -> Result<(), Limit> {
        if bytes <= self.left() { Ok(()) } else { Err(Limit::Size) }
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Limit> {
        self.check(bytes).map(|()| self.bytes.set(self.left() - bytes))
    }

    /// Runs `work`, which frees all that it spends.
    pub fn lend<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.left();
        let result = work();
        self.bytes.set(before);
        result
    }

    /// Once this has failed, it always does.
    #[inline]
    pub fn take_steps(&self, steps: usize) -> Result<(), Limit> {
        self.steps.set(self.steps.get().saturating_sub(steps));
        if self.steps.get() > 0 { Ok(()) } else { Err(Limit::Size) }
    }
}

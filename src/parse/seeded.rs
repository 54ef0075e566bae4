//! What the property tests of this module share.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Up to `max` of the `|`-separated `pieces`, joined.
pub fn soup(pieces: &'static str, max: usize) -> impl Strategy<Value = String> {
    let piece = prop::sample::select(pieces.split('|').collect::<Vec<_>>());
    prop::collection::vec(piece, 0..max).prop_map(|pieces| pieces.concat())
}

//! The exact visited set: fingerprints, a Bloom filter and hash-partitioned shards.

mod options;
mod stats;

pub use options::VisitedOptions;
pub use stats::{BloomStats, ShardStats, VisitedStats};

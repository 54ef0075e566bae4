//! The exact visited set: fingerprints, a Bloom filter and hash-partitioned shards.
//!
//! [`VisitedSet`] answers "have I seen this key?" within a fixed amount of memory. It stands on
//! [`VisitedMap`], which also stores a value for each key and can be checkpointed and reopened.
//!
//! A key is looked for in the in-memory tables, then in the filter, which proves most new keys new,
//! then in a cache of recent answers, and only then in the sorted runs on disk.

mod budget;
mod cache;
mod entry;
mod error;
mod fingerprint;
mod map;
mod merge;
mod options;
mod prediction;
mod run;
mod set;
mod snapshot;
mod spare_filter;
mod stats;
mod store;
mod table;
#[cfg(test)]
mod tests;

pub use budget::{MAX_BATCH, MIN_MEMORY, Plan, plan};
pub use error::Error;
pub use fingerprint::Fingerprint;
pub(crate) use fingerprint::FingerprintBytes;
pub use map::VisitedMap;
pub use options::VisitedOptions;
pub use set::VisitedSet;
pub use snapshot::{Runs, Snapshot};
pub use stats::{BloomStats, ShardStats, VisitedStats};

use serde::{Deserialize, Serialize};

/// The `visited` object of `stats --json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VisitedStats {
    pub count: u64,
    pub lookups: u64,
    pub duplicates: u64,
    pub spills: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    pub bloom: BloomStats,
    pub shards: Vec<ShardStats>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BloomStats {
    pub bits: u64,
    pub hashes: u32,
    /// The share of bits that are set.
    pub fill: f64,
    /// New URLs that the filter took for seen and the shards rescued.
    pub false_positives: u64,
    pub target_rate: f64,
    /// What the filter's size and load predict for the next new URL.
    pub estimated_rate: f64,
    /// `false_positives` as a share of all new URLs.
    pub observed_rate: f64,
    /// What `observed_rate` should be: the mean of `estimated_rate` over all new URLs. `None` in
    /// statistics that version 0.1 saved.
    pub predicted_rate: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardStats {
    pub count: u64,
    pub disk_bytes: u64,
}

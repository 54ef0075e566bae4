//! Adds up the figures of a crawl's parts.

use std::collections::BTreeMap;

use crate::crawl::{Stats, Status};
use crate::visited::VisitedStats;

pub fn add(mut sum: Stats, part: &Stats) -> Stats {
    use Status::{Finished, Incomplete, Interrupted, LimitReached, Running};
    let least_done = [Running, Interrupted, Incomplete, LimitReached]
        .into_iter()
        .find(|&status| status == sum.status || status == part.status);
    sum.status = least_done.unwrap_or(Finished);
    sum.started_at = sum.started_at.min(part.started_at);
    sum.updated_at = sum.updated_at.max(part.updated_at);
    sum.elapsed_ms = sum.elapsed_ms.max(part.elapsed_ms);
    sum.seeds += part.seeds;
    sum.seeds_loaded &= part.seeds_loaded;
    sum.urls = sum.urls + part.urls;
    add_counts(&mut sum.reasons, &part.reasons);
    add_counts(&mut sum.statuses, &part.statuses);
    add_counts(&mut sum.errors, &part.errors);
    sum.bytes += part.bytes;
    sum.extraction.add(&part.extraction);
    sum.hosts_down += part.hosts_down;
    sum.down_hosts.extend_from_slice(&part.down_hosts);
    sum.seed_redirects.extend_from_slice(&part.seed_redirects);
    add_visited(&mut sum.visited, &part.visited);
    sum
}

/// The mean of two values, each with its weight.
pub fn mean((one, one_weight): (f64, u64), (other, other_weight): (f64, u64)) -> f64 {
    let total = (one_weight + other_weight).max(1) as f64;
    (one * one_weight as f64 + other * other_weight as f64) / total
}

fn add_counts<K: Ord + Clone>(sum: &mut BTreeMap<K, u64>, part: &BTreeMap<K, u64>) {
    part.iter().for_each(|(key, count)| *sum.entry(key.clone()).or_default() += count);
}

fn add_visited(sum: &mut VisitedStats, part: &VisitedStats) {
    let (bloom, other) = (&mut sum.bloom, &part.bloom);
    let by_urls = |one, other| mean((one, sum.count), (other, part.count));
    bloom.fill = mean((bloom.fill, bloom.bits), (other.fill, other.bits));
    bloom.estimated_rate = by_urls(bloom.estimated_rate, other.estimated_rate);
    bloom.observed_rate = by_urls(bloom.observed_rate, other.observed_rate);
    bloom.predicted_rate =
        bloom.predicted_rate.zip(other.predicted_rate).map(|(a, b)| by_urls(a, b));
    bloom.bits += other.bits;
    bloom.hashes = bloom.hashes.max(other.hashes);
    bloom.target_rate = bloom.target_rate.max(other.target_rate);
    bloom.false_positives += other.false_positives;
    sum.count += part.count;
    sum.lookups += part.lookups;
    sum.duplicates += part.duplicates;
    sum.spills += part.spills;
    sum.memory_bytes += part.memory_bytes;
    sum.disk_bytes += part.disk_bytes;
    sum.shards.extend_from_slice(&part.shards);
}

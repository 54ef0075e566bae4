//! A crawl's figures over time, for plots.

use serde::{Deserialize, Serialize};

use super::dir::CrawlDir;
use crate::crawl::{Stats, Status, UrlCounts};
use crate::store::{Access, Error, Log, LogReader, Unsynced};

/// The crawl at one checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub elapsed_ms: u64,
    pub urls: UrlCounts,
    pub bytes: u64,
    pub fill: f64,
    pub estimated_rate: f64,
    pub observed_rate: f64,
    pub predicted_rate: Option<f64>,
}

/// Samples that grow further apart as the crawl grows old, so that there are never many.
#[derive(Debug)]
pub struct Timeline {
    log: Log,
    next_ms: u64,
}

impl Timeline {
    pub fn open(dir: &CrawlDir, committed: u64, access: Access) -> Result<Self, Error> {
        Ok(Self { log: Log::open(dir.timeline(), committed, access)?, next_ms: 0 })
    }

    pub fn samples(&self) -> Result<Vec<Sample>, Error> {
        let (mut records, mut samples) = (LogReader::sequential(0), Vec::new());
        while let Some((offset, record)) = records.next(&self.log)? {
            samples.push(serde_json::from_slice(record).map_err(|_| self.log.damaged(offset))?);
        }
        Ok(samples)
    }

    /// Adds a sample if one is due. Returns the length for the manifest, whose statistics are
    /// always the last point.
    pub fn mark(&mut self, stats: &Stats, unsynced: &mut Unsynced) -> Result<u64, Error> {
        if stats.status == Status::Running && stats.elapsed_ms >= self.next_ms {
            self.next_ms = stats.elapsed_ms + stats.elapsed_ms / 100;
            let sample = serde_json::to_vec(&Sample::of(stats)).expect("a sample is plain data");
            self.log.append(|out| out.extend(sample))?;
        }
        self.log.mark(unsynced)
    }
}

impl Sample {
    pub fn of(stats: &Stats) -> Self {
        let bloom = &stats.visited.bloom;
        Self {
            elapsed_ms: stats.elapsed_ms,
            urls: stats.urls,
            bytes: stats.bytes,
            fill: bloom.fill,
            estimated_rate: bloom.estimated_rate,
            observed_rate: bloom.observed_rate,
            predicted_rate: bloom.predicted_rate,
        }
    }
}

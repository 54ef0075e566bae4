//! The figures behind a report.

use std::collections::BTreeMap;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use serde::Deserialize;

use super::Error;
use super::listing::Text;
use super::part_set::PartSet;
use super::totals::mean;
use super::urls::Urls;
use crate::crawl::Stats;
use crate::layout::{Sample, Timeline};
use crate::link::Parts;
use crate::sets::Partitioned;
use crate::store::Access;

/// The hosts in each ranking.
const RANKED: usize = 10;
/// Hosts whose sums are kept in memory; then the sums so far go to be grouped on disk.
const HOSTS_AT_ONCE: usize = 16 << 10;
/// Records from this depth on are counted together.
pub const DEEPEST: u32 = 10_000;

/// A crawl as a whole.
#[derive(Debug)]
pub struct Overview {
    pub stats: Stats,
    pub first_seed: Option<String>,
    /// From the start to the latest checkpoint.
    pub samples: Vec<Sample>,
    /// Records by depth.
    pub depths: BTreeMap<u32, u64>,
    /// Hosts that have a record.
    pub hosts: u64,
    pub slowest: Vec<(String, HostTotals)>,
    pub largest: Vec<(String, HostTotals)>,
}

/// The sums over one host's records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct HostTotals {
    pub records: u64,
    /// Body bytes that were downloaded.
    pub bytes: u64,
    /// The records that have a response time, and its sum in whole milliseconds and in microseconds.
    pub timed: u64,
    pub elapsed_ms: u64,
    pub elapsed_us: u64,
}

impl HostTotals {
    pub fn mean_ms(&self) -> f64 {
        self.elapsed_us as f64 / 1e3 / self.timed.max(1) as f64
    }

    fn add(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
        self.timed += other.timed;
        self.elapsed_ms += other.elapsed_ms;
        self.elapsed_us += other.elapsed_us;
    }
}

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    url: Text<'a>,
    depth: u32,
    bytes: Option<u64>,
    content_hash: Option<Text<'a>>,
    elapsed_ms: Option<u64>,
    /// Missing in records of version 0.1.
    elapsed_us: Option<u64>,
}

pub fn overview(crawl: &PartSet, temp_dir: &Path) -> Result<Overview, Error> {
    let mut overview = Overview {
        stats: crawl.stats(),
        first_seed: first_seed(crawl)?,
        samples: samples(crawl)?,
        depths: BTreeMap::new(),
        hosts: 0,
        slowest: Vec::new(),
        largest: Vec::new(),
    };
    let mut sums = Partitioned::new(crawl.working_memory() / 2, temp_dir);
    let mut recent = HashMap::<Box<str>, HostTotals>::default();
    let mut pass_on = |recent: &mut HashMap<Box<str>, HostTotals>| {
        recent
            .drain()
            .try_for_each(|(host, sum)| sums.push(host.as_bytes(), bytemuck::bytes_of(&sum)))
    };
    crawl.for_each_record(|line| {
        let record: Record<'_> = line.parse()?;
        *overview.depths.entry(record.depth.min(DEEPEST)).or_default() += 1;
        let totals = HostTotals {
            records: 1,
            bytes: record.content_hash.and(record.bytes).unwrap_or(0),
            timed: record.elapsed_ms.is_some().into(),
            elapsed_ms: record.elapsed_ms.unwrap_or(0),
            elapsed_us: record
                .elapsed_us
                .unwrap_or(record.elapsed_ms.unwrap_or(0).saturating_mul(1000)),
        };
        let host = Parts::of(&record.url).authority;
        match recent.get_mut(host) {
            Some(sum) => sum.add(totals),
            None => _ = recent.insert(host.into(), totals),
        }
        if recent.len() >= HOSTS_AT_ONCE { Ok(pass_on(&mut recent)?) } else { Ok(()) }
    })?;
    pass_on(&mut recent)?;
    sums.for_each_group(|host, sums| {
        let (host, mut totals) = (String::from_utf8_lossy(host), HostTotals::default());
        sums.for_each(|sum| totals.add(bytemuck::pod_read_unaligned(sum)));
        overview.hosts += 1;
        rank(&mut overview.largest, &host, totals, |totals| totals.records as f64);
        if totals.timed > 0 {
            rank(&mut overview.slowest, &host, totals, HostTotals::mean_ms);
        }
        Ok::<_, Error>(())
    })?;
    Ok(overview)
}

fn first_seed(crawl: &PartSet) -> Result<Option<String>, Error> {
    for part in &crawl.parts {
        let mut urls = Urls::open(part)?;
        if let Some(status) = urls.next_in(None, &mut (0..urls.count))? {
            let entry = urls.table.entry(status)?;
            if entry.discovery().is_seed() {
                return Ok(Some(entry.url.to_owned()));
            }
        }
    }
    Ok(None)
}

/// At each moment that any part took a sample, the sum of every part's latest.
fn samples(crawl: &PartSet) -> Result<Vec<Sample>, Error> {
    let mut taken = Vec::new();
    for (index, part) in crawl.parts.iter().enumerate() {
        let timeline = Timeline::open(&part.dir, part.manifest.timeline_bytes, Access::Read)?;
        let last = Sample::of(&part.manifest.stats);
        taken.extend(timeline.samples()?.into_iter().chain([last]).map(|sample| (index, sample)));
    }
    taken.sort_by_key(|(_, sample)| sample.elapsed_ms);
    let mut latest = vec![Sample::default(); crawl.parts.len()];
    let sums = taken.into_iter().map(|(index, sample)| {
        latest[index] = sample;
        latest.iter().fold(Sample::default(), add_sample)
    });
    Ok([Sample::default()].into_iter().chain(sums).collect())
}

fn add_sample(sum: Sample, part: &Sample) -> Sample {
    let by_urls = |one, other| mean((one, sum.urls.seen), (other, part.urls.seen));
    Sample {
        elapsed_ms: sum.elapsed_ms.max(part.elapsed_ms),
        urls: sum.urls + part.urls,
        bytes: sum.bytes + part.bytes,
        fill: by_urls(sum.fill, part.fill),
        estimated_rate: by_urls(sum.estimated_rate, part.estimated_rate),
        predicted_rate: part
            .predicted_rate
            .map(|rate| by_urls(sum.predicted_rate.unwrap_or(rate), rate))
            .or(sum.predicted_rate),
        observed_rate: by_urls(sum.observed_rate, part.observed_rate),
    }
}

/// Puts a host in its place in a ranking: the highest score first, and then by name.
fn rank(
    ranking: &mut Vec<(String, HostTotals)>,
    host: &str,
    totals: HostTotals,
    score: impl Fn(&HostTotals) -> f64,
) {
    let place =
        ranking.partition_point(|(name, other)| (-score(other), &**name) < (-score(&totals), host));
    if place < RANKED {
        ranking.insert(place, (host.to_owned(), totals));
        ranking.truncate(RANKED);
    }
}

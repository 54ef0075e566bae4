use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use url::Url;

use super::budget::{Budget, Resources, SPOOL};
use super::error::Error;
use super::gate::RequestGate;
use super::options::Options;
use super::request_limit::RequestLimit;
use super::slow_lane::SlowLane;
use crate::disk::PinnedPath;
use crate::fetch::{Network, Resolver};
use crate::layout::CrawlDir;
use crate::link::{Fingerprinter, Scope};
use crate::memory::{Credit, Trimmer, check_limit};
use crate::output::is_among;
use crate::parse::Extractor;
use crate::spill::Spool;

/// The checked settings of a run, and what its threads share.
#[derive(Clone)]
pub struct CrawlContext {
    pub options: Options,
    /// Every write goes through this, never through `options.directory`.
    pub dir: CrawlDir,
    pub scratch: Arc<PinnedPath>,
    pub budget: Budget,
    pub scope: Scope,
    pub fingerprinter: Fingerprinter,
    pub gate: Arc<RequestGate>,
    pub network: Arc<Network>,
    /// The program's own, in place of the usual.
    pub resolver: Option<Resolver>,
    pub extractor: Option<Arc<Extractor>>,
    /// A permit is a kibibyte of `budget.heavy_bytes`.
    pub heavy: Arc<Semaphore>,
    pub request_limit: Arc<RequestLimit>,
    pub slow_lane: Arc<SlowLane>,
    /// The fetch threads add the time that they work, and the engine takes it.
    pub busy_micros: Arc<AtomicU64>,
    /// Each thread takes a copy.
    pub trimmer: Trimmer,
    /// See [`Self::now`].
    pub started: Instant,
}

impl CrawlContext {
    /// Checks the settings and touches no file of the crawl. [`Self::for_crawl`] completes it.
    pub fn new(options: Options, resources: Resources) -> Result<Self, Error> {
        check_ranges(&options)?;
        let budget = Budget::new(&options, resources);
        let unverified = options.hosts.iter().filter(|(_, host)| host.verify_tls == Some(false));
        let network = Network::new(
            &options.fetch,
            options.politeness.max_bandwidth,
            unverified.map(|(name, _)| name.clone()).collect(),
            budget.network,
            Credit::new(budget.credit),
        );
        let network = Arc::new(network.map_err(|(key, cause)| Error::setting(key, cause))?);
        let output = &options.output;
        let extractor =
            output.extracts().then(|| Extractor::new(&output.extraction()).map(Arc::new));
        let heavy = Arc::new(Semaphore::new((budget.heavy_bytes >> 10) as usize));
        let dir = CrawlDir::named(&options.directory);
        Ok(Self {
            scratch: dir.scratch().into(),
            dir,
            budget,
            scope: Scope::new(options.scope.clone(), options.assets(), options.politeness.nofollow),
            fingerprinter: Fingerprinter::new(&options.scope.ignore_params, 0),
            gate: Arc::new(RequestGate::new(&options, Arc::clone(&network))?),
            network,
            resolver: None,
            extractor: extractor.transpose().map_err(|error| Error::setting("extract", error))?,
            request_limit: Arc::new(RequestLimit::new(&budget, &heavy)),
            slow_lane: Arc::new(SlowLane::new([
                budget.workers + budget.extra_workers,
                budget.requests_on_credit,
            ])),
            busy_micros: Arc::default(),
            heavy,
            trimmer: Trimmer::new(options.memory_limit),
            started: Instant::now(),
            options,
        })
    }

    /// The same settings, network and clock for the crawl in `dir`, which has this hash seed.
    pub fn for_crawl(&self, dir: &CrawlDir, hash_seed: u64) -> Self {
        let fingerprinter = Fingerprinter::new(&self.options.scope.ignore_params, hash_seed);
        Self { dir: dir.clone(), scratch: dir.scratch().into(), fingerprinter, ..self.clone() }
    }

    /// The extractor, unless `output.only` leaves the URL out.
    pub fn extractor_for(&self, url: &Url) -> Option<&Extractor> {
        self.extractor.as_deref().filter(|_| is_among(&self.options.output.only, url))
    }

    /// The time since the run began, in which the scheduler counts.
    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn spool(&self) -> Spool {
        Spool::new(Arc::clone(&self.scratch), SPOOL)
    }
}

fn check_ranges(options: &Options) -> Result<(), Error> {
    check_limit(options.memory_limit).map_err(|cause| Error::setting("memory_limit", cause))?;
    let Options { politeness, visited, .. } = options;
    let rate = visited.false_positive_rate;
    let no_slots = options.hosts.values().any(|host| host.host_concurrency == Some(0));
    let faults = [
        (options.fetch.workers == 0, "fetch.workers", "must be at least 1"),
        (politeness.host_concurrency == 0 || no_slots, "host_concurrency", "must be at least 1"),
        (
            politeness.max_rate.is_some_and(|rate| rate.is_nan() || rate < 1e-6),
            "politeness.max_rate",
            "must be above 0",
        ),
        (options.scope.max_redirects > 1000, "scope.max_redirects", "must be at most 1000"),
        (!(rate > 0.0 && rate < 1.0), "visited.false_positive_rate", "must lie between 0 and 1"),
        (visited.shards == 0, "visited.shards", "must be at least 1"),
    ];
    let fault = faults.into_iter().find(|&(is_wrong, ..)| is_wrong);
    fault.map_or(Ok(()), |(_, key, cause)| Err(Error::setting(key, cause)))
}

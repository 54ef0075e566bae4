use std::collections::BTreeMap;

use std::sync::Arc;
use std::time::Instant;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::Semaphore;
use twox_hash::XxHash3_64;
use url::Url;

use super::budget::{Budget, SPOOL};
use super::slots::RequestSlots;
use super::{Error, Options};
use crate::disk::PinnedPath;
use crate::fetch::{Guard, Network, Resolver, system_resolver};
use crate::layout::CrawlDir;
use crate::link::{Identity, Scope};
use crate::memory::{Trimmer, check_limit};
use crate::parse::{Extractor, agent_token};
use crate::store::Spool;
use crate::visited::{Fingerprint, VisitedMap};

/// The checked settings of a run, and what its threads share.
#[derive(Clone)]
pub struct CrawlContext {
    pub options: Options,
    /// Every write goes through this, never through `options.directory`.
    pub dir: CrawlDir,
    pub budget: Budget,
    pub scope: Scope,
    pub guard: Guard,
    pub network: Arc<Network>,
    pub resolver: Resolver,
    pub extractor: Option<Arc<Extractor>>,
    /// A permit is a kibibyte of `budget.heavy_bytes`.
    pub heavy: Arc<Semaphore>,
    pub slots: Arc<RequestSlots>,
    /// Each thread takes a copy.
    pub trimmer: Trimmer,
    /// The headers of each `[hosts]` table that has any.
    pub host_headers: BTreeMap<String, HeaderMap>,
    pub hash_seed: u64,
    /// Times in the frontier count from here.
    pub started: Instant,
    identity: Identity,
    scratch: Arc<PinnedPath>,
}

impl CrawlContext {
    pub fn new(options: Options) -> Result<Self, Error> {
        let budget = Budget::new(&options);
        Self::within(options, budget)
    }

    pub fn within(options: Options, budget: Budget) -> Result<Self, Error> {
        check_ranges(&options)?;
        let network =
            Network::new(&options.fetch, options.politeness.max_bandwidth, budget.network);
        let network = network.map_err(|(key, cause)| Error::setting(key, cause))?;
        let host_headers = host_headers(&options)?;
        for (host, headers) in &host_headers {
            if let Ok(url) = Url::parse(&format!("http://{host}")) {
                network.credentials.add(&url, headers.keys().cloned());
            }
        }
        let output = &options.output;
        let extractor = output
            .extracts()
            .then(|| Extractor::new(output.content, &output.extract).map(Arc::new));
        let heavy = Arc::new(Semaphore::new((budget.heavy_bytes >> 10) as usize));
        Ok(Self {
            budget,
            scope: Scope::new(options.scope.clone(), options.assets(), options.politeness.nofollow),
            guard: Guard::new(&options.fetch.allow_networks),
            network: Arc::new(network),
            resolver: system_resolver(),
            extractor: extractor.transpose().map_err(|error| Error::setting("extract", error))?,
            slots: Arc::new(RequestSlots::new(&budget, &heavy)),
            heavy,
            trimmer: Trimmer::new(options.memory_limit),
            host_headers,
            hash_seed: 0,
            started: Instant::now(),
            identity: Identity::new(&options.scope.ignore_params),
            scratch: CrawlDir::named(&options.directory).scratch().into(),
            dir: CrawlDir::named(&options.directory),
            options,
        })
    }

    /// The same context, network and clock for the files in `dir`.
    pub fn moved_to(&self, dir: &CrawlDir) -> Self {
        Self { dir: dir.clone(), scratch: dir.scratch().into(), ..self.clone() }
    }

    /// The fingerprint of a URL's identity. `buffer` only saves an allocation.
    pub fn fingerprint(&self, url: &Url, buffer: &mut Vec<u8>) -> Fingerprint {
        self.identity.write(url, buffer);
        Fingerprint::of(self.hash_seed, buffer)
    }

    /// Refuses to resume without the proxy that the environment gave the run before.
    pub fn check_proxies(&self, earlier: [bool; 2]) -> Result<(), Error> {
        match self.network.proxies.check_resume(earlier) {
            Err((key, cause)) if self.options.fetch.proxy_from_env => {
                Err(Error::setting(key, cause))
            }
            _ => Ok(()),
        }
    }

    pub fn agent(&self) -> &str {
        agent_token(&self.options.fetch.user_agent)
    }

    pub fn scratch(&self) -> &PinnedPath {
        &self.scratch
    }

    pub fn spool(&self) -> Spool {
        Spool::new(Arc::clone(&self.scratch), SPOOL)
    }

    /// A map for this run alone, which starts small and grows up to `memory`.
    pub fn scratch_map(&self, memory: u64) -> VisitedMap {
        VisitedMap::growing(&self.scratch, memory)
    }

    /// A hash of every setting that decides whether a URL is skipped.
    pub fn verdict_settings(&self) -> u64 {
        let Options { scope, politeness, fetch, .. } = &self.options;
        let patterns = [&scope.include, &scope.exclude]
            .map(|list| list.iter().map(regex::Regex::as_str).collect::<Vec<_>>());
        let routes = self.network.proxies.env_routes();
        let routes = routes.map_or(fetch.proxy.is_some().into(), serde_json::Value::String);
        let settings = serde_json::json!([
            [scope.check_external, self.options.assets(), politeness.robots, politeness.nofollow],
            [scope.max_url_length, scope.max_path_depth, scope.max_repeated_segments],
            (
                scope.stay_in,
                patterns,
                scope.max_depth,
                scope.max_pages_per_host,
                scope.max_redirects
            ),
            fetch.allow_networks.iter().map(ToString::to_string).collect::<Vec<_>>(),
            (self.agent(), routes),
        ]);
        XxHash3_64::oneshot(settings.to_string().as_bytes())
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

fn host_headers(options: &Options) -> Result<BTreeMap<String, HeaderMap>, Error> {
    let mut tables = BTreeMap::<String, HeaderMap>::new();
    for (host, settings) in &options.hosts {
        for (name, secret) in &settings.headers {
            let key = || format!("hosts.\"{host}\".headers.{name}");
            let name = HeaderName::try_from(name).map_err(|error| Error::setting(key(), error))?;
            let value = HeaderValue::try_from(secret.expose());
            let mut value = value.map_err(|error| Error::setting(key(), error))?;
            value.set_sensitive(true);
            tables.entry(host.clone()).or_default().insert(name, value);
        }
    }
    Ok(tables)
}

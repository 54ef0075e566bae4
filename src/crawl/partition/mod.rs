//! All the state of a crawl as one value: journal, visited set, frontier and outputs.
//!
//! It is synchronous and does no networking. URLs come in through `admit`, `feed` moves queued ones
//! from the ledger to the frontier, `dispatch` turns them into jobs, and `handle_outcome` takes the outcomes.

mod admit;
mod checkpoint;
mod deferred;
mod dispatch;
mod feed;
mod handle_outcome;
mod host_store;
mod hosts;
mod member;
mod outage;
mod reconcile;
mod record;
mod rewrite;
mod robots;
mod seed_scope;
mod seeds;
mod site;
mod verify;

use std::sync::Arc;
use std::time::Duration;

use self::checkpoint::Saving;
use self::deferred::DeferredLookups;
pub use self::dispatch::Step;
use self::feed::Round;
use self::member::Member;
use self::outage::Outage;

use self::host_store::HostStore;
pub use self::seed_scope::SeedScope;
use self::site::HostState;
use self::verify::Verifier;
use super::job::{RobotsJob, Task};
use super::logins::Logins;

use super::context::CrawlContext;
use super::run::PageSink;

use super::{Error, Handle, Progress};
use crate::frontier::Frontier;
use crate::layout::{Fixed, Limits, Manifest, Timeline, move_staged};
use crate::output::Outputs;
use crate::store::{Access, Spool, UrlStatus, UrlTable};
use crate::visited::{Fingerprint, MAX_BATCH, VisitedMap};

pub struct Partition {
    context: Arc<CrawlContext>,
    handle: Handle,
    /// What the next checkpoint will say. Its statistics are kept current.
    manifest: Manifest,
    register: UrlTable,
    /// From a fingerprint to its [`Known`].
    visited: VisitedMap,
    deferred: DeferredLookups,
    outputs: Outputs,
    timeline: Timeline,
    seed_scope: SeedScope,
    /// Seeds that wait for one that the stored crawl also has.
    held_seeds: Option<Spool>,
    frontier: Frontier<HostState, RobotsJob, Task>,
    store: HostStore,
    round: Round,
    outage: Outage,
    /// Counts the times that a queued URL may have changed, so that a job can tell if its copy is old.
    revisions: u64,
    /// URLs with a record that more references have reached, until that is passed on.
    revised_records: Vec<u64>,
    /// An earlier run may have asked any host a moment ago.
    is_resumed: bool,
    opened_at: Duration,
    /// This run's records and body bytes.
    written: (u64, u64),
    saving: Saving,
    verifier: Option<Verifier>,
    pub logins: Logins,
    pub on_page: Option<PageSink>,
    /// Last, so that its uplink is dropped once every file is closed.
    member: Option<Member>,
}

/// What the visited set keeps for a URL: its number, and the slot's `revisable` flag.
#[derive(Clone, Copy, Debug)]
pub struct Known(pub u64);

impl Known {
    pub fn new(number: u64, slot: UrlStatus) -> Self {
        Self(number << 1 | u64::from(slot.revisable))
    }

    pub fn number(self) -> u64 {
        self.0 >> 1
    }

    fn is_revisable(self) -> bool {
        self.0 & 1 == 1
    }
}

impl Partition {
    /// Opens the crawl at its last checkpoint. The caller holds its lock.
    pub fn open(context: Arc<CrawlContext>, handle: Handle) -> Result<Self, Error> {
        let (options, budget) = (&context.options, &context.budget);
        let (dir, state) = (&context.dir, context.dir.state());
        let (files, mut manifest) = Manifest::open_existing(dir)?;
        move_staged(dir, &mut manifest)?;
        manifest.fixed = Fixed::of(options);
        manifest.limits = Limits::of(options);
        manifest.env_proxies = context.network.proxies.env_schemes();
        let is_resumed = manifest.register.journal_bytes > 0;
        if !is_resumed {
            manifest.judged_under = Some(context.verdict_settings());
            manifest.sitemaps = options.scope.sitemaps;
        }
        let stats = &mut manifest.stats;
        (stats.hosts_down, stats.down_hosts) = Default::default();
        let progress = handle.progress();
        let mut partition = Self {
            register: UrlTable::open(&state, manifest.register, Access::Write)?,
            visited: VisitedMap::open_in(
                dir.visited(),
                &options.visited,
                budget.visited_bytes,
                &manifest.visited,
            )?,
            outputs: Outputs::open(dir.root(), &state, &options.output, manifest.outputs)?,
            timeline: Timeline::open(dir, manifest.timeline_bytes, Access::Write)?,
            seed_scope: SeedScope::open(Arc::clone(&context), manifest.seeds_bytes)?,
            held_seeds: (is_resumed && options.require_shared_seed).then(|| context.spool()),
            frontier: Frontier::new(
                budget.hosts,
                options.politeness.address_concurrency,
                context.scratch().clone(),
            ),
            store: HostStore::new(&context)?,
            deferred: DeferredLookups::default(),
            round: Round::default(),
            outage: Outage::default(),
            revisions: 0,
            revised_records: Vec::new(),
            is_resumed,
            opened_at: context.started.elapsed(),
            written: (progress.pages, progress.bytes),
            saving: Saving::new(files, &manifest, context.started.elapsed()),
            verifier: None,
            logins: Logins::default(),
            on_page: None,
            member: None,
            manifest,
            handle,
            context,
        };
        partition.restore_visited()?;
        Ok(partition)
    }

    /// Puts back the URLs that the visited set held only in memory.
    fn restore_visited(&mut self) -> Result<(), Error> {
        let mut batch = Vec::with_capacity(MAX_BATCH);
        for number in self.manifest.visited.spilled()..self.register.len() {
            let slot = self.register.slot(number)?;
            batch.push((Fingerprint::from_bytes(slot.key), Known::new(number, slot).0));
            if batch.len() == MAX_BATCH {
                self.visited.restore(&batch)?;
                batch.clear();
            }
        }
        Ok(self.visited.restore(&batch)?)
    }

    pub fn progress(&self) -> Progress {
        let (pages, bytes) = self.written;
        Progress { urls: self.manifest.stats.urls, pages, bytes, ..Progress::default() }
    }

    /// For how long the network has been gone.
    pub fn outage_lasted(&self, now: Duration) -> Duration {
        self.outage.since().map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }
}

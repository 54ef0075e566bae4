//! All the state of a crawl as one value. It passes values between its parts, and alone decides
//! when they are saved.
//!
//! This file opens, reconciles, saves and closes it, and `jobs` turns its URLs into records.

mod jobs;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::admission::{Admission, Retries};
use super::checkpoint::{Checkpointer, CommitListener};
use super::context::CrawlContext;
use super::error::Error;
use super::handle::Handle;
use super::intake::{Intake, LinkRouter};
use super::options::Seed;
use super::refill::Refill;
use super::seed_scope::SeedScope;
use super::stats::{Stats, Status};
use crate::config::{Pending, StoredSettings};
use crate::fetch::{ErrorCode, RetryPolicy};
use crate::frontier::{Delay, HostPace, Scheduler, SchedulerSettings, SchedulerSizes, Sitemaps};
use crate::layout::{Manifest, Timeline, compact, move_staged};
use crate::link::{Parts, Role, Via};
use crate::output::Outputs;
use crate::process::HeldResults;
use crate::store::{Access, LogReader, Unsynced};
use crate::urldb::{Candidate, DeferredLookups, UrlDb, UrlDbSizes, UrlId, UrlTable};
use crate::visited::{FingerprintBytes, VisitedMap};

/// What the code around a partition adds to it.
#[derive(Default)]
pub struct Extensions {
    pub listener: Option<Box<dyn CommitListener>>,
    /// For a partition that has only some of the crawl's hosts.
    pub router: Option<Box<dyn LinkRouter>>,
    /// The scope of seeds that were read elsewhere.
    pub seeds: Option<Arc<Mutex<SeedScope>>>,
}

pub struct Partition {
    context: Arc<CrawlContext>,
    handle: Handle,
    urls: UrlDb,
    deferred: DeferredLookups,
    /// See [`Intake::revised`].
    revised: VecDeque<UrlId>,
    admission: Admission,
    seeds: SeedScope,
    refill: Refill,
    scheduler: Scheduler,
    /// Each with the role and depth that it was requested for.
    held: HeldResults<(Role, u32)>,
    outputs: Outputs,
    /// What the latest checkpoint said, and what the next will add to that.
    manifest: Manifest,
    /// The manifest as this run found it, with this run's settings, until there is a checkpoint.
    unchanged: Option<Vec<u8>>,
    /// This run's records and body bytes.
    written: (u64, u64),
    // These two are last, so that they are dropped once every file is closed.
    checkpointer: Checkpointer,
    router: Option<Box<dyn LinkRouter>>,
}

impl Partition {
    /// Opens the crawl at its last checkpoint. The caller holds its lock.
    pub fn open(
        context: Arc<CrawlContext>,
        handle: Handle,
        extensions: Extensions,
    ) -> Result<Self, Error> {
        let CrawlContext { options, dir, budget, .. } = &*context;
        let (files, mut manifest) = Manifest::open_existing(dir)?;
        move_staged(dir, &mut manifest)?;
        let earlier = std::mem::replace(&mut manifest.settings, StoredSettings::of(options));
        manifest.env_proxies = context.network.proxies.env_schemes();
        (manifest.stats.hosts_down, manifest.stats.down_hosts) = Default::default();
        let unchanged = Some(manifest.to_bytes());
        let mut scheduler = scheduler(&context);
        if manifest.has_urls() {
            manifest.pending.extend(manifest.settings.work_since(&earlier));
            scheduler.assume_requests_until(context.now());
        }
        let sizes = UrlDbSizes { visited: &options.visited, memory: budget.visited_bytes };
        let timeline = Timeline::open(dir, manifest.timeline_bytes, Access::Write)?;
        let progress = handle.progress();
        Ok(Self {
            urls: UrlDb::open(&dir.state(), &manifest.urls, &manifest.stats, sizes)?,
            deferred: DeferredLookups::new(budget.deferred_bytes),
            revised: VecDeque::new(),
            admission: Admission::new(context.scope.clone()),
            seeds: SeedScope::open(&context, manifest.seeds_bytes, extensions.seeds)?,
            refill: Refill::default(),
            scheduler,
            held: HeldResults::new(&context.scratch),
            outputs: Outputs::open(dir, &options.output, &manifest.outputs)?,
            unchanged,
            written: (progress.pages, progress.bytes),
            checkpointer: Checkpointer::new(
                files,
                timeline,
                extensions.listener,
                &manifest,
                context.now(),
            ),
            router: extensions.router,
            manifest,
            handle,
            context,
        })
    }

    /// The URLs as they were found, for a check beside the crawl. Call it before any is changed.
    pub fn stored_urls(&self) -> Result<Option<UrlTable>, Error> {
        let open = || {
            UrlTable::open(&self.context.dir.state(), self.urls.table().as_opened(), Access::Read)
        };
        Ok(self.manifest.has_urls().then(open).transpose()?)
    }

    /// Makes each host wait its delay first, as after a resume.
    pub fn assume_recent_requests(&mut self) {
        self.scheduler.assume_requests_until(self.context.now());
    }

    /// Also lends the deferred links, which only some of its calls take.
    fn intake_and_deferred(&mut self) -> (Intake<'_>, &mut DeferredLookups) {
        let intake = Intake {
            context: &self.context,
            urls: &mut self.urls,
            admission: &self.admission,
            seeds: &mut self.seeds,
            refill: &mut self.refill,
            scheduler: &mut self.scheduler,
            router: self.router.as_deref(),
            stats: &mut self.manifest.stats,
            pending: &mut self.manifest.pending,
            revised: &mut self.revised,
        };
        (intake, &mut self.deferred)
    }

    fn intake(&mut self) -> Intake<'_> {
        self.intake_and_deferred().0
    }

    fn look_up_deferred(&mut self) -> Result<(), Error> {
        let (mut intake, deferred) = self.intake_and_deferred();
        if deferred.is_empty() { Ok(()) } else { intake.look_up_deferred(deferred) }
    }

    /// Whether the stored crawl has this [`crawlable`](crate::link::crawlable) seed.
    pub fn has_seed(&mut self, seed: &Seed) -> Result<bool, Error> {
        let found = self.urls.find(self.context.fingerprinter.of(&seed.url, &mut Vec::new()))?;
        found.map_or(Ok(false), |status| Ok(self.urls.entry(status)?.via == Via::Seed))
    }

    /// See [`Intake::admit_seeds`].
    pub fn add_seeds(&mut self, seeds: &[Seed]) -> Result<(), Error> {
        self.intake().admit_seeds(seeds)?;
        self.save_if_due().map(drop)
    }

    /// See [`Intake::admit_from`].
    pub fn add_links(
        &mut self,
        referrer: Option<&str>,
        chain: &[FingerprintBytes],
        links: &[Candidate<'_>],
    ) -> Result<(), Error> {
        self.intake().admit_from(referrer, chain, links)?;
        self.save_if_full()
    }

    /// The statistics of the seeds, and otherwise those of the latest checkpoint.
    pub fn stats(&self) -> &Stats {
        &self.manifest.stats
    }

    /// Call once the seeds have all been added.
    pub fn end_seeds(&mut self) {
        self.manifest.stats.seeds_loaded = true;
    }

    /// Brings the stored crawl in line with this run's settings, before anything is fetched. Breaks
    /// if the crawl is stopped first; the next run then starts over on it.
    pub fn reconcile(&mut self) -> Result<ControlFlow<()>, Error> {
        let (options, Manifest { stats, pending, .. }) = (&self.context.options, &self.manifest);
        let retries = Retries {
            failed: options.retry_failed && stats.urls.failed > 0,
            statuses: options.retry_statuses.clone(),
            too_large: pending.contains(&Pending::RedoTooLarge)
                && stats.errors.contains_key(ErrorCode::PageTooLarge.name()),
            truncated: pending.contains(&Pending::RedoTruncated),
        };
        for &witness in &self.manifest.witnesses {
            let status = self.urls.status(witness.id)?;
            self.scheduler.add_witness(Parts::of(self.urls.entry(status)?.url), witness)?;
        }
        if options.scope.max_pages_per_host.is_some() && self.count_pages()?.is_break()
            || self.rejudge(&retries)?.is_break()
        {
            return Ok(ControlFlow::Break(()));
        }
        if self.manifest.pending.contains(&Pending::FindSitemaps)
            && self.context.options.scope.sitemaps
        {
            // The guess gives each seed's site a reason to be visited again.
            let mut seeds = LogReader::sequential(0);
            while let Some(seed) = self.seeds.next_logged(&mut seeds)? {
                let origin = Parts::of(&seed).origin().to_owned();
                self.intake().admit_sitemaps(Sitemaps { origin, named: Vec::new() })?;
                self.save_if_full()?;
            }
        }
        self.manifest.pending.retain(|work| *work == Pending::Rejudge);
        Ok(ControlFlow::Continue(()))
    }

    /// Calls `visit` with every URL's id, until the crawl is stopped.
    fn for_each_url(
        &mut self,
        mut visit: impl FnMut(&mut Self, UrlId) -> Result<(), Error>,
    ) -> Result<ControlFlow<()>, Error> {
        for id in (0..self.urls.table().len()).map(UrlId) {
            if self.handle.is_stopping() {
                return Ok(ControlFlow::Break(()));
            }
            visit(self, id)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Tells the scheduler of the records that each host has from earlier runs.
    fn count_pages(&mut self) -> Result<ControlFlow<()>, Error> {
        self.for_each_url(|Self { urls, scheduler, .. }, id| match urls.status(id)? {
            status if status.state.has_record() => {
                scheduler.count_pages(Parts::of(urls.entry(status)?.url), 1)
            }
            _ => Ok(()),
        })
    }

    /// Judges every URL again if the scope has changed, and queues `retries`. Nothing is scheduled.
    fn rejudge(&mut self, retries: &Retries) -> Result<ControlFlow<()>, Error> {
        let changed = self.manifest.pending.contains(&Pending::Rejudge);
        if !changed && *retries == Retries::default() {
            return Ok(ControlFlow::Continue(()));
        }
        let ending = self.for_each_url(|partition, id| {
            partition.intake().rejudge(id, changed, retries)?;
            partition.save_if_full()
        })?;
        if ending.is_continue() {
            self.manifest.pending.remove(&Pending::Rejudge);
        }
        self.refill = Refill::default();
        Ok(ending)
    }

    /// Takes superseded records out of the page files. Breaks if the crawl is stopped first.
    pub fn compact(&mut self) -> Result<ControlFlow<()>, Error> {
        if !self.urls.has_superseded_records() {
            return Ok(ControlFlow::Continue(()));
        }
        self.begin_checkpoint(Status::Running)?;
        let CrawlContext { options, dir, scratch, budget, .. } = &*self.context;
        let scratch_map = || VisitedMap::growing(scratch, budget.heavy_bytes);
        let (files, goes_on) = (self.checkpointer.wait()?, || !self.handle.is_stopping());
        let ending = compact(
            dir,
            &mut self.manifest,
            files,
            options.output.rotate_size,
            scratch_map,
            goes_on,
        )?;
        if ending.is_continue() {
            self.urls.forget_superseded(&self.manifest.stats);
            self.outputs = Outputs::open(dir, &options.output, &self.manifest.outputs)?;
        }
        Ok(ending)
    }

    pub fn checkpoint_every(&mut self, interval: Duration) {
        self.checkpointer.set_interval(interval);
    }

    /// Whether beginning a checkpoint would wait for the one before.
    pub fn is_saving(&self) -> bool {
        self.checkpointer.is_busy()
    }

    fn has_unsaved_work(&self) -> bool {
        self.urls.table().journal_end().0 != self.manifest.urls.table.journal_bytes
            || self.checkpointer.has_news()
    }

    fn is_full(&self) -> bool {
        self.urls.table().pending() >= self.context.budget.pending_changes
    }

    fn save_if_full(&mut self) -> Result<(), Error> {
        if self.is_full() { self.begin_checkpoint(Status::Running) } else { Ok(()) }
    }

    /// Returns when unsaved work will be due.
    fn save_if_due(&mut self) -> Result<Option<Duration>, Error> {
        let due = self.has_unsaved_work().then(|| self.checkpointer.due());
        match due {
            Some(due) if self.is_full() || self.context.now() >= due => {
                self.begin_checkpoint(Status::Running).map(|()| None)
            }
            due => Ok(due),
        }
    }

    fn begin_checkpoint(&mut self, status: Status) -> Result<(), Error> {
        self.look_up_deferred()?;
        self.checkpointer.wait()?;
        let mut unsynced = Unsynced::default();
        self.manifest.urls = self.urls.mark(&mut self.manifest.stats, &mut unsynced)?;
        self.commit(status, unsynced)
    }

    /// The rest of a checkpoint whose URLs are marked.
    fn commit(&mut self, status: Status, mut unsynced: Unsynced) -> Result<(), Error> {
        self.note_down_hosts();
        self.manifest.seeds_bytes = self.seeds.mark(&mut unsynced)?;
        let outputs = self.outputs.mark(&mut unsynced)?;
        self.checkpointer.begin(
            &mut self.manifest,
            outputs,
            unsynced,
            status,
            self.context.now(),
        )?;
        self.handle.set_stats(&self.manifest.stats);
        self.unchanged = None;
        Ok(())
    }

    fn note_down_hosts(&mut self) {
        let (count, examples) = self.scheduler.down_hosts();
        (self.manifest.stats.hosts_down, self.manifest.stats.down_hosts) =
            (count, examples.to_vec());
    }

    /// Saves the crawl with its final status. A run that changed nothing leaves the date as it was.
    pub fn close(mut self, status: Status) -> Result<Stats, Error> {
        self.note_down_hosts();
        self.manifest.stats.status = status;
        let is_changed = self.has_unsaved_work()
            || self.urls.table().was_slow_to_open()
            || self.unchanged != Some(self.manifest.to_bytes());
        self.manifest.is_closed = true;
        if is_changed {
            self.begin_checkpoint(status)?;
            self.checkpointer.wait()?;
            self.urls.release_replaced_runs();
        } else {
            self.checkpointer.wait()?.write(&self.manifest.to_bytes())?;
        }
        Ok(self.manifest.stats)
    }

    /// Saves the journal and the outputs, and leaves the rest to be rebuilt.
    pub fn close_without_derived(mut self) -> Result<(), Error> {
        self.checkpointer.wait()?;
        // Pages whose links are not all dealt with must be fetched again.
        if self.deferred.is_empty() && self.revised.is_empty() {
            let mut unsynced = Unsynced::default();
            self.manifest.urls =
                self.urls.mark_without_derived(&mut self.manifest.stats, &mut unsynced)?;
            self.commit(Status::Running, unsynced)?;
        }
        self.checkpointer.wait().map(drop)
    }
}

fn scheduler(context: &CrawlContext) -> Scheduler {
    let CrawlContext { options, budget, .. } = context;
    let network = Arc::clone(&context.network);
    let paces = options.hosts.iter().map(|(name, host)| {
        (
            name.clone(),
            HostPace {
                delay: Delay::of(host.delay, host.auto_delay),
                concurrency: host.host_concurrency,
            },
        )
    });
    let settings = SchedulerSettings {
        politeness: options.politeness.clone(),
        hosts: paces.collect(),
        retries: RetryPolicy { retries: options.fetch.retries },
        max_pages_per_host: options.scope.max_pages_per_host,
        sitemaps: options.scope.sitemaps,
        is_resolved_by_proxy: Box::new(move |https, host| network.proxies.resolves(https, host)),
    };
    let sizes = SchedulerSizes {
        hosts: budget.hosts,
        host_index_bytes: budget.host_index_bytes,
        robots_bytes: budget.robots_bytes,
        scratch: Arc::clone(&context.scratch),
        hash_seed: context.fingerprinter.seed(),
    };
    Scheduler::new(settings, sizes)
}

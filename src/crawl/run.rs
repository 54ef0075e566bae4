use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use url::Url;

use super::budget::Resources;
use super::context::CrawlContext;
use super::delivery::{PageDelivery, PageSink};
use super::driven::Driven;
use super::engine::Engine;
use super::error::Error;
use super::handle::Handle;
use super::options::{Options, Seed, Seeds};
use super::partition::{Extensions, Partition};
use super::seed_feed::SeedFeed;
use super::stats::{Progress, Stats, Status, Summary};
use super::verify::Verifier;
use crate::fetch::Resolver;
use crate::frontier::Limiter;
use crate::layout::{Claim, CrawlDir, Manifest};
use crate::link::crawlable;
use crate::output::{Page, PageFiles};
use crate::spill::Spool;
use crate::store::{remove_if_present, write_atomically};

type Notify = Box<dyn FnOnce() + Send>;

/// A crawl that holds its directory and is ready to run.
pub struct Crawl {
    context: CrawlContext,
    page_sinks: Vec<PageSink>,
    seeds_loaded: Option<Notify>,
    handle: Handle,
    claim: Claim,
}

impl Crawl {
    /// Checks `options`, and creates their directory or takes up the crawl that is in it.
    pub fn open(options: Options) -> Result<Self, Error> {
        let resources = Resources::of(&options);
        let context = CrawlContext::new(options, resources)?;
        let claim =
            Claim::take(&context.options, |stored| match context.options.fetch.proxy_from_env {
                true => context
                    .network
                    .proxies
                    .check_resume(stored.env_proxies)
                    .map_err(|(key, cause)| Error::setting(key, cause)),
                false => Ok(()),
            })?;
        Ok(Self {
            context: context.for_crawl(&claim.dir, claim.manifest.hash_seed),
            page_sinks: Vec::new(),
            seeds_loaded: None,
            handle: Handle::new(claim.manifest.stats.clone()),
            claim,
        })
    }

    /// Whether the directory already held URLs.
    pub fn is_resumed(&self) -> bool {
        self.claim.manifest.has_urls()
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Resolves host names with `resolver` in place of the system's. The address guard still holds.
    pub fn resolve_with(&mut self, resolver: Resolver) {
        self.context.resolver = Some(resolver);
    }

    /// Calls `sink` with each record once it is committed, on a thread of the crawl's. If `sink` falls
    /// behind, the crawl waits. Each call adds a sink to those before it.
    ///
    /// A record is handed over at most once. A kill can fall between its commit and the call, so
    /// after one, only the page files are sure to have every record.
    pub fn on_page(&mut self, sink: impl FnMut(Page) + Send + 'static) {
        self.page_sinks.push(Box::new(sink));
    }

    /// Calls `notify` once every seed has been read and accepted.
    pub fn on_seeds_loaded(&mut self, notify: impl FnOnce() + Send + 'static) {
        self.seeds_loaded = Some(Box::new(notify));
    }

    /// Keeps `bytes` in the file `state/NAME`, atomically.
    pub fn save_note(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        Ok(write_atomically(&self.dir().state().join(name), bytes)?)
    }

    pub(crate) fn dir(&self) -> &CrawlDir {
        &self.claim.dir
    }

    /// Whether a record can hold much of its page.
    pub(super) fn has_large_records(&self) -> bool {
        self.context.extractor.is_some() || self.context.options.hooks.reads_responses()
    }

    /// Adds `seeds` and crawls until the work, a limit or [`Handle::stop`] ends it. It blocks, so
    /// async code should use [`Self::stream`].
    pub fn run(self, seeds: Seeds) -> Result<Summary, Error> {
        let must_share_a_seed = self.is_resumed() && self.context.options.require_shared_seed;
        let Self { mut context, page_sinks, seeds_loaded, handle, claim } = self;
        context.started = Instant::now();
        let files = PageFiles::new(claim.dir.root(), context.options.output.compress);
        let mut run = Run {
            delivery: (!page_sinks.is_empty()).then(|| PageDelivery::new(files, page_sinks)),
            feed: SeedFeed::start(seeds)?,
            held_seeds: must_share_a_seed.then(|| context.spool()),
            context: Arc::new(context),
            seeds_loaded,
            handle,
        };
        let summary = run.rebuilding_if_need_be();
        remove_if_present(&run.context.scratch).ok();
        summary
    }
}

/// What outlives a rebuild of the derived state.
struct Run {
    context: Arc<CrawlContext>,
    handle: Handle,
    delivery: Option<PageDelivery>,
    feed: SeedFeed,
    /// Seeds that wait for one that the stored crawl also has.
    held_seeds: Option<Spool>,
    seeds_loaded: Option<Notify>,
}

impl Run {
    fn rebuilding_if_need_be(&mut self) -> Result<Summary, Error> {
        let before = self.handle.stats();
        let first = self.attempt();
        let stats = match first.as_ref().err().and_then(Error::damaged_derived_file) {
            None => first?,
            Some(path) => {
                tracing::warn!("{} is damaged; rebuilding it from the journal", path.display());
                let (mut files, mut manifest) = Manifest::open_existing(&self.context.dir)?;
                manifest.urls.forget_derived();
                files.reset(&manifest.to_bytes())?;
                self.attempt()?
            }
        };
        let already_finished =
            before.status == Status::Finished && stats.updated_at == before.updated_at;
        Ok(Summary {
            stats,
            pages: self.handle.progress().pages,
            elapsed: self.context.now(),
            already_finished,
        })
    }

    fn attempt(&mut self) -> Result<Stats, Error> {
        let listener = self.delivery.clone().map(|delivery| Box::new(delivery) as _);
        let extensions = Extensions { listener, ..Extensions::default() };
        let mut partition =
            Partition::open(Arc::clone(&self.context), self.handle.clone(), extensions)?;
        match self.crawl(&mut partition) {
            Ok(status) => partition.close(status),
            Err(error) if error.damaged_derived_file().is_some() => {
                partition.close_without_derived().and(Err(error))
            }
            // The state is whole, since hooks run on other threads.
            Err(error @ Error::Hook(_)) => partition.close(Status::Interrupted).and(Err(error)),
            // A write may have stopped half way, so the last checkpoint must stay the last.
            Err(error) => Err(error),
        }
    }

    fn crawl(&mut self, partition: &mut Partition) -> Result<Status, Error> {
        let mut engine = Engine::new(&self.context, self.handle.clone())?;
        let verify = |table| Verifier::start(table, self.handle.clone(), engine.sender());
        let verifier = partition.stored_urls()?.map(verify).transpose()?;
        if self.load_seeds(partition)?.is_break()
            || partition.reconcile()?.is_break()
            || partition.compact()?.is_break()
        {
            return Ok(Status::Interrupted);
        }
        let status = engine.run(partition)?;
        if status == Status::Interrupted {
            return Ok(status);
        }
        verifier.map_or(Ok(()), Verifier::wait)?;
        engine.finish()?;
        Ok(if partition.compact()?.is_break() { Status::Interrupted } else { status })
    }

    /// The scope depends on every seed, so all are read before anything is fetched.
    fn load_seeds(&mut self, partition: &mut Partition) -> Result<ControlFlow<()>, Error> {
        while self.feed.advance()? {
            if self.handle.is_stopping() {
                return Ok(ControlFlow::Break(()));
            }
            let mut seeds = Vec::with_capacity(self.feed.current.len());
            for seed in &self.feed.current {
                self.context.gate.add_login(&seed.url)?;
                seeds.extend(crawlable(seed.url.clone()).map(|url| Seed { url, ..*seed }));
            }
            self.add_or_hold(partition, &seeds)?;
            self.feed.current.clear();
            self.handle
                .set_progress(Progress { limiter: Limiter::LoadingSeeds, ..partition.progress() });
        }
        // After a rebuild this comes round again, with the seeds already accepted.
        let any_given = std::mem::take(&mut self.feed.any_given);
        if self.held_seeds.take().is_some() && any_given {
            return Err(Error::OtherSeeds { dir: self.context.options.directory.clone() });
        }
        let stats = partition.stats();
        if stats.seeds == 0 || !(any_given || stats.seeds_loaded) {
            return Err(Error::NoSeeds);
        }
        partition.end_seeds();
        self.seeds_loaded.take().into_iter().for_each(|notify| notify());
        Ok(ControlFlow::Continue(()))
    }

    fn add_or_hold(&mut self, partition: &mut Partition, seeds: &[Seed]) -> Result<(), Error> {
        let Some(held) = &mut self.held_seeds else { return partition.add_seeds(seeds) };
        let mut is_shared = false;
        for seed in seeds {
            is_shared = is_shared || partition.has_seed(seed)?;
            held.push(&[
                if seed.trusted { b"+" } else { b"-" },
                seed.url.as_str().as_bytes(),
                b"\n",
            ])?;
        }
        if is_shared {
            held.for_each(|block| {
                let seed = |line: &str| {
                    Some(Seed { url: Url::parse(&line[1..]).ok()?, trusted: line.starts_with('+') })
                };
                partition.add_seeds(
                    &String::from_utf8_lossy(block).lines().filter_map(seed).collect::<Vec<_>>(),
                )
            })?;
            self.held_seeds = None;
        }
        Ok(())
    }
}

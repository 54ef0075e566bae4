use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::engine::Engine;
use super::logins::Logins;

use super::context::CrawlContext;
use super::partition::Partition;
use super::seed_feed::SeedFeed;
use super::{Error, Handle, Limiter, Options, Progress, Seeds, Stats, Status, Summary};
use crate::fetch::Resolver;
use crate::layout::{Claim, CrawlDir, Manifest};
use crate::output::Page;
use crate::store::{remove_if_present, write_atomically};

pub(super) type PageSink = Box<dyn FnMut(Page) + Send>;

/// A crawl that holds its directory and is ready to run.
pub struct Crawl {
    context: CrawlContext,
    is_resumed: bool,
    hooks: Hooks,
    handle: Handle,
    claim: Claim,
}

#[derive(Default)]
struct Hooks {
    seeds_loaded: Option<Box<dyn FnOnce() + Send>>,
    page: Option<PageSink>,
}

impl Crawl {
    /// Checks `options`, and creates their directory or takes up the crawl that is in it.
    pub fn open(options: Options) -> Result<Self, Error> {
        let context = CrawlContext::new(options)?;
        let claim = Claim::take(&context.options)?;
        let (mut context, manifest) = (context.moved_to(&claim.dir), &claim.manifest);
        context.check_proxies(manifest.env_proxies)?;
        context.hash_seed = manifest.hash_seed;
        let (is_resumed, handle) =
            (manifest.register.journal_bytes > 0, Handle::new(manifest.stats.clone()));
        Ok(Self { context, is_resumed, hooks: Hooks::default(), handle, claim })
    }

    /// Whether the directory already held URLs.
    pub fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Resolves host names with `resolver` in place of the system's. The address guard still holds.
    pub fn resolve_with(&mut self, resolver: Resolver) {
        self.context.resolver = resolver;
    }

    /// Calls `sink` with each record as it is written. The crawl waits while it runs.
    pub fn on_page(&mut self, sink: impl FnMut(Page) + Send + 'static) {
        self.hooks.page = Some(Box::new(sink));
    }

    /// Calls `notify` once every seed has been read and accepted.
    pub fn on_seeds_loaded(&mut self, notify: impl FnOnce() + Send + 'static) {
        self.hooks.seeds_loaded = Some(Box::new(notify));
    }

    /// Keeps `bytes` in the file `state/NAME`, atomically.
    pub fn save_note(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        Ok(write_atomically(&self.claim.dir.state().join(name), bytes)?)
    }

    pub(crate) fn dir(&self) -> &CrawlDir {
        &self.claim.dir
    }

    pub(super) fn extracts(&self) -> bool {
        self.context.extractor.is_some()
    }

    /// Adds `seeds` and crawls until the work, a limit or [`Handle::stop`] ends it. It blocks, so
    /// async code should use [`Self::stream`].
    pub fn run(self, seeds: Seeds) -> Result<Summary, Error> {
        let Self { mut context, hooks, handle, claim, .. } = self;
        context.started = Instant::now();
        let feed = SeedFeed::start(seeds)?;
        let mut run =
            Run { context: Arc::new(context), hooks, handle, feed, logins: Logins::default() };
        let summary = run.rebuilding_if_need_be();
        remove_if_present(run.context.scratch()).ok();
        drop(claim);
        summary
    }
}

/// What outlives a rebuild of the derived state.
struct Run {
    context: Arc<CrawlContext>,
    hooks: Hooks,
    handle: Handle,
    feed: SeedFeed,
    logins: Logins,
}

impl Run {
    fn rebuilding_if_need_be(&mut self) -> Result<Summary, Error> {
        let before = self.handle.stats();
        let first = self.attempt();
        let damaged = first.as_ref().err().and_then(Error::damaged_derived_file);
        let stats = match damaged {
            None => first?,
            Some(path) => {
                tracing::warn!("{} is damaged; rebuilding it from the journal", path.display());
                let (mut files, mut manifest) = Manifest::open_existing(&self.context.dir)?;
                manifest.forget_derived();
                files.reset(&manifest.to_bytes())?;
                self.attempt()?
            }
        };
        let unchanged = before.status == Status::Finished && stats.updated_at == before.updated_at;
        let pages = self.handle.progress().pages;
        Ok(Summary {
            stats,
            pages,
            elapsed: self.context.started.elapsed(),
            already_finished: unchanged,
        })
    }

    fn attempt(&mut self) -> Result<Stats, Error> {
        let mut partition = Partition::open(Arc::clone(&self.context), self.handle.clone())?;
        std::mem::swap(&mut partition.logins, &mut self.logins);
        partition.on_page = self.hooks.page.take();
        let status = self.crawl(&mut partition);
        std::mem::swap(&mut partition.logins, &mut self.logins);
        self.hooks.page = partition.on_page.take();
        match status {
            Ok(status) => partition.close(status),
            Err(error) if error.damaged_derived_file().is_some() => {
                partition.close_without_derived().and(Err(error))
            }
            // A write may have stopped half way, so the last checkpoint must stay the last.
            Err(error) => Err(error),
        }
    }

    fn crawl(&mut self, partition: &mut Partition) -> Result<Status, Error> {
        let mut engine = Engine::new(&self.context, self.handle.clone(), partition)?;
        if self.load_seeds(partition)?.is_break() || partition.reconcile()?.is_break() {
            return Ok(Status::Interrupted);
        }
        let status = engine.run(partition)?;
        drop(engine);
        let is_stopped = status == Status::Interrupted || partition.compact()?.is_break();
        Ok(if is_stopped { Status::Interrupted } else { status })
    }

    /// The scope depends on every seed, so all are read before anything is fetched.
    fn load_seeds(&mut self, partition: &mut Partition) -> Result<ControlFlow<()>, Error> {
        while self.feed.advance()? {
            if self.handle.is_stopping() {
                return Ok(ControlFlow::Break(()));
            }
            partition.add_seeds(&self.feed.current)?;
            self.feed.current.clear();
            partition.checkpoint_if_due()?;
            self.handle
                .set_progress(Progress { limiter: Limiter::LoadingSeeds, ..partition.progress() });
        }
        // After a rebuild this comes round again, with the seeds already accepted.
        partition.end_seeds(std::mem::take(&mut self.feed.any_given))?;
        if let Some(notify) = self.hooks.seeds_loaded.take() {
            notify();
        }
        Ok(ControlFlow::Continue(()))
    }
}

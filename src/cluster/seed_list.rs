use std::sync::{Arc, Mutex};

use twox_hash::XxHash3_64;

use crate::crawl::embed::{SeedFeed, SeedScope};
use crate::crawl::{CrawlContext, Error, Handle, Limiter, Progress, Seeds};
use crate::link::{Parts, crawlable};
use crate::seeds::has_login;
use crate::store::{Access, Log, LogReader, Unsynced};

/// All the seeds of a crawl. Every node reads them itself, so no password in one travels.
pub struct SeedList {
    pub count: u64,
    /// The same for the same seeds in any order. It depends on no password.
    pub digest: u64,
    scope: Arc<Mutex<SeedScope>>,
    urls: Log,
}

impl SeedList {
    pub fn read(
        context: &CrawlContext,
        seeds: Seeds,
        handle: &Handle,
    ) -> Result<Option<Self>, Error> {
        let mut urls = Log::open(context.scratch.join("seeds"), 0, Access::Write)?;

        let (mut scope, mut feed) = (SeedScope::open(context, 0, None)?, SeedFeed::start(seeds)?);
        let (mut count, mut digest) = (0, 0_u64);

        handle.set_progress(Progress { limiter: Limiter::LoadingSeeds, ..Progress::default() });
        while feed.advance()? {
            if handle.is_stopping() {
                return Ok(None);
            }
            for seed in feed.current.drain(..) {
                let is_secret = has_login(&seed.url);
                context.gate.add_login(&seed.url)?;
                let Some(url) = crawlable(seed.url) else { continue };
                scope.add(Parts::of(url.as_str()), seed.trusted)?;
                urls.append(|out| out.extend(url.as_str().as_bytes()))?;
                let kind = u64::from(is_secret) << 1 | u64::from(seed.trusted);
                let hash = XxHash3_64::oneshot_with_seed(kind, url.as_str().as_bytes());
                (count, digest) = (count + 1, digest.wrapping_add(hash));
            }
        }
        handle.set_progress(Progress::default());
        if count == 0 {
            return Err(Error::NoSeeds);
        }
        urls.mark(&mut Unsynced::default())?;
        Ok(Some(Self { count, digest, scope: Arc::new(Mutex::new(scope)), urls }))
    }

    /// What the seeds open, before any has answered.
    pub fn scope(&self) -> Arc<Mutex<SeedScope>> {
        Arc::clone(&self.scope)
    }

    pub fn for_each(&self, mut take: impl FnMut(&str) -> Result<(), Error>) -> Result<(), Error> {
        let mut reader = LogReader::sequential(0);
        while let Some((_, url)) = reader.next(&self.urls)? {
            take(&String::from_utf8_lossy(url))?;
        }
        Ok(())
    }
}

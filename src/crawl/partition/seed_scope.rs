use std::sync::{Arc, Mutex, PoisonError};

use crate::crawl::Error;

use crate::crawl::context::CrawlContext;
use crate::link::{Parts, Scope};
use crate::store::{Access, Log, LogReader, Unsynced};
use crate::visited::{Fingerprint, VisitedMap};

/// A fact that seeds establish about a name.
#[derive(Clone, Copy)]
pub enum Fact {
    /// The area is in scope.
    Area,
    /// The user plainly meant this authority.
    Trusted,
    /// A seed is on this authority.
    Seeded,
    /// An http seed is on this authority.
    SeededOverHttp,
    /// The answer to a seed with this path decides which directory it opens.
    AwaitsAnswer,
    /// One for each set of flags.
    Logged,
}

/// The flags of a logged seed.
const TRUSTED: u8 = 1;
const AWAITS_ANSWER: u8 = 2;

/// What the seeds of all runs have opened up, in bounded memory.
///
/// The facts are made anew for each run, from a log that has one seed for each directory.
pub struct SeedScope {
    context: Arc<CrawlContext>,
    log: Log,
    facts: VisitedMap,
    found: Vec<Option<u64>>,
    /// In a cluster, the node's one scope, which has the seeds. This has what their answers showed.
    pub shared: Option<Arc<Mutex<Self>>>,
}

impl SeedScope {
    pub fn open(context: Arc<CrawlContext>, committed: u64) -> Result<Self, Error> {
        let log = Log::open(context.dir.seeds(), committed, Access::Write)?;
        let facts = context.scratch_map(context.budget.seed_scope_bytes);
        let mut scope = Self { context, log, facts, found: Vec::new(), shared: None };
        let mut reader = LogReader::sequential(0);
        while let Some((url, flags)) = scope.next_logged(&mut reader)? {
            scope.learn(Parts::of(&url), flags)?;
        }
        Ok(scope)
    }

    /// A seed from the log, and its flags.
    pub fn next_logged(&self, reader: &mut LogReader) -> Result<Option<(String, u8)>, Error> {
        let seed = reader.next(&self.log)?.and_then(|(_, payload)| payload.split_first());
        Ok(seed.map(|(&flags, url)| (String::from_utf8_lossy(url).into_owned(), flags)))
    }

    /// Returns whether the seed opens anything new.
    pub fn add(&mut self, seed: Parts<'_>, trusted: bool) -> Result<bool, Error> {
        let awaits_answer = self.context.scope.awaits_answer(seed);
        self.log(seed, (u8::from(trusted) * TRUSTED) | (u8::from(awaits_answer) * AWAITS_ANSWER))
    }

    /// Takes in the answer to a seed, or to where it redirects. Returns whether the scope grew.
    pub fn note_answer(
        &mut self,
        url: Parts<'_>,
        target: Option<Parts<'_>>,
    ) -> Result<bool, Error> {
        let context = Arc::clone(&self.context);
        let directory = Scope::directory_of_seed(url, target);
        if !context.scope.awaits_answer(url)
            || directory == url.path()
            || !self.holds(Fact::AwaitsAnswer, &context.scope.area(url, url.path()))?
            || self.holds(Fact::Area, &context.scope.area(url, directory))?
        {
            return Ok(false);
        }
        self.log(Parts::of(&format!("{}{directory}/", url.origin())), 0)
    }

    fn log(&mut self, seed: Parts<'_>, flags: u8) -> Result<bool, Error> {
        let is_new = self.learn(seed, flags)?;
        if is_new {
            self.log.append(|out| out.extend([flags].iter().chain(seed.url.as_bytes())))?;
        }
        Ok(is_new)
    }

    fn learn(&mut self, seed: Parts<'_>, flags: u8) -> Result<bool, Error> {
        let (trusted, awaits_answer) = (flags & TRUSTED != 0, flags & AWAITS_ANSWER != 0);
        // Until it answers, a seed opens only what it would as a file and as a directory.
        let directory =
            if awaits_answer { seed.path() } else { Scope::directory_of_seed(seed, None) };
        // The directory is a prefix of the path, so with the origin it is a prefix of the URL.
        let prefix = &seed.url.as_bytes()[..seed.origin().len() + directory.len()];
        let logged = self.context.hash_seed.wrapping_add(Fact::Logged as u64 + u64::from(flags));
        let logged = Fingerprint::of(logged, prefix);
        if self.facts.get(logged)?.is_some() {
            return Ok(false);
        }
        let area = self.context.scope.area(seed, directory);
        let mut keys = vec![logged, self.key(Fact::Area, &area)];
        keys.extend(awaits_answer.then(|| self.key(Fact::AwaitsAnswer, &area)));
        let has_headers = !self.context.host_headers.is_empty();
        for (fact, holds) in [
            (Fact::Trusted, trusted),
            (Fact::Seeded, has_headers || self.context.options.scope.sitemaps),
            (Fact::SeededOverHttp, has_headers && !seed.https),
        ] {
            keys.extend(holds.then(|| self.key(fact, seed.authority)));
        }
        self.facts.lookup(&keys, &mut self.found)?;
        for (&key, _) in keys.iter().zip(&self.found).filter(|(_, found)| found.is_none()) {
            self.facts.insert(key, 0);
        }
        Ok(true)
    }

    fn key(&self, fact: Fact, name: &str) -> Fingerprint {
        Fingerprint::of(self.context.hash_seed.wrapping_add(fact as u64), name.as_bytes())
    }

    pub fn holds(&mut self, fact: Fact, name: &str) -> Result<bool, Error> {
        if let Some(shared) = &self.shared
            && shared.lock().unwrap_or_else(PoisonError::into_inner).holds(fact, name)?
        {
            return Ok(true);
        }
        Ok(self.facts.get(self.key(fact, name))?.is_some())
    }

    pub fn is_near_seed(&mut self, context: &CrawlContext, url: Parts<'_>) -> Result<bool, Error> {
        context.scope.areas_around(url, |area| self.holds(Fact::Area, area))
    }

    /// Whether any of the scope lies on the site of `url`.
    pub fn is_on_seeded_site(
        &mut self,
        context: &CrawlContext,
        url: Parts<'_>,
    ) -> Result<bool, Error> {
        Ok(self.is_near_seed(context, url)? || self.holds(Fact::Seeded, url.authority)?)
    }

    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<u64, Error> {
        Ok(self.log.mark(unsynced)?)
    }
}

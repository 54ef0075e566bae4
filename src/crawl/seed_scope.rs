use std::sync::{Arc, Mutex, PoisonError};

use super::context::CrawlContext;
use super::error::Error;
use crate::link::{Parts, Scope};
use crate::store::{Access, Log, LogReader, Unsynced};
use crate::visited::{Fingerprint, VisitedMap};

/// A fact that seeds establish about a name.
#[derive(Clone, Copy)]
enum Fact {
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
    scope: Scope,
    log: Log,
    facts: VisitedMap,
    hash_seed: u64,
    /// Whether anything will ask which hosts have seeds.
    notes_hosts: bool,
    /// Another scope whose facts hold here too.
    inherited: Option<Arc<Mutex<Self>>>,
}

impl SeedScope {
    /// Opens the first `committed` bytes of the crawl's log.
    pub fn open(
        context: &CrawlContext,
        committed: u64,
        inherited: Option<Arc<Mutex<Self>>>,
    ) -> Result<Self, Error> {
        let options = &context.options;
        let mut seeds = Self {
            scope: context.scope.clone(),
            log: Log::open(context.dir.seeds(), committed, Access::Write)?,
            facts: VisitedMap::growing(&context.scratch, context.budget.seed_scope_bytes),
            hash_seed: context.fingerprinter.seed(),
            notes_hosts: options.scope.sitemaps
                || options.hosts.values().any(|it| !it.headers.is_empty()),
            inherited,
        };
        let mut reader = LogReader::sequential(0);
        while let Some((url, flags)) = seeds.read_next(&mut reader)? {
            seeds.learn(Parts::of(&url), flags)?;
        }
        Ok(seeds)
    }

    fn read_next(&self, reader: &mut LogReader) -> Result<Option<(String, u8)>, Error> {
        let seed = reader.next(&self.log)?.and_then(|(_, payload)| payload.split_first());
        Ok(seed.map(|(&flags, url)| (String::from_utf8_lossy(url).into_owned(), flags)))
    }

    /// The next of the logged seeds.
    pub fn next_logged(&self, reader: &mut LogReader) -> Result<Option<String>, Error> {
        Ok(self.read_next(reader)?.map(|(url, _)| url))
    }

    /// Returns whether the seed opens anything new.
    pub fn add(&mut self, seed: Parts<'_>, trusted: bool) -> Result<bool, Error> {
        let awaits_answer = self.scope.awaits_answer(seed);
        self.log(seed, (u8::from(trusted) * TRUSTED) | (u8::from(awaits_answer) * AWAITS_ANSWER))
    }

    /// Takes in the answer to a seed, or to where it redirects. Returns whether the scope grew.
    pub fn record_answer(
        &mut self,
        url: Parts<'_>,
        target: Option<Parts<'_>>,
    ) -> Result<bool, Error> {
        let directory = Scope::directory_of_seed(url, target);
        if !self.scope.awaits_answer(url)
            || directory == url.path()
            || !self.holds(Fact::AwaitsAnswer, &self.scope.area(url, url.path()))?
            || self.holds(Fact::Area, &self.scope.area(url, directory))?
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
        let awaits_answer = flags & AWAITS_ANSWER != 0;
        // Until it answers, a seed opens only what it would both as a file and as a directory.
        let directory =
            if awaits_answer { seed.path() } else { Scope::directory_of_seed(seed, None) };
        // The directory is a prefix of the path, so with the origin it is a prefix of the URL.
        let prefix = &seed.url[..seed.origin().len() + directory.len()];
        let logged = key(self.hash_seed.wrapping_add(flags.into()), Fact::Logged, prefix);
        if self.facts.get(logged)?.is_some() {
            return Ok(false);
        }
        let area = self.scope.area(seed, directory);
        let facts = [
            (Fact::Area, &*area, true),
            (Fact::AwaitsAnswer, &*area, awaits_answer),
            (Fact::Trusted, seed.authority, flags & TRUSTED != 0),
            (Fact::Seeded, seed.authority, self.notes_hosts),
            (Fact::SeededOverHttp, seed.authority, self.notes_hosts && !seed.https),
        ];
        let keys = facts.into_iter().filter(|&(.., holds)| holds);
        for key in keys.map(|(fact, name, _)| key(self.hash_seed, fact, name)).chain([logged]) {
            self.facts.get_or_insert(key, 0)?;
        }
        Ok(true)
    }

    fn holds(&mut self, fact: Fact, name: &str) -> Result<bool, Error> {
        holds(&mut self.facts, self.hash_seed, self.inherited.as_deref(), fact, name)
    }

    /// Whether `url` lies in an area that a seed has opened.
    pub fn is_near_seed(&mut self, url: Parts<'_>) -> Result<bool, Error> {
        let Self { scope, facts, hash_seed, inherited, .. } = self;
        scope.areas_around(url, |area| {
            holds(facts, *hash_seed, inherited.as_deref(), Fact::Area, area)
        })
    }

    /// Whether any of the scope lies on the site of `url`.
    pub fn is_on_seeded_site(&mut self, url: Parts<'_>) -> Result<bool, Error> {
        Ok(self.is_near_seed(url)? || self.holds(Fact::Seeded, url.authority)?)
    }

    /// Whether a seed is on the host and port of `url`; if that is http, an http seed.
    pub fn is_seeded(&mut self, url: Parts<'_>) -> Result<bool, Error> {
        self.holds(if url.https { Fact::Seeded } else { Fact::SeededOverHttp }, url.authority)
    }

    /// Whether the user plainly meant this host and port, so that it may be a private address.
    pub fn is_trusted(&mut self, authority: &str) -> Result<bool, Error> {
        self.holds(Fact::Trusted, authority)
    }

    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<u64, Error> {
        Ok(self.log.mark(unsynced)?)
    }
}

fn key(hash_seed: u64, fact: Fact, name: &str) -> Fingerprint {
    Fingerprint::of(hash_seed.wrapping_add(fact as u64), name.as_bytes())
}

fn holds(
    facts: &mut VisitedMap,
    hash_seed: u64,
    inherited: Option<&Mutex<SeedScope>>,
    fact: Fact,
    name: &str,
) -> Result<bool, Error> {
    if facts.get(key(hash_seed, fact, name))?.is_some() {
        return Ok(true);
    }
    inherited
        .map_or(Ok(false), |it| it.lock().unwrap_or_else(PoisonError::into_inner).holds(fact, name))
}

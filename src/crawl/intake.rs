//! The way of a URL into the crawl: looked up, judged, stored and scheduled.

use std::collections::{BTreeSet, VecDeque};

use url::Url;

use super::admission::{Admission, Retries};
use super::context::CrawlContext;
use super::error::Error;
use super::options::Seed;
use super::refill::Refill;
use super::seed_scope::SeedScope;
use super::stats::{SeedRedirect, Stats};
use crate::config::Pending;
use crate::frontier::{Scheduler, Sitemaps};
use crate::link::{Base, Parts, Priority, Reason, Role, Via, Vias};
use crate::urldb::{
    Candidate, DeferredLookups, JournalOffset, Known, Note, OwnedEntry, Source, State, UrlDb,
    UrlEntry, UrlId, UrlStatus,
};
use crate::visited::{Fingerprint, FingerprintBytes, MAX_BATCH};

/// The seeds that the statistics name for redirecting out of the scope.
const EXAMPLES: usize = 10;
/// The statuses that one turn of the sweep reads, and the URLs that it schedules.
const STATUSES_A_TURN: usize = 16 << 10;
const URLS_A_TURN: usize = 1024;

/// Takes the links whose hosts are another partition's.
pub trait LinkRouter: Send {
    fn owns(&self, url: Parts<'_>) -> bool;
    /// `referrer` is a URL, or nothing.
    fn forward(&self, link: Candidate<'_>, referrer: &str, chain: &[FingerprintBytes]);
}

/// Passes values between the parts that a URL meets before it is requested. It cannot make a
/// checkpoint, so whatever one call does is committed together.
pub struct Intake<'a> {
    pub context: &'a CrawlContext,
    pub urls: &'a mut UrlDb,
    pub admission: &'a Admission,
    pub seeds: &'a mut SeedScope,
    pub refill: &'a mut Refill,
    pub scheduler: &'a mut Scheduler,
    pub router: Option<&'a dyn LinkRouter>,
    pub stats: &'a mut Stats,
    pub pending: &'a mut BTreeSet<Pending>,
    /// URLs whose revision is still to be passed on. It is empty after any call that succeeds.
    pub revised: &'a mut VecDeque<UrlId>,
}

impl Intake<'_> {
    /// Gives each new URL an id and a verdict, and a known one a better verdict if it has earned one.
    pub fn admit(&mut self, candidates: &[Candidate<'_>], source: Source<'_>) -> Result<(), Error> {
        self.admit_only(candidates, source)?;
        self.pass_on()
    }

    /// Admits seeds, which are [`crawlable`](crate::link::crawlable), and opens their areas.
    pub fn admit_seeds(&mut self, seeds: &[Seed]) -> Result<(), Error> {
        let (mut candidates, mut buffer) = (Vec::with_capacity(seeds.len()), Vec::new());
        for Seed { url, trusted } in seeds {
            let counts = self.urls.counts();
            if self.seeds.add(Parts::of(url.as_str()), *trusted)? && counts.seen > counts.queued {
                self.pending.insert(Pending::Rejudge);
            }
            let key = self.context.fingerprinter.of(url, &mut buffer);
            candidates.push(Candidate::root(url.as_str(), key, Via::Seed));
        }
        self.admit(&candidates, Source::default())
    }

    /// Admits links from a page that has no entry here.
    pub fn admit_from(
        &mut self,
        referrer: Option<&str>,
        chain: &[FingerprintBytes],
        links: &[Candidate<'_>],
    ) -> Result<(), Error> {
        let source = Source { referrer: self.urls.offer_referrer(referrer), chain };
        let admitted = self.route(links, referrer.unwrap_or_default(), source);
        self.urls.offer_referrer(None);
        admitted.and_then(|()| self.pass_on())
    }

    /// Admits the sitemaps that a site in the scope names, or its `/sitemap.xml` if it names none.
    pub fn admit_sitemaps(&mut self, Sitemaps { origin, named }: Sitemaps) -> Result<(), Error> {
        let Ok(robots) = Url::parse(&format!("{origin}/robots.txt")) else { return Ok(()) };
        if !self.seeds.is_on_seeded_site(Parts::of(robots.as_str()))? {
            return Ok(());
        }
        let (references, via, referrer) = match named.is_empty() {
            true => (vec!["/sitemap.xml".to_owned()], Via::GuessedSitemap, None),
            false => (named, Via::Sitemap, Some(robots.as_str())),
        };
        let base = Base::of(&robots);
        let urls: Vec<Url> = references.iter().filter_map(|name| base.resolve(name)).collect();
        let key = |url| self.context.fingerprinter.of(url, &mut Vec::new());
        let candidates: Vec<_> =
            urls.iter().map(|url| Candidate::root(url.as_str(), key(url), via)).collect();
        self.admit_from(referrer, &[], &candidates)
    }

    /// Admits the links of the page whose entry is at `page`. Those that need the disk are deferred.
    pub fn admit_or_defer(
        &mut self,
        mut links: Vec<Candidate<'_>>,
        page: JournalOffset,
        deferred: &mut DeferredLookups,
    ) -> Result<(), Error> {
        let mut is_full = false;
        // Where links are routed, memory is divided too finely for a sweep to pay.
        if self.router.is_none()
            && let Some(needs_disk) = self.urls.needs_disk(&links)
        {
            links.retain(|&link| {
                let is_wanted = !is_full && needs_disk(link.key);
                is_full |= is_wanted && !deferred.push(link, page);
                is_full || !is_wanted
            });
        }
        if is_full {
            self.look_up_deferred(deferred)?;
        }
        self.admit(&links, Source::page(page))
    }

    /// After an error the links remain, and no checkpoint may be made.
    pub fn look_up_deferred(&mut self, deferred: &mut DeferredLookups) -> Result<(), Error> {
        deferred.sort_by_key();
        let (mut found, mut new) = (Vec::new(), Vec::new());
        for first in (0..deferred.len()).step_by(MAX_BATCH) {
            let batch = first..deferred.len().min(first + MAX_BATCH);
            let keys: Vec<_> = batch.clone().map(|index| deferred.get(index).0.key).collect();
            self.urls.confirm_repeats(&keys, &mut found)?;
            for (index, known) in batch.zip(&found) {
                let (link, source) = deferred.get(index);
                match *known {
                    Some(known) => self.revisit(Known(known), link.entry(source))?,
                    None => new.push(index),
                }
            }
        }
        deferred.sort_by_arrival(&mut new);
        for (link, source) in new.into_iter().map(|index| deferred.get(index)) {
            self.admit_only(&[link], source)?;
        }
        self.pass_on().map(|()| deferred.clear())
    }

    /// Admits the target of a URL's redirect, with its own `priority`, or `None` if it was refused.
    pub fn admit_redirect(
        &mut self,
        from: UrlStatus,
        url: &str,
        key: FingerprintBytes,
        priority: Option<Priority>,
    ) -> Result<(), Error> {
        let source = OwnedEntry::from(self.urls.entry(from)?);
        self.admit_target(from, source.get(), (url, key, priority))?;
        self.pass_on()
    }

    /// Widens the scope if the answer for a URL shows that a seed names a file. It does not redirect.
    pub fn record_answer(&mut self, status: UrlStatus) -> Result<(), Error> {
        if status.vias.contains(Via::Seed) {
            let url = self.urls.entry(status)?.url.to_owned();
            self.record_seeds_answer(&url, None)?;
        }
        Ok(())
    }

    /// Whether a redirect of the URL `from` is to be requested in place, for a body in `role`: it
    /// returns, at once or by at most `hops` recorded redirects, into its own chain, and passes the rules.
    pub fn is_followed_inline(
        &mut self,
        from: UrlStatus,
        role: Role,
        url: &str,
        mut key: FingerprintBytes,
        hops: u32,
    ) -> Result<bool, Error> {
        let source = OwnedEntry::from(self.urls.entry(from)?);
        let chain = [source.get().chain, &[from.key]].concat();
        for _ in 0..hops {
            if chain.contains(&key) {
                let verdict =
                    self.judge(UrlEntry { url, chain: &chain, ..source.get() }, from.vias)?;
                return Ok(
                    matches!(verdict, State::Queued(allowed) if allowed >= role.min(Role::Page)),
                );
            }
            let next = self.urls.find(Fingerprint::from_bytes(key))?;
            let Some(next) = next.filter(|it| (300..400).contains(&it.http_status)) else { break };
            let Note::Redirect { key: onward, .. } = self.urls.entry(next)?.note else { break };
            key = onward;
        }
        Ok(false)
    }

    /// Brings one stored URL in line with `retries`, and with the settings if they have `changed`.
    pub fn rejudge(&mut self, id: UrlId, changed: bool, retries: &Retries) -> Result<(), Error> {
        let status = self.urls.status(id)?;
        let may_change = changed && status.state.recorded_as().is_none_or(|role| role < Role::Page);
        if !may_change && !retries.may_include(status) {
            return Ok(());
        }
        let entry = self.urls.entry(status)?;
        let is_retried = retries.include(status, entry.note);
        let near = |url: Parts<'_>| self.seeds.is_near_seed(url);
        let Some(state) = self.admission.rejudge(status, entry, is_retried, near)? else {
            return Ok(());
        };
        if status.state.has_record() {
            self.scheduler.count_pages(Parts::of(entry.url), -1)?;
        }
        self.urls.set_state(id, status, state, 0, Note::None)
    }

    /// Moves the sweep on a little, and schedules the queued URLs that it passes.
    pub fn sweep(&mut self) -> Result<(), Error> {
        let (urls, mut scheduled) = (self.urls.table().len(), 0);
        for _ in 0..STATUSES_A_TURN {
            let has_room = scheduled < URLS_A_TURN && self.scheduler.has_room();
            let Some(id) = has_room.then(|| self.refill.advance(urls)).flatten() else { break };
            let status = self.urls.status(id)?;
            if let State::Queued(role) = status.state {
                let entry = self.urls.entry(status)?;
                if self.refill.schedules(id, self.context.scope.round(role, entry.depth), None) {
                    self.scheduler.push(id, Parts::of(entry.url), role, entry.priority)?;
                }
                scheduled += 1;
            }
        }
        Ok(())
    }

    fn judge(&mut self, entry: UrlEntry<'_>, vias: Vias) -> Result<State, Error> {
        self.admission.judge(entry, vias, |url: Parts<'_>| self.seeds.is_near_seed(url))
    }

    /// Adds to [`Self::revised`] each URL whose record another reference has reached.
    fn admit_only(
        &mut self,
        candidates: &[Candidate<'_>],
        source: Source<'_>,
    ) -> Result<(), Error> {
        let referrer = source.referrer.filter(|_| self.router.is_some());
        let referrer =
            referrer.map(|at| self.urls.referrer(at).map(|(url, _)| url.to_owned())).transpose()?;
        self.route(candidates, referrer.as_deref().unwrap_or_default(), source)
    }

    /// Forwards the links of other partitions, and stores the rest.
    fn route(
        &mut self,
        candidates: &[Candidate<'_>],
        referrer: &str,
        source: Source<'_>,
    ) -> Result<(), Error> {
        let Some(router) = self.router else { return self.store(candidates, source) };
        let (own, foreign): (Vec<_>, Vec<_>) =
            candidates.iter().partition(|link| router.owns(Parts::of(link.url)));
        foreign.into_iter().for_each(|link| router.forward(link, referrer, source.chain));
        self.store(&own, source)
    }

    fn store(&mut self, candidates: &[Candidate<'_>], source: Source<'_>) -> Result<(), Error> {
        let mut found = Vec::new();
        for batch in candidates.chunks(MAX_BATCH) {
            let keys: Vec<Fingerprint> = batch.iter().map(|candidate| candidate.key).collect();
            self.urls.look_up(&keys, &mut found)?;
            for (candidate, &known) in batch.iter().zip(&found) {
                let entry = candidate.entry(source);
                let known = known.map_or_else(
                    || self.add(candidate.key, entry),
                    |known| Ok(Some(Known(known))),
                )?;
                known.map_or(Ok(()), |known| self.revisit(known, entry))?;
            }
        }
        Ok(())
    }

    /// Returns what is known of the URL if it came earlier in the same batch.
    fn add(&mut self, key: Fingerprint, entry: UrlEntry<'_>) -> Result<Option<Known>, Error> {
        let state = self.judge(entry, Vias::default())?;
        let id = match self.urls.add(key, entry, state)? {
            Ok(id) => id,
            Err(known) => return Ok(Some(known)),
        };
        let is_seed = entry.discovery().is_seed();
        self.note_seed(entry, state, is_seed)?;
        // A host is set up from what all the seeds say, so none is before they are loaded.
        if !is_seed && self.scheduler.has_room() {
            self.refill.pass_new(id);
        }
        self.schedule(id, state, entry, None).map(|()| None)
    }

    fn revisit(&mut self, known: Known, found: UrlEntry<'_>) -> Result<(), Error> {
        let (id, deepest) = (known.id(), self.urls.deepest());
        if !self.admission.may_revise(known.is_revisable(), found, deepest) {
            return Ok(());
        }
        let (old, urls) = (self.urls.status(id)?, &mut *self.urls);
        let stored = move || { urls }.entry(old);
        let near = |url: Parts<'_>| self.seeds.is_near_seed(url);
        let Some(revision) = self.admission.revise(old, stored, found, deepest, near)? else {
            return Ok(());
        };
        let (status, is_new_seed, old_round) =
            (revision.status, revision.is_new_seed, revision.old_round);
        let entry = OwnedEntry::from(revision.entry);
        let entry = entry.get();
        self.urls.revise(id, old, status, entry)?;
        self.note_seed(entry, status.state, is_new_seed)?;
        if status.state.has_record() {
            self.revised.push_back(id);
        } else if old.state.has_record() {
            self.scheduler.count_pages(Parts::of(entry.url), -1)?;
        }
        self.schedule(id, status.state, entry, old_round)
    }

    fn schedule(
        &mut self,
        id: UrlId,
        state: State,
        entry: UrlEntry<'_>,
        old_round: Option<u32>,
    ) -> Result<(), Error> {
        match state {
            State::Queued(role)
                if self.refill.schedules(
                    id,
                    self.context.scope.round(role, entry.depth),
                    old_round,
                ) =>
            {
                self.scheduler.push(id, Parts::of(entry.url), role, entry.priority)
            }
            _ => Ok(()),
        }
    }

    /// Passes what was learned of URLs that have a record on to their redirects' targets.
    fn pass_on(&mut self) -> Result<(), Error> {
        while let Some(&id) = self.revised.front() {
            let status = self.urls.status(id)?;
            let entry = OwnedEntry::from(self.urls.entry(status)?);
            let entry = entry.get();
            match entry.note {
                Note::Redirect { url, key } => {
                    self.admit_target(status, entry, (url, key, Some(entry.priority)))?
                }
                _ => self.record_answer(status)?,
            }
            self.revised.pop_front();
        }
        Ok(())
    }

    /// Admits a redirect's target once for each kind of reference to its source.
    fn admit_target(
        &mut self,
        from: UrlStatus,
        source: UrlEntry<'_>,
        (url, key, priority): (&str, FingerprintBytes, Option<Priority>),
    ) -> Result<(), Error> {
        if from.vias.contains(Via::Seed) {
            self.record_seeds_answer(source.url, Some(url))?;
        }
        let (key, depth) = (Fingerprint::from_bytes(key), source.depth);
        let candidate =
            |via| Candidate { url, key, via, priority: priority.unwrap_or_default(), depth };
        let candidates: Vec<_> = match priority {
            Some(_) => from.vias.starting_with(source.via).map(candidate).collect(),
            None => vec![candidate(Via::Refused)],
        };
        let chain = [source.chain, &[from.key]].concat();
        self.route(&candidates, source.url, Source { referrer: Some(from.entry), chain: &chain })
    }

    fn record_seeds_answer(&mut self, url: &str, target: Option<&str>) -> Result<(), Error> {
        let has_links = self.urls.counts().seen > self.stats.seeds;
        if self.seeds.record_answer(Parts::of(url), target.map(Parts::of))? && has_links {
            self.pending.insert(Pending::Rejudge);
        }
        Ok(())
    }

    fn note_seed(
        &mut self,
        entry: UrlEntry<'_>,
        state: State,
        is_new_seed: bool,
    ) -> Result<(), Error> {
        if is_new_seed {
            (self.stats.seeds, self.stats.seeds_loaded) = (self.stats.seeds + 1, false);
        }
        if state == State::Skipped(Reason::SeedRedirectedAway)
            && self.stats.seed_redirects.len() < EXAMPLES
        {
            let (mut seed, mut next) = (String::new(), entry.referrer);
            while let Some(offset) = next {
                let (url, referrer) = self.urls.referrer(offset)?;
                (seed, next) = (url.to_owned(), referrer);
            }
            self.stats.seed_redirects.push(SeedRedirect { seed, target: entry.url.to_owned() });
        }
        Ok(())
    }
}

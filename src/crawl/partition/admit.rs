use super::{Known, Partition};
use crate::crawl::{Error, SeedRedirect};
use crate::fetch::ErrorCode;
use crate::link::{Parts, Reason, Role, Via, Vias};
use crate::store::{FingerprintBytes, Note, OwnedEntry, State, UrlEntry, UrlStatus};
use crate::visited::{Fingerprint, MAX_BATCH};

/// Examples that the statistics keep of anything.
pub const EXAMPLES: usize = 10;

/// A URL that something pointed to.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub url: &'a str,
    pub key: Fingerprint,
    pub via: Via,
    pub depth: u32,
}

/// What pointed to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    /// See [`UrlEntry::referrer`].
    pub referrer: Option<u64>,
    pub chain: &'a [FingerprintBytes],
}

/// Whether an answer that was taken in the role `held` falls short of what is now wanted of its URL.
pub fn needs_refetch(held: Role, status: u16, wanted: Role, is_shallower: bool) -> bool {
    match held {
        Role::Check => wanted > held,
        _ => (200..300).contains(&status) && (wanted > held || is_shallower),
    }
}

impl Partition {
    /// Gives each new URL a number and a verdict, and a known one a better verdict if it has earned one.
    pub(super) fn admit(
        &mut self,
        candidates: &[Candidate<'_>],
        source: Source<'_>,
    ) -> Result<(), Error> {
        let own = self.forward_foreign(candidates, source)?;
        for batch in own.as_deref().unwrap_or(candidates).chunks(MAX_BATCH) {
            self.admit_batch(batch, source)?;
            self.pass_on_revisions()?;
            if self.register.pending() >= self.context.budget.pending_slots {
                self.checkpoint_if_due()?;
            }
        }
        Ok(())
    }

    /// Takes at most [`MAX_BATCH`] of this partition's own URLs, and makes no checkpoint.
    pub(super) fn admit_batch(
        &mut self,
        batch: &[Candidate<'_>],
        source: Source<'_>,
    ) -> Result<(), Error> {
        let mut found = Vec::new();
        let keys: Vec<Fingerprint> = batch.iter().map(|candidate| candidate.key).collect();
        self.visited.lookup(&keys, &mut found)?;
        for (&Candidate { url, key, via, depth }, &known) in batch.iter().zip(&found) {
            let entry = UrlEntry {
                url,
                via,
                depth,
                referrer: source.referrer,
                chain: source.chain,
                note: Note::None,
            };
            if let Some(known) =
                known.map_or_else(|| self.admit_new(key, entry), |known| Ok(Some(known)))?
            {
                self.revisit(Known(known), entry)?;
            }
        }
        Ok(())
    }

    /// The verdict on a URL that references of the kinds in `vias` lead to, beside the entry's own.
    pub(super) fn judge(&mut self, entry: UrlEntry<'_>, vias: Vias) -> Result<State, Error> {
        let (url, found) = (Parts::of(entry.url), entry.discovery());
        let near_seed = found.is_seed() || self.seed_scope.is_near_seed(&self.context, url)?;
        Ok(State::judged(self.context.scope.judge_all(url, found, vias, near_seed)))
    }

    /// Returns what the visited set has if the URL came earlier in the same batch.
    fn admit_new(&mut self, key: Fingerprint, entry: UrlEntry<'_>) -> Result<Option<u64>, Error> {
        let (number, state) = (self.register.len(), self.judge(entry, Vias::default())?);
        let revisable =
            !matches!(state, State::Queued(Role::Page | Role::Sitemap)) || !entry.chain.is_empty();
        let vias = Vias::of(entry.via);
        let slot = UrlStatus { key: key.to_bytes(), entry: 0, state, status: 0, vias, revisable };
        if let Some(known) = self.visited.insert(key, Known::new(number, slot).0) {
            return Ok(Some(known));
        }
        self.register.enter(number, slot, entry)?;
        self.manifest.deepest = self.manifest.deepest.max(entry.depth);
        self.manifest.stats.count(None, state);
        self.note_seed(entry, state)?;
        self.offer_new(number, state, entry).map(|()| None)
    }

    /// Takes in another reference to a known URL.
    ///
    /// A URL is judged by all the kinds of reference that were let through for it, their least
    /// depth and their shortest chain of redirects, so the order of the references does not matter.
    pub(super) fn revisit(&mut self, known: Known, found: UrlEntry<'_>) -> Result<(), Error> {
        let scope = &self.context.scope;
        let may_be_shallower = scope.level(found.depth) < scope.level(self.manifest.deepest);
        // Only a status check of its redirect's target could come of a plain link to a page.
        let is_plain = matches!(found.via, Via::Link | Via::Nofollow)
            && found.chain.is_empty()
            && !self.context.options.scope.check_external;
        if !known.is_revisable() && is_plain && !may_be_shallower {
            return Ok(());
        }
        let (number, slot) = (known.number(), self.register.slot(known.number())?);
        let is_settled = match slot.state {
            State::Skipped(reason) => reason.is_the_hosts(),
            State::Queued(_) => false,
            State::Fetched(_) | State::Failed(_) => {
                slot.vias.contains(found.via)
                    && !may_be_shallower
                    && !(300..400).contains(&slot.status)
            }
        };
        if is_settled {
            return Ok(());
        }
        let state = self.judge(found, Vias::default())?;
        let replaces = match (slot.state, state) {
            (State::Skipped(_), State::Queued(_)) => true,
            (State::Skipped(Reason::Nofollow), _) => found.via != Via::Nofollow,
            (_, State::Queued(_)) => return self.merge(number, slot, found),
            _ => false,
        };
        if replaces {
            self.register.enter(
                number,
                UrlStatus { state, vias: Vias::of(found.via), ..slot },
                found,
            )?;
            self.manifest.deepest = self.manifest.deepest.max(found.depth);
            self.manifest.stats.count(Some(slot.state), state);
            self.note_seed(found, state)?;
            self.offer_again(number, None, state, found)?;
        }
        Ok(())
    }

    /// Adds a reference that the context let through to a URL that is queued or has a record.
    fn merge(&mut self, number: u64, slot: UrlStatus, found: UrlEntry<'_>) -> Result<(), Error> {
        let old = self.register.entry(slot)?;
        let scope = &self.context.scope;
        let is_redirect = matches!(old.note, Note::Redirect { .. });
        let hit_limit = matches!(old.note, Note::Error(ErrorCode::TooManyRedirects, _));
        let is_new_seed = found.discovery().is_seed() && !old.discovery().is_seed();
        let is_shallower = scope.level(found.depth) < scope.level(old.depth);
        let is_shorter = found.chain.len() < old.chain.len()
            && (is_redirect || hit_limit || !slot.state.has_record());
        let old_vias = slot.vias.with(old.via);
        if old_vias.contains(found.via) && !(is_new_seed || is_shallower || is_shorter) {
            return Ok(());
        }
        let old = OwnedEntry::from(old);
        let (old, vias) = (old.get(), old_vias.with(found.via));
        let is_as_direct = found.chain.len() == old.chain.len() && !old.discovery().is_seed();
        let depth = old.depth.min(found.depth);
        let mut entry = UrlEntry { depth, ..old };
        if is_new_seed || is_shorter || is_shallower && is_as_direct {
            entry = UrlEntry { url: old.url, depth, note: old.note, ..found };
        }
        let State::Queued(role) = self.judge(entry, vias)? else { return Ok(()) };
        let (old_round, state) = match slot.state {
            State::Queued(old_role) => (
                Some(self.context.scope.round(old_role, old.depth)),
                State::Queued(role.max(old_role)),
            ),
            State::Fetched(held) | State::Failed(held)
                if needs_refetch(held, slot.status, role.for_body(vias), is_shallower)
                    || hit_limit && is_shorter =>
            {
                self.supersede(slot, old)?;
                entry.note = Note::None;
                (None, State::Queued(role))
            }
            kept => (None, kept),
        };
        let status = if state.has_record() { slot.status } else { 0 };
        self.register.enter(number, UrlStatus { state, status, vias, ..slot }, entry)?;
        self.manifest.stats.count(Some(slot.state), state);
        self.revisions += 1;
        if is_new_seed {
            self.note_seed(entry, state)?;
        }
        if state.has_record() {
            self.revised_records.push(number);
        }
        self.offer_again(number, old_round, state, entry)
    }

    /// Passes what was learned of URLs that have a record on to their redirects' targets.
    pub(super) fn pass_on_revisions(&mut self) -> Result<(), Error> {
        while let Some(number) = self.revised_records.pop() {
            let slot = self.register.slot(number)?;
            let entry = OwnedEntry::from(self.register.entry(slot)?);
            match entry.get().note {
                Note::Redirect { url, key } => self.admit_target(slot, entry.get(), url, key)?,
                _ => self.learn_directory(slot, entry.get().url, None)?,
            }
        }
        Ok(())
    }

    /// Admits the target of a redirect once for each kind of reference to its source. It makes no
    /// checkpoint.
    pub(super) fn admit_target(
        &mut self,
        slot: UrlStatus,
        source: UrlEntry<'_>,
        url: &str,
        key: FingerprintBytes,
    ) -> Result<(), Error> {
        self.learn_directory(slot, source.url, Some(url))?;
        let (key, depth) = (Fingerprint::from_bytes(key), source.depth);
        let vias = slot.vias.starting_with(source.via);
        let candidates: Vec<_> = vias.map(|via| Candidate { url, key, via, depth }).collect();
        let chain = [source.chain, &[slot.key]].concat();
        let source = Source { referrer: Some(slot.entry), chain: &chain };
        let own = self.forward_foreign(&candidates, source)?;
        self.admit_batch(own.as_deref().unwrap_or(&candidates), source)
    }

    /// Widens the scope if the answer to a seed shows that it names a file.
    pub(super) fn learn_directory(
        &mut self,
        slot: UrlStatus,
        url: &str,
        target: Option<&str>,
    ) -> Result<(), Error> {
        let stats = &self.manifest.stats;
        if slot.vias.contains(Via::Seed)
            && self.seed_scope.note_answer(Parts::of(url), target.map(Parts::of))?
            && stats.urls.seen > stats.seeds
        {
            self.manifest.judged_under = None;
        }
        Ok(())
    }

    fn note_seed(&mut self, entry: UrlEntry<'_>, state: State) -> Result<(), Error> {
        let stats = &mut self.manifest.stats;
        if entry.discovery().is_seed() {
            stats.seeds += 1;
            stats.seeds_loaded = false;
        }
        if state == State::Skipped(Reason::SeedRedirectedAway)
            && stats.seed_redirects.len() < EXAMPLES
        {
            let (mut seed, mut next) = (String::new(), entry.referrer);
            while let Some(offset) = next {
                let (url, referrer) = self.register.referrer(offset)?;
                (seed, next) = (url.to_owned(), referrer);
            }
            stats.seed_redirects.push(SeedRedirect { seed, target: entry.url.to_owned() });
        }
        Ok(())
    }
}

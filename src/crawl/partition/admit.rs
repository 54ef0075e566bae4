use super::{Known, Partition};
use crate::crawl::{Error, SeedRedirect};
use crate::link::{Parts, Reason, Role, Via};
use crate::store::{Entry, Key, Slot, State};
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
    /// See [`Entry::referrer`].
    pub referrer: Option<u64>,
    pub chain: &'a [Key],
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
            if self.register.pending() >= self.rules.budget.pending_slots {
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
            let entry =
                Entry { url, via, depth, referrer: source.referrer, chain: source.chain, note: "" };
            if let Some(known) =
                known.map_or_else(|| self.admit_new(key, entry), |known| Ok(Some(known)))?
            {
                self.revisit(Known(known), entry)?;
            }
        }
        Ok(())
    }

    pub(super) fn judge(&mut self, entry: Entry<'_>) -> Result<State, Error> {
        let (url, found) = (Parts::of(entry.url), entry.discovery());
        let near_seed = found.is_seed() || self.seed_scope.is_near_seed(&self.rules, url)?;
        Ok(State::judged(self.rules.scope.judge(url, found, near_seed)))
    }

    /// Returns what the visited set has if the URL came earlier in the same batch.
    fn admit_new(&mut self, key: Fingerprint, entry: Entry<'_>) -> Result<Option<u64>, Error> {
        let (number, state) = (self.register.len(), self.judge(entry)?);
        let revisable = !matches!(state, State::Queued(Role::Page | Role::Sitemap));
        let slot = Slot { key: key.to_bytes(), entry: 0, state, status: 0, revisable };
        if let Some(known) = self.visited.insert(key, Known::new(number, slot).0) {
            return Ok(Some(known));
        }
        self.register.enter(number, slot, entry)?;
        self.manifest.stats.count(None, state);
        self.note_seed(entry, state)?;
        self.offer_new(number, state, entry).map(|()| None)
    }

    /// A reason that belongs to one link never keeps a URL from being fetched by another.
    pub(super) fn revisit(&mut self, known: Known, entry: Entry<'_>) -> Result<(), Error> {
        let is_special = matches!(entry.via, Via::Seed | Via::Sitemap) || !entry.chain.is_empty();
        if !known.is_revisable() && !is_special {
            return Ok(());
        }
        let slot = self.register.slot(known.number())?;
        if slot.state.has_record()
            || matches!(slot.state, State::Skipped(reason) if reason.is_the_hosts())
        {
            return Ok(());
        }
        let state = self.judge(entry)?;
        let round_of = |state, depth| match state {
            State::Queued(role) => Some(self.rules.scope.round(role, depth)),
            _ => None,
        };
        let (old_round, is_better) = match (slot.state, state) {
            (State::Skipped(_), State::Queued(_)) => (None, true),
            (State::Skipped(Reason::Nofollow), _) => (None, entry.via != Via::Nofollow),
            (State::Queued(old_role), State::Queued(role)) => {
                let old = self.register.entry(slot)?;
                let (old_round, round) =
                    (round_of(slot.state, old.depth), round_of(state, entry.depth));
                let is_new_seed = entry.discovery().is_seed() && !old.discovery().is_seed();
                let no_worse = role >= old_role && round <= old_round;
                (old_round, no_worse && (role > old_role || round < old_round || is_new_seed))
            }
            _ => (None, false),
        };
        if is_better {
            self.register.enter(known.number(), Slot { state, ..slot }, entry)?;
            self.manifest.stats.count(Some(slot.state), state);
            self.note_seed(entry, state)?;
            self.offer_again(known.number(), old_round, state, entry)?;
        }
        Ok(())
    }

    fn note_seed(&mut self, entry: Entry<'_>, state: State) -> Result<(), Error> {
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

//! Moves queued URLs from the ledger to the frontier.
//!
//! A cursor sweeps the ledger once a round. Queued URLs behind it are in the frontier, or wait for
//! a later round or a host that is down. When the frontier has no room for another host the cursor
//! stops, so the ledger is the frontier's overflow, and a resume is just a new sweep.

use std::time::Duration;

use super::Partition;
use crate::crawl::Error;
use crate::link::{Parts, Role};
use crate::store::{State, UrlEntry};

/// Slots and URLs that one call looks at.
const SLOTS_A_TURN: u64 = 16 << 10;
const URLS_A_TURN: usize = 1024;
/// Hosts that went down get another retry_pass at the end if the crawl went on this long after them.
const SECOND_CHANCE: Duration = Duration::from_secs(60);
const MAX_CHANCES: u32 = 3;

#[derive(Debug, Default)]
pub struct Round {
    /// See [`crate::link::Scope::round`].
    number: u32,
    cursor: u64,
    /// The earliest later round that has URLs, and the first URL in any later round.
    later: Option<(u32, u64)>,
    /// Counts the times that hosts which were down have been tried again.
    pub retry_pass: u32,
    /// When the first host of this retry_pass went down.
    pub first_down: Option<Duration>,
    /// When any host last answered.
    pub last_answer: Duration,
}

impl Partition {
    /// Sweeps a little further. Returns whether it could go on at once.
    pub fn refill(&mut self) -> Result<bool, Error> {
        if self.manifest.stats.urls.queued == 0 || self.frontier.is_drained() {
            self.look_up_deferred()?;
        }
        if self.manifest.judged_under.is_none() && self.is_swept() {
            self.rejudge()?;
            (self.round.number, self.round.cursor, self.round.later) = (0, 0, None);
        }
        if self.manifest.stats.urls.queued == 0 {
            self.round.cursor = self.register.len();
        }
        let end = self.register.len().min(self.round.cursor + SLOTS_A_TURN);
        let (mut url, mut fed) = (String::new(), 0);
        while self.round.cursor < end && fed < URLS_A_TURN && self.frontier.has_room() {
            let number = self.round.cursor;
            let slot = self.register.slot(number)?;
            if let State::Queued(role) = slot.state {
                let entry = self.register.entry(slot)?;
                let depth = entry.depth;
                entry.url.clone_into(&mut url);
                self.enqueue(number, role, depth, &url)?;
                fed += 1;
            }
            self.round.cursor += 1;
        }
        let must_rejudge = self.manifest.judged_under.is_none() && self.is_swept();
        Ok(must_rejudge || self.round.cursor < self.register.len() && self.frontier.has_room())
    }

    /// Saves the sweep from reading back a URL that was admitted just now.
    pub(super) fn offer_new(
        &mut self,
        number: u64,
        state: State,
        entry: UrlEntry<'_>,
    ) -> Result<(), Error> {
        // A host is set up from what all the seeds say, so none is before they are loaded.
        if self.round.cursor != number || !self.frontier.has_room() || entry.discovery().is_seed() {
            return Ok(());
        }
        self.round.cursor += 1;
        self.offer_again(number, None, state, entry)
    }

    /// Queues a URL that the sweep has passed, unless its `old_round` put it in the frontier.
    pub(super) fn offer_again(
        &mut self,
        number: u64,
        old_round: Option<u32>,
        state: State,
        entry: UrlEntry<'_>,
    ) -> Result<(), Error> {
        let is_in_frontier = old_round.is_some_and(|round| round <= self.round.number);
        match state {
            State::Queued(role) if number < self.round.cursor && !is_in_frontier => {
                self.enqueue(number, role, entry.depth, entry.url)
            }
            _ => Ok(()),
        }
    }

    fn enqueue(&mut self, number: u64, role: Role, depth: u32, url: &str) -> Result<(), Error> {
        let round = self.context.scope.round(role, depth);
        if round > self.round.number {
            let (next, first) = self.round.later.unwrap_or((round, number));
            self.round.later = Some((next.min(round), first.min(number)));
            return Ok(());
        }
        let id = self.host_of(Parts::of(url))?;
        self.frontier[id].site.has_own_pages |= role != Role::Check;
        self.frontier.push(id, number)?;
        self.refresh(id);
        Ok(())
    }

    /// Whether this round has nothing left to do.
    pub fn is_drained(&self) -> bool {
        self.is_swept() && self.manifest.judged_under.is_some()
    }

    /// Whether no URL is queued, or can be by a wider scope.
    pub fn is_finished(&self) -> bool {
        self.manifest.stats.urls.queued == 0 && self.manifest.judged_under.is_some()
    }

    fn is_swept(&self) -> bool {
        self.round.cursor == self.register.len()
            && self.frontier.is_drained()
            && self.deferred.is_empty()
    }

    /// Once the round is drained, begins another. Returns false if there is none.
    pub fn begin_next_round(&mut self) -> bool {
        let round = &mut self.round;
        if let Some((number, first)) = round.later.take() {
            (round.number, round.cursor) = (number, first);
            return true;
        }
        let went_on = round.first_down.is_some_and(|down| round.last_answer > down + SECOND_CHANCE);
        if !went_on || round.retry_pass == MAX_CHANCES || self.manifest.stats.urls.queued == 0 {
            return false;
        }
        *round = Round { retry_pass: round.retry_pass + 1, ..Round::default() };
        (self.manifest.stats.hosts_down, self.manifest.stats.down_hosts) = Default::default();
        true
    }
}

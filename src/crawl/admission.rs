//! Decides what a reference to a URL makes of its state. It reads and writes nothing.
//!
//! A URL is judged by all the kinds of reference that were let through for it, their least depth and
//! their shortest chain of redirects. So the order of the references does not matter.

use super::error::Error;
use crate::fetch::ErrorCode;
use crate::link::{Parts, Reason, Role, Scope, Via, Vias};
use crate::urldb::{Note, State, UrlEntry, UrlStatus};

/// Says whether a URL lies in an area that a seed has opened.
pub trait IsNearSeed: FnMut(Parts<'_>) -> Result<bool, Error> {}
impl<F: FnMut(Parts<'_>) -> Result<bool, Error>> IsNearSeed for F {}

/// The records that a run asks for again, whatever else has changed.
#[derive(Debug, Default, PartialEq)]
pub struct Retries {
    pub failed: bool,
    pub statuses: Vec<u16>,
    pub too_large: bool,
    pub truncated: bool,
}

impl Retries {
    /// Whether a URL may be among them. [`Self::include`] then knows.
    pub fn may_include(&self, status: UrlStatus) -> bool {
        let is_read = matches!(status.state, State::Fetched(_));
        is_read && (self.too_large || self.truncated) || self.include(status, Note::None)
    }

    pub fn include(&self, status: UrlStatus, note: Note<'_>) -> bool {
        match (status.state, note) {
            (State::Queued(_) | State::Skipped(_), _) => false,
            _ if self.statuses.contains(&status.http_status) => true,
            (State::Failed(_), _) => self.failed,
            (_, Note::Error(ErrorCode::PageTooLarge, _)) => self.too_large || self.truncated,
            (_, note) => self.truncated && note == Note::Truncated,
        }
    }
}

/// What another reference changes for a known URL.
#[derive(Debug)]
pub struct Revision<'a> {
    pub status: UrlStatus,
    pub entry: UrlEntry<'a>,
    pub is_new_seed: bool,
    /// The round for which it was queued, if it was.
    pub old_round: Option<u32>,
}

pub struct Admission {
    scope: Scope,
}

impl Admission {
    pub fn new(scope: Scope) -> Self {
        Self { scope }
    }

    /// The verdict on a URL that references of the kinds in `vias` lead to, beside the entry's own.
    pub fn judge(
        &self,
        entry: UrlEntry<'_>,
        vias: Vias,
        mut is_near_seed: impl IsNearSeed,
    ) -> Result<State, Error> {
        let (url, found) = (Parts::of(entry.url), entry.discovery());
        let near_seed = found.is_seed() || is_near_seed(url)?;
        Ok(State::judged(self.scope.judge_all(url, found, vias, near_seed)))
    }

    /// The round in which a URL in this state is fetched, if it is queued.
    pub fn round(&self, state: State, depth: u32) -> Option<u32> {
        let State::Queued(role) = state else { return None };
        Some(self.scope.round(role, depth))
    }

    /// Whether the rules can tell that `depth` is less than `other`.
    pub fn is_shallower(&self, depth: u32, other: u32) -> bool {
        self.scope.level(depth) < self.scope.level(other)
    }

    /// Whether `found` can change a known URL, as far as the visited set can tell. No URL's depth
    /// is past `deepest`.
    pub fn may_revise(&self, is_revisable: bool, found: UrlEntry<'_>, deepest: u32) -> bool {
        // Only a status check of its redirect's target could come of another plain link to a page.
        let is_plain =
            matches!(found.via, Via::Link | Via::Nofollow | Via::Refused) && found.chain.is_empty();
        is_revisable
            || !is_plain
            || self.scope.checks_external()
            || self.is_shallower(found.depth, deepest)
    }

    /// Takes another reference to a known URL. `stored` reads that URL's entry.
    pub fn revise<'a>(
        &self,
        status: UrlStatus,
        stored: impl FnOnce() -> Result<UrlEntry<'a>, Error>,
        found: UrlEntry<'a>,
        deepest: u32,
        mut is_near_seed: impl IsNearSeed,
    ) -> Result<Option<Revision<'a>>, Error> {
        let is_settled = match status.state {
            State::Skipped(reason) => reason.is_the_hosts(),
            State::Queued(_) => false,
            State::Fetched(_) | State::Failed(_) => {
                status.vias.contains(found.via)
                    && !self.is_shallower(found.depth, deepest)
                    && !(300..400).contains(&status.http_status)
            }
        };
        if is_settled {
            return Ok(None);
        }
        let state = self.judge(found, Vias::default(), &mut is_near_seed)?;
        let replaces = match (status.state, state) {
            // A setting can lift the second, but not the first.
            (State::Skipped(Reason::Hook), State::Skipped(Reason::Nofollow)) => true,
            (State::Skipped(old), State::Skipped(new)) => old.is_the_links() && !new.is_the_links(),
            (State::Skipped(_), _) => true,
            (_, State::Skipped(_)) => false,
            _ => return self.merge(status, stored()?, found, is_near_seed),
        };
        let status = UrlStatus { state, vias: Vias::of(found.via), ..status };
        let is_new_seed = found.discovery().is_seed();
        Ok(replaces.then_some(Revision { status, entry: found, is_new_seed, old_round: None }))
    }

    /// Adds a reference that the rules let through to a URL that is queued or has a record.
    fn merge<'a>(
        &self,
        status: UrlStatus,
        old: UrlEntry<'a>,
        found: UrlEntry<'a>,
        is_near_seed: impl IsNearSeed,
    ) -> Result<Option<Revision<'a>>, Error> {
        let hit_limit = matches!(old.note, Note::Error(ErrorCode::TooManyRedirects, _));
        let may_redirect =
            hit_limit || matches!(old.note, Note::Redirect { .. }) || !status.state.has_record();
        let is_new_seed = found.discovery().is_seed() && !old.discovery().is_seed();
        let is_shallower = self.is_shallower(found.depth, old.depth);
        let is_shorter = may_redirect && found.chain.len() < old.chain.len();
        let old_vias = status.vias.with(old.via);
        if old_vias.contains(found.via) && !(is_new_seed || is_shallower || is_shorter) {
            return Ok(None);
        }
        let (vias, depth) = (old_vias.with(found.via), old.depth.min(found.depth));
        let is_as_direct = found.chain.len() == old.chain.len() && !old.discovery().is_seed();
        let mut entry = UrlEntry { depth, ..old };
        if is_new_seed || is_shorter || is_shallower && is_as_direct {
            (entry.via, entry.referrer, entry.chain) = (found.via, found.referrer, found.chain);
        }
        let State::Queued(role) = self.judge(entry, vias, is_near_seed)? else { return Ok(None) };
        let mut new = UrlStatus { vias, ..status };
        match status.state {
            State::Queued(old_role) => new.state = State::Queued(role.max(old_role)),
            State::Fetched(held) | State::Failed(held)
                if needs_refetch(held, status.http_status, role.for_body(vias), is_shallower)
                    || hit_limit && is_shorter =>
            {
                (new.state, new.http_status, entry.note) = (State::Queued(role), 0, Note::None);
            }
            _ => {}
        }
        let old_round = self.round(status.state, old.depth);
        Ok(Some(Revision { status: new, entry, is_new_seed, old_round }))
    }

    /// A stored URL's state under the present settings, if that is another. A record stays, unless
    /// it `is_retried` or falls short of what is now wanted.
    pub fn rejudge(
        &self,
        status: UrlStatus,
        entry: UrlEntry<'_>,
        is_retried: bool,
        is_near_seed: impl IsNearSeed,
    ) -> Result<Option<State>, Error> {
        let state = self.judge(entry, status.vias, is_near_seed)?;
        let is_changed = match (status.state.recorded_as(), state) {
            (Some(held), State::Queued(role)) => {
                is_retried || needs_refetch(held, status.http_status, role, false)
            }
            (Some(_), _) => false,
            (None, _) => state != status.state,
        };
        Ok(is_changed.then_some(state))
    }
}

/// Whether an answer that was taken in the role `held` falls short of what is now wanted of its URL.
pub fn needs_refetch(held: Role, http_status: u16, wanted: Role, is_shallower: bool) -> bool {
    match held {
        Role::Check => wanted > held,
        _ => (200..300).contains(&http_status) && (wanted > held || is_shallower),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::{Priority, ScopeOptions};
    use crate::urldb::JournalOffset;

    fn admission() -> Admission {
        let options =
            ScopeOptions { check_external: true, max_depth: Some(2), ..ScopeOptions::default() };
        Admission::new(Scope::new(options, true, true))
    }

    fn entry(via: Via, depth: u32) -> UrlEntry<'static> {
        let (priority, note) = (Priority::Normal, Note::None);
        UrlEntry { url: "http://a/", via, priority, depth, referrer: None, chain: &[], note }
    }

    fn status(state: State, http_status: u16, via: Via) -> UrlStatus {
        let (entry, vias) = (JournalOffset(0), Vias::of(via));
        UrlStatus { key: [1; 12], entry, state, http_status, vias, revisable: true }
    }

    /// The state after each of `references` in turn.
    fn state_after(references: [UrlEntry<'static>; 3], is_near: bool) -> State {
        let (admission, near) = (admission(), |_: Parts<'_>| Ok(is_near));
        let mut stored = references[0];
        let mut status =
            status(admission.judge(stored, Vias::default(), near).unwrap(), 0, stored.via);
        for found in &references[1..] {
            if let Some(revision) =
                admission.revise(status, || Ok(stored), *found, 9, near).unwrap()
            {
                (status, stored) = (revision.status, revision.entry);
            }
        }
        status.state
    }

    #[test]
    fn the_order_of_references_does_not_change_what_a_url_is_fetched_for() {
        let vias = [Via::Link, Via::Nofollow, Via::Asset, Via::Sitemap, Via::Refused];
        let all: Vec<_> =
            vias.into_iter().flat_map(|via| [1, 3].map(|depth| entry(via, depth))).collect();
        let role = |state| if let State::Queued(role) = state { Some(role) } else { None };
        for number in 0..2 * all.len().pow(3) {
            let [a, b, c] = [0, 1, 2].map(|place| all[number / all.len().pow(place) % all.len()]);
            let orders = [[a, b, c], [b, c, a], [c, b, a]];
            let roles = orders.map(|order| role(state_after(order, number < all.len().pow(3))));
            assert_eq!(roles, [roles[0]; 3], "{a:?} {b:?} {c:?}");
        }
    }

    #[test]
    fn a_link_that_the_hook_refused_hides_no_nofollow_link() {
        let admission = Admission::new(Scope::new(ScopeOptions::default(), false, true));
        let refused = status(State::Skipped(Reason::Hook), 0, Via::Refused);
        let (found, near) = (entry(Via::Nofollow, 1), |_: Parts<'_>| Ok(true));
        let revision = admission.revise(refused, || unreachable!(), found, 1, near).unwrap();
        assert_eq!(revision.unwrap().status.state, State::Skipped(Reason::Nofollow));
    }

    #[test]
    fn a_record_is_given_up_only_for_a_reference_that_would_get_more() {
        use State::{Fetched, Queued};
        for (held, http_status, found, expected) in [
            (Role::Check, 404, entry(Via::Asset, 2), Queued(Role::Page)),
            (Role::Page, 200, entry(Via::Sitemap, 2), Queued(Role::Sitemap)),
            (Role::Page, 404, entry(Via::Sitemap, 2), Fetched(Role::Page)),
            (Role::Sitemap, 200, entry(Via::Asset, 2), Fetched(Role::Sitemap)),
            (Role::Sitemap, 200, entry(Via::Link, 1), Queued(Role::Page)),
        ] {
            let old = status(Fetched(held), http_status, Via::Link);
            let revision = admission().revise(
                old,
                || Ok(entry(Via::Link, 2)),
                found,
                2,
                |_: Parts<'_>| Ok(true),
            );
            assert_eq!(revision.unwrap().unwrap().status.state, expected, "{held:?} {found:?}");
        }
        let barred = status(State::Skipped(Reason::Robots), 0, Via::Link);
        let revision = admission().revise(
            barred,
            || unreachable!(),
            entry(Via::Seed, 0),
            2,
            |_: Parts<'_>| Ok(true),
        );
        assert!(revision.unwrap().is_none());
    }
}

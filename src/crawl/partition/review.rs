//! Brings a stored crawl in line with this run's settings before anything is fetched.

use std::ops::ControlFlow;

use super::Partition;
use crate::crawl::Error;
use crate::crawl::manifest::Rewrite;
use crate::link::{Parts, Role};
use crate::store::{Entry, LogReader, Slot, State};

impl Partition {
    /// Breaks if the crawl is stopped first; the next run then starts over on it.
    pub fn review(&mut self) -> Result<ControlFlow<()>, Error> {
        let options = &self.rules.options;
        let settings = Some(self.rules.verdict_settings());
        let rejudge = self.manifest.judged_under != settings;
        let retry = options.retry_failed && self.manifest.stats.urls.failed > 0;
        let count_pages = options.scope.max_pages_per_host.is_some() && self.is_resumed;
        if rejudge || retry || count_pages {
            self.manifest.judged_under = settings.filter(|_| !rejudge);
            for number in 0..self.register.len() {
                if self.handle.is_stopping() {
                    return Ok(ControlFlow::Break(()));
                }
                let slot = self.register.slot(number)?;
                let applies = match slot.state {
                    State::Fetched => false,
                    State::Failed => retry,
                    State::Queued(_) | State::Checked | State::Skipped(_) => rejudge,
                };
                let state = if applies { self.judge_again(number, slot)? } else { slot.state };
                if count_pages && state.has_record() {
                    let url = self.register.entry(slot)?.url.to_owned();
                    let id = self.host_of(Parts::of(&url))?;
                    self.frontier[id].site.pages += 1;
                }
            }
            self.manifest.judged_under = settings;
        }
        self.look_for_sitemaps()?;
        if self.manifest.rewrite == Rewrite::Needed {
            self.drop_stale_records()
        } else {
            Ok(ControlFlow::Continue(()))
        }
    }

    fn judge_again(&mut self, number: u64, slot: Slot) -> Result<State, Error> {
        let entry = self.register.entry(slot)?;
        let (url, chain) = (entry.url.to_owned(), entry.chain.to_vec());
        let (via, depth, referrer, had_note) =
            (entry.via, entry.depth, entry.referrer, !entry.note.is_empty());
        let state =
            self.judge(Entry { url: &url, via, depth, referrer, chain: &chain, note: "" })?;
        let keeps_record = match (slot.state, state) {
            (State::Checked, State::Queued(role)) => role == Role::Check,
            (old, new) => old.has_record() && matches!(new, State::Skipped(_)),
        };
        if keeps_record || state == slot.state {
            return Ok(slot.state);
        }
        if slot.state.has_record() {
            self.manifest.rewrite = Rewrite::Needed;
        }
        self.restate(
            number,
            slot.state,
            Slot { state, status: 0, ..slot },
            had_note.then_some(""),
        )?;
        self.checkpoint_if_due()?;
        Ok(state)
    }

    /// When sitemaps are newly asked for, gives each seed's site a reason to be visited again.
    fn look_for_sitemaps(&mut self) -> Result<(), Error> {
        let wanted = self.rules.options.scope.sitemaps;
        if wanted && !self.manifest.sitemaps {
            let mut seeds = LogReader::sequential(0);
            while let Some((url, _)) = self.seed_scope.next_logged(&mut seeds)? {
                self.admit_sitemaps(Parts::of(&url).origin(), &[])?;
            }
        }
        self.manifest.sitemaps = wanted;
        Ok(())
    }
}

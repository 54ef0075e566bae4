//! Brings a stored crawl in line with this run's settings before anything is fetched.

use std::ops::ControlFlow;

use super::Partition;
use super::admit::needs_refetch;
use crate::crawl::Error;
use crate::fetch::ErrorCode;
use crate::layout::BodyLimits;
use crate::link::{Parts, Role};
use crate::store::{LogReader, Note, OwnedEntry, State, UrlStatus};

/// The records that are asked for again whatever the scope now says.
#[derive(Default, PartialEq)]
struct Retries {
    failed: bool,
    statuses: Vec<u16>,
    too_large: bool,
    truncated: bool,
}

impl Partition {
    /// Breaks if the crawl is stopped first; the next run then starts over on it.
    pub fn reconcile(&mut self) -> Result<ControlFlow<()>, Error> {
        let (options, stats) = (&self.context.options, &self.manifest.stats);
        let (old, new) = (self.manifest.read_under, BodyLimits::of(options));
        let truncated = self.is_resumed && new.max_body > old.max_body;
        let retries = Retries {
            failed: options.retry_failed && stats.urls.failed > 0,
            statuses: options.retry_statuses.clone(),
            too_large: (truncated || new.memory_limit > old.memory_limit)
                && stats.errors.contains_key(&ErrorCode::PageTooLarge.code()),
            truncated,
        };
        let count_pages = options.scope.max_pages_per_host.is_some() && self.is_resumed;
        if self.judge_stored(&retries, count_pages)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        self.manifest.read_under = new;
        self.look_for_sitemaps()?;
        self.compact()
    }

    /// Judges every URL again, after the scope has widened in the middle of a run.
    pub(super) fn rejudge(&mut self) -> Result<(), Error> {
        self.judge_stored(&Retries::default(), false).map(drop)
    }

    fn judge_stored(
        &mut self,
        retries: &Retries,
        count_pages: bool,
    ) -> Result<ControlFlow<()>, Error> {
        let settings = Some(self.context.verdict_settings());
        let rejudge = self.manifest.judged_under != settings;
        if !rejudge && !count_pages && *retries == Retries::default() {
            return Ok(ControlFlow::Continue(()));
        }
        self.manifest.judged_under = settings.filter(|_| !rejudge);
        for number in 0..self.register.len() {
            if self.handle.is_stopping() {
                return Ok(ControlFlow::Break(()));
            }
            let slot = self.register.slot(number)?;
            if count_pages && slot.state.has_record() {
                let url = self.register.entry(slot)?.url.to_owned();
                let id = self.host_of(Parts::of(&url))?;
                self.frontier[id].site.pages += 1;
            }
            let retry = self.is_retried(slot, retries)?;
            if retry || rejudge && slot.state.recorded_as().is_none_or(|role| role < Role::Page) {
                self.judge_again(number, slot, retry)?;
            }
        }
        self.manifest.judged_under = settings;
        Ok(ControlFlow::Continue(()))
    }

    fn is_retried(&mut self, slot: UrlStatus, retries: &Retries) -> Result<bool, Error> {
        Ok(match slot.state {
            State::Queued(_) | State::Skipped(_) => false,
            _ if retries.statuses.contains(&slot.status) => true,
            State::Failed(_) => retries.failed,
            State::Fetched(_) if !retries.too_large && !retries.truncated => false,
            State::Fetched(_) => match self.register.entry(slot)?.note {
                Note::Error(ErrorCode::PageTooLarge, _) => retries.too_large,
                Note::Truncated => retries.truncated,
                _ => false,
            },
        })
    }

    fn judge_again(&mut self, number: u64, slot: UrlStatus, retry: bool) -> Result<(), Error> {
        let entry = OwnedEntry::from(self.register.entry(slot)?);
        let entry = entry.get();
        let state = self.judge(entry, slot.vias)?;
        match (slot.state.recorded_as(), state) {
            (Some(held), State::Queued(role))
                if retry || needs_refetch(held, slot.status, role, false) =>
            {
                self.supersede(slot, entry)?;
            }
            (None, _) if state != slot.state => {}
            _ => return Ok(()),
        }
        let note = (entry.note != Note::None).then_some(Note::None);
        self.set_state(number, slot.state, UrlStatus { state, status: 0, ..slot }, note)?;
        self.checkpoint_if_due().map(drop)
    }

    /// When sitemaps are newly asked for, gives each seed's site a reason to be visited again.
    fn look_for_sitemaps(&mut self) -> Result<(), Error> {
        let wanted = self.context.options.scope.sitemaps;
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

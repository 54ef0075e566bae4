//! Ends a URL's time in the queue, and keeps the statistics in step.

use std::collections::BTreeMap;

use super::Partition;
use crate::crawl::job::{PageJob, PageResult};
use crate::crawl::worker::links;
use crate::crawl::{Error, Stats};
use crate::link::{Parts, Reason, Role};
use crate::output::Page;
use crate::store::{FingerprintBytes, Note, OwnedEntry, State, UrlEntry, UrlStatus};

/// The journal keeps no more of the rule for which a URL was skipped.
const MAX_RULE: usize = 64 << 10;

impl Partition {
    /// Writes a URL's outputs and its new state. No checkpoint falls between them.
    pub(super) fn record(
        &mut self,
        number: u64,
        slot: UrlStatus,
        role: Role,
        page: Page,
        result: Option<&PageResult>,
    ) -> Result<(), Error> {
        let state = if page.has_failed() { State::Failed(role) } else { State::Fetched(role) };
        self.outputs.pages.write_page(&page)?;
        let (capture, found) =
            result.map_or((None, None), |h| (h.capture.as_ref(), h.links.as_ref()));
        if let Some((archive, capture)) = self.outputs.archive.as_mut().zip(capture) {
            archive.append(capture)?;
        }
        if let Some((saved, found)) = self.outputs.links.as_mut().zip(found) {
            found.for_each(|block| {
                let mut targets: Vec<FingerprintBytes> =
                    links::decode(block).map(|link| link.key).collect();
                targets.sort_unstable();
                targets.dedup();
                if targets.is_empty() { Ok(()) } else { saved.append(slot.entry, &targets) }
            })?;
        }
        let redirect = page.redirect_to.as_deref().zip(result.and_then(|it| it.redirect));
        let note = match (page.error, redirect) {
            (Some(code), _) => Note::Error(code, page.message.as_deref().unwrap_or_default()),
            (None, Some((url, key))) => Note::Redirect { url, key: key.to_bytes() },
            (None, None) if page.truncated => Note::Truncated,
            (None, None) => Note::None,
        };
        let settled = UrlStatus { state, status: page.status.unwrap_or(0), ..slot };
        self.set_state(number, slot.state, settled, Some(note).filter(|note| *note != Note::None))?;
        self.manifest.stats.count_record(&page, 1);
        self.written.0 += 1;
        self.written.1 += downloaded(&page);
        if let Some(sink) = &mut self.on_page {
            sink(page);
        }
        Ok(())
    }

    pub(super) fn skip(
        &mut self,
        order: &PageJob,
        reason: Reason,
        note: &str,
    ) -> Result<(), Error> {
        let skipped = UrlStatus { state: State::Skipped(reason), ..order.slot };
        self.set_state(
            order.task.number,
            order.slot.state,
            skipped,
            (!note.is_empty()).then(|| Note::Rule(&note[..note.floor_char_boundary(MAX_RULE)])),
        )
    }

    /// Notes that a URL's record no longer counts. The caller queues the URL.
    pub(super) fn supersede(&mut self, slot: UrlStatus, entry: UrlEntry<'_>) -> Result<(), Error> {
        let offset = self.register.supersede(slot.key)?;
        self.manifest.superseded_from.get_or_insert(offset);
        let stats = &mut self.manifest.stats;
        add(&mut stats.statuses, slot.status, -1);
        if let Note::Error(code, _) = entry.note {
            add(&mut stats.errors, code.code(), -1);
        }
        if self.context.options.scope.max_pages_per_host.is_some() {
            let id = self.host_of(Parts::of(entry.url))?;
            let pages = &mut self.frontier[id].site.pages;
            *pages = pages.saturating_sub(1);
        }
        Ok(())
    }

    /// Changes a URL's state from `old`, with a new entry if there is a note to keep.
    pub(super) fn set_state(
        &mut self,
        number: u64,
        old: State,
        slot: UrlStatus,
        note: Option<Note<'_>>,
    ) -> Result<(), Error> {
        match note {
            None => self.register.change(number, slot)?,
            Some(note) => {
                let entry = OwnedEntry::from(self.register.entry(slot)?);
                self.register.enter(number, slot, UrlEntry { note, ..entry.get() })?;
            }
        }
        self.manifest.stats.count(Some(old), slot.state);
        Ok(())
    }
}

fn downloaded(page: &Page) -> u64 {
    page.bytes.filter(|_| page.content_hash.is_some()).unwrap_or(0)
}

fn add<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K, change: i64) {
    let count = counts.remove(&key).unwrap_or(0).saturating_add_signed(change);
    if count > 0 {
        counts.insert(key, count);
    }
}

impl Stats {
    /// Moves a URL from one state to another.
    pub(super) fn count(&mut self, from: Option<State>, to: State) {
        self.urls.seen += u64::from(from.is_none());
        for (state, change) in from.map(|state| (state, -1)).into_iter().chain([(to, 1)]) {
            let count = match state {
                State::Queued(_) => &mut self.urls.queued,
                State::Fetched(_) => &mut self.urls.fetched,
                State::Failed(_) => &mut self.urls.failed,
                State::Skipped(reason) => {
                    add(&mut self.reasons, reason.code().to_owned(), change);
                    &mut self.urls.skipped
                }
            };
            *count = count.saturating_add_signed(change);
        }
    }

    /// Counts a record in, or with -1 out.
    pub(super) fn count_record(&mut self, page: &Page, change: i64) {
        page.status.inspect(|&status| add(&mut self.statuses, status, change));
        page.error.inspect(|error| add(&mut self.errors, error.code(), change));
        self.bytes = self.bytes.saturating_add_signed(downloaded(page) as i64 * change);
    }
}

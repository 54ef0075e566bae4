//! Links that only the disk can confirm as repeats wait here, so that their reads become one sweep.
//!
//! Nearly all are repeats, so the crawl loses nothing by the wait. They are settled before every
//! checkpoint, which keeps a page and its links in one commit.

use std::ops::Range;

use super::admit::{Candidate, Source};
use super::{Known, Partition};
use crate::crawl::Error;
use crate::link::Via;
use crate::store::{Note, UrlEntry};
use crate::visited::{Fingerprint, MAX_BATCH};

#[derive(Debug)]
struct DeferredLink {
    key: Fingerprint,
    referrer: u64,
    /// In [`DeferredLookups::urls`], so it also gives the order of arrival.
    url: Range<u32>,
    depth: u32,
    via: Via,
}

#[derive(Debug, Default)]
pub struct DeferredLookups {
    links: Vec<DeferredLink>,
    urls: String,
}

impl DeferredLookups {
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    fn entry(&self, link: &DeferredLink) -> UrlEntry<'_> {
        let url = &self.urls[link.url.start as usize..link.url.end as usize];
        let DeferredLink { via, depth, referrer, .. } = *link;
        UrlEntry { url, via, depth, referrer: Some(referrer), chain: &[], note: Note::None }
    }
}

impl Partition {
    /// Admits a page's links, or those of them that need no read.
    pub(super) fn admit_or_defer(
        &mut self,
        mut links: Vec<Candidate<'_>>,
        referrer: u64,
    ) -> Result<(), Error> {
        // A cluster node's memory is divided too finely for a sweep to pay.
        if self.member.is_none() && self.visited.has_spilled() {
            let half = self.context.budget.deferred_bytes / 2;
            links.iter().for_each(|link| self.visited.prefetch(link.key));
            let (visited, deferred) = (&self.visited, &mut self.deferred);
            deferred.links.reserve_exact(
                (half / size_of::<DeferredLink>()).saturating_sub(deferred.links.len()),
            );
            deferred.urls.reserve_exact(half.saturating_sub(deferred.urls.len()));
            let mut is_full = false;
            links.retain(|&Candidate { url, key, via, depth }| {
                let start = deferred.urls.len();
                is_full |=
                    start + url.len() > half || deferred.links.len() == deferred.links.capacity();
                if is_full || !visited.needs_read(key) {
                    return true;
                }
                deferred.urls.push_str(url);
                let url = start as u32..deferred.urls.len() as u32;
                deferred.links.push(DeferredLink { key, referrer, url, depth, via });
                false
            });
            if is_full {
                self.look_up_deferred()?;
            }
        }
        self.admit(&links, Source { referrer: Some(referrer), chain: &[] })
    }

    /// After an error the deferred remain, and no checkpoint may be made.
    pub(super) fn look_up_deferred(&mut self) -> Result<(), Error> {
        let mut deferred = std::mem::take(&mut self.deferred);
        deferred.links.sort_unstable_by_key(|link| (link.key, link.url.start));
        let settled = self.settle_sorted(&deferred);
        if settled.is_ok() {
            deferred.links.clear();
            deferred.urls.clear();
        }
        self.deferred = deferred;
        settled
    }

    fn settle_sorted(&mut self, deferred: &DeferredLookups) -> Result<(), Error> {
        let (mut found, mut new) = (Vec::new(), Vec::new());
        for batch in deferred.links.chunks(MAX_BATCH) {
            let keys: Vec<Fingerprint> = batch.iter().map(|link| link.key).collect();
            self.visited.get_batch(&keys, &mut found)?;
            self.visited.count_repeats(found.iter().flatten().count() as u64);
            for (link, known) in batch.iter().zip(&found) {
                match *known {
                    Some(known) => self.revisit(Known(known), deferred.entry(link))?,
                    None => new.push(link),
                }
            }
        }
        new.sort_unstable_by_key(|link| link.url.start);
        for link in new {
            let UrlEntry { url, via, depth, referrer, chain, .. } = deferred.entry(link);
            self.admit_batch(
                &[Candidate { url, key: link.key, via, depth }],
                Source { referrer, chain },
            )?;
        }
        self.pass_on_revisions()
    }
}

//! Links that only the disk can confirm as repeats wait here, so that their reads become one sweep.
//!
//! Nearly all are repeats, so the crawl loses nothing by the wait. They must be looked up before
//! every checkpoint, which keeps a page and its links in one commit.

use std::ops::Range;

use super::entry::{Candidate, Source};
use super::ids::JournalOffset;
use crate::link::{Priority, Via};
use crate::visited::Fingerprint;

#[derive(Debug)]
struct Link {
    key: Fingerprint,
    referrer: JournalOffset,
    /// In [`DeferredLookups::urls`], so it also gives the order of arrival.
    url: Range<u32>,
    depth: u32,
    via: Via,
    priority: Priority,
}

#[derive(Debug, Default)]
pub struct DeferredLookups {
    links: Vec<Link>,
    urls: String,
    /// For each of the two.
    max_bytes: usize,
}

impl DeferredLookups {
    pub fn new(memory: usize) -> Self {
        Self { max_bytes: memory / 2, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.links.len()
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Keeps a link of the page at `referrer`. Returns false if there is no room.
    pub fn push(&mut self, link: Candidate<'_>, referrer: JournalOffset) -> bool {
        let (start, most_links) = (self.urls.len(), self.max_bytes / size_of::<Link>());
        if start + link.url.len() > self.max_bytes || self.links.len() == most_links {
            return false;
        }
        if self.links.is_empty() {
            self.links.reserve_exact(most_links);
            self.urls.reserve_exact(self.max_bytes);
        }
        let Candidate { url, key, via, priority, depth } = link;
        self.urls.push_str(url);
        let url = start as u32..self.urls.len() as u32;
        self.links.push(Link { key, referrer, url, depth, via, priority });
        true
    }

    /// Puts the links in the order in which the visited set stores them.
    pub fn sort_by_key(&mut self) {
        self.links.sort_unstable_by_key(|link| (link.key, link.url.start));
    }

    /// Puts the links at `indexes` in the order in which they came.
    pub fn sort_by_arrival(&self, indexes: &mut [usize]) {
        indexes.sort_unstable_by_key(|&index| self.links[index].url.start);
    }

    pub fn get(&self, index: usize) -> (Candidate<'_>, Source<'static>) {
        let Link { key, referrer, ref url, depth, via, priority } = self.links[index];
        let url = &self.urls[url.start as usize..url.end as usize];
        (Candidate { url, key, via, priority, depth }, Source::page(referrer))
    }

    pub fn clear(&mut self) {
        self.links.clear();
        self.urls.clear();
    }
}

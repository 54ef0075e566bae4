//! Tells the user of selectors that match nothing, and of bodies that give no content.

use std::collections::HashSet;
use std::io;

use super::stats::tally;
use super::text::{count, number};
use super::ticker::Ticker;
use crate::crawl::Handle;
use crate::extract::Coverage;

/// A selector is given this many pages to match before the crawl names it.
const PATIENCE: u64 = 10;

/// Names each selector once while a crawl runs.
pub(super) fn watch(handle: Handle) -> io::Result<Ticker> {
    let mut named = HashSet::new();
    Ticker::start(move |_, _| {
        let coverage = handle.stats().extraction;
        for key in coverage.unmatched().filter(|_| coverage.pages >= PATIENCE) {
            if named.insert(key.to_owned()) {
                tracing::warn!(
                    "{key} has matched nothing in {} so far",
                    count(coverage.pages, "page")
                );
            }
        }
    })
}

pub(super) fn report(coverage: &Coverage) {
    if coverage.matched.values().any(|&pages| pages > 0) {
        tracing::info!(
            "Matched, of {}: {}",
            count(coverage.pages, "page"),
            tally(&coverage.matched)
        );
    }
    for key in coverage.unmatched() {
        tracing::warn!("{key} matched nothing in {}", count(coverage.pages, "page"));
    }
    let bodies = coverage.without_content.values().sum();
    if bodies > 0 {
        let noun = if bodies == 1 { "body of another type" } else { "bodies of other types" };
        tracing::info!(
            "No content from {} {noun}: {}",
            number(bodies),
            tally(&coverage.without_content)
        );
    }
}

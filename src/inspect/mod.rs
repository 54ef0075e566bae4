//! Answers about a stored crawl.
//!
//! Everything here only reads, takes no lock and stays within the crawl's memory limit, so it works
//! beside the running crawl. Answers are as of the latest checkpoint, or a later one.

mod backlinks;
mod broken;
mod diff;
mod error;
mod explain;
mod listing;
mod overview;
mod part;
mod part_set;
mod stored;
#[cfg(test)]
mod tests;
mod totals;
mod urls;
mod version;
mod why;

pub use broken::{Excuses, Fault, Finding, Referrer};
pub use error::Error;
pub(crate) use explain::status_line;
pub use listing::{Details, Row, UrlState};
pub use overview::{DEEPEST, HostTotals, Overview};
pub use stored::StoredCrawl;
pub(crate) use totals::add as add_stats;
pub use version::{Change, Difference, Reply};
pub use why::Answer;

pub use crate::layout::Sample;

//! Answers about a stored crawl.
//!
//! Everything here only reads, takes no lock and stays within the crawl's memory limit, so it works
//! beside the running crawl. Answers are as of the latest checkpoint, or a later one.

mod explain;
mod listing;
mod part;
mod stored;
mod totals;
mod urls;
mod why;

pub use listing::{Details, Row, UrlState};
pub use stored::StoredCrawl;
pub use why::Answer;

//! Every URL of a crawl and its state. [`UrlDb`] is the only writer of that state.
//!
//! The journal is the truth: each admitted URL and each change of its state. The state table finds
//! a URL's state by its id, and the visited set its id by fingerprint; both can be rebuilt from the
//! journal. `docs/formats.md` gives the bytes.

mod counts;
mod db;
mod deferred;
mod entry;
mod ids;
mod journal;
mod state_table;
mod status;
mod table;
#[cfg(test)]
mod tests;

pub use db::{Known, UrlDb, UrlDbMark, UrlDbSizes};
pub use deferred::DeferredLookups;
pub use entry::{Candidate, Note, OwnedEntry, Source, UrlEntry};
pub use ids::{JournalOffset, UrlId};
pub use journal::Record;
pub use status::{State, UrlStatus};
#[cfg(fuzzing)]
pub use table::TableMark;
pub use table::UrlTable;

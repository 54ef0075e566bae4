//! What a crawl writes for its user: page records, the WARC archive and the list of links.
//!
//! Each is an `Output` in a file of its own, and has a row in the table in `outputs.rs`.

mod archive;
mod capture;
mod kind;
mod links;
mod options;
mod outputs;
mod page;
mod pages;
mod record;
#[cfg(test)]
mod tests;
mod torn;

pub(crate) use archive::committed_archives;
pub(crate) use capture::{Exchange, Truncation};
pub(crate) use kind::OutputMark;
pub(crate) use links::LinkLog;
pub(crate) use options::is_among;
pub use options::{Content, Field, Item, OutputOptions};
pub(crate) use outputs::{OUTPUTS, Outputs, local_outputs};
pub(crate) use page::MAX_HEADER;
pub use page::Page;
pub(crate) use pages::{PageFiles, PageWriter};
pub(crate) use record::Record;

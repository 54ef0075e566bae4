//! What a crawl writes for its user: page records, the WARC archive and the list of links.

mod archive;
mod capture;
mod links;
mod options;
mod outputs;
mod page;
mod pages;
mod torn;

pub(crate) use archive::warc_series;
pub(crate) use capture::{Exchange, Truncation};
pub(crate) use links::LinkLog;
pub use options::{Content, Field, OutputOptions};
pub(crate) use outputs::{OutputMark, Outputs};
pub use page::Page;
pub(crate) use pages::{PageFiles, PageWriter};

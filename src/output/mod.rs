//! What a crawl writes for its user: page records and the WARC archive.

mod options;

pub use options::{Content, Field, OutputOptions};

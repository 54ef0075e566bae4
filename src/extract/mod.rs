//! Extraction without a crawl: from one page in memory, or from WARC and HTML files on every core.
//!
//! ```
//! use bloomcrawl::extract::{Content, Document, ExtractOptions, Extractor};
//!
//! let options = ExtractOptions { content: Content::Markdown, ..Default::default() };
//! let extractor = Extractor::new(&options)?;
//! let page = Document::html("<title>Sums</title><p>2<sup>64</sup>").extract(&extractor);
//! assert_eq!((page.title.unwrap(), page.content.unwrap()), ("Sums".into(), "2^64".into()));
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```

mod coverage;
mod document;
mod files;
mod inputs;
mod step;
mod task;

pub use coverage::Coverage;
pub use document::Document;
pub use files::{Error, FileOptions, Report, extract_files};
pub(crate) use step::{BodyKind, MAX_BODY, Step};

pub use crate::parse::{Content, ExtractOptions, Extractor, Field, Item, Metadata, OptionsError};

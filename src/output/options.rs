use regex::Regex;
use url::Url;

use crate::parse::ExtractOptions;
pub use crate::parse::{Content, Field, Item};

/// What a crawl saves: the `[output]`, `[extract]` and `[items]` tables.
#[derive(Clone, Debug)]
pub struct OutputOptions {
    pub content: Content,
    /// The content is the page's main part only. This and the next two imply text, if `content` is none.
    pub main: bool,
    /// A selector for the content, which overrides `main` on the pages where it matches.
    pub select: Option<String>,
    /// Selectors for what to leave out of the content.
    pub drop: Vec<String>,
    /// If there are any, only URLs that match one are extracted. Links are followed from all.
    pub only: Vec<Regex>,
    pub metadata: bool,
    /// Keep every link, not only each URL's first referrer.
    pub save_links: bool,
    pub warc: bool,
    /// Write `pages/NNNNN.jsonl.zst` in place of `pages.jsonl`.
    pub compress: bool,
    /// Bytes after which a WARC or compressed page file is closed and the next begun.
    pub rotate_size: u64,
    pub extract: Vec<Field>,
    pub items: Vec<Item>,
}

impl OutputOptions {
    /// Whether pages are kept in memory, for their content or fields.
    pub(crate) fn extracts(&self) -> bool {
        !self.extraction().is_empty()
    }

    /// What is taken from each page.
    pub fn extraction(&self) -> ExtractOptions {
        let Self { content, main, select, drop, metadata, extract: fields, items, .. } =
            self.clone();
        ExtractOptions { content, main, select, drop, metadata, fields, items }
    }
}

/// Whether `output.only` lets a URL be extracted.
pub(crate) fn is_among(only: &[Regex], url: &Url) -> bool {
    only.is_empty() || only.iter().any(|pattern| pattern.is_match(url.as_str()))
}

impl Default for OutputOptions {
    fn default() -> Self {
        Self {
            content: Content::None,
            main: false,
            select: None,
            drop: Vec::new(),
            only: Vec::new(),
            metadata: false,
            save_links: false,
            warc: false,
            compress: false,
            rotate_size: 1_000_000_000,
            extract: Vec::new(),
            items: Vec::new(),
        }
    }
}

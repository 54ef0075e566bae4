pub use crate::parse::{Content, Field};

/// What a crawl saves: the `[output]` and `[extract]` tables.
#[derive(Clone, Debug)]
pub struct OutputOptions {
    pub content: Content,
    /// Keep every link, not only each URL's first referrer.
    pub save_links: bool,
    pub warc: bool,
    /// Write `pages/NNNNN.jsonl.zst` in place of `pages.jsonl`.
    pub compress: bool,
    /// Bytes after which a WARC or compressed page file is closed and the next begun.
    pub rotate_size: u64,
    pub extract: Vec<Field>,
}

impl OutputOptions {
    /// Whether pages are kept in memory, for their content or fields.
    pub(crate) fn extracts(&self) -> bool {
        self.content != Content::None || !self.extract.is_empty()
    }
}

impl Default for OutputOptions {
    fn default() -> Self {
        Self {
            content: Content::None,
            save_links: false,
            warc: false,
            compress: false,
            rotate_size: 1_000_000_000,
            extract: Vec::new(),
        }
    }
}

use serde::{Deserialize, Serialize};

/// The form in which a page's content goes into its record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    #[default]
    None,
    Html,
    Text,
    Markdown,
}

/// One entry of the `[extract]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// A CSS selector, with `@attr` at its end to take an attribute in place of the text.
    pub selector: String,
    /// Take every match, as a list, in place of the first.
    pub all: bool,
}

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

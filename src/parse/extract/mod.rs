//! A page's content as HTML, text or Markdown, and fields picked by CSS selectors.

mod fields;
mod markdown;
mod options;
#[cfg(test)]
mod tests;
mod text;
mod tree;

use encoding_rs::Encoding;
use serde_json::{Map, Value};
use url::Url;

use fields::Picker;
pub use fields::SelectorError;
pub use options::{Content, Field};

/// Browsers, too, stop nesting at this depth.
const MAX_DEPTH: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExtractError {
    #[error("nothing was extracted: the page nests its elements too deeply")]
    TooDeep,
    #[error("nothing was extracted: the page's elements or output are too large for its size")]
    TooLarge,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extracted {
    pub content: Option<String>,
    /// A field that takes the first match is left out if there is none.
    pub fields: Option<Map<String, Value>>,
}

/// Extracts the same things from every page of a crawl.
pub struct Extractor {
    content: Content,
    pickers: Vec<Picker>,
}

/// Bytes allowed for each byte of a page, in its tree and in each kind of output.
const TREE_BYTES: usize = 44;
const OUTPUT_BYTES: usize = 4;
/// A page is allowed as much as if it were this much longer, so small pages may be dense.
const SLACK: usize = 32 * 1024;

impl Extractor {
    pub fn new(content: Content, fields: &[Field]) -> Result<Self, SelectorError> {
        Ok(Self { content, pickers: fields.iter().map(Picker::new).collect::<Result<_, _>>()? })
    }

    /// The most memory that `extract` uses for a page of this length, its result included.
    pub fn memory_for(&self, html_len: u64) -> u64 {
        // Decoding can triple a page, and a text is copied twice on the way into the tree.
        const DECODED: usize = 3;
        const PARSED: usize = 3 * DECODED + TREE_BYTES;
        let fields = if self.pickers.is_empty() { 0 } else { 2 * OUTPUT_BYTES };
        let per_byte = match self.content {
            Content::None if fields == 0 => 0,
            Content::Html if fields == 0 => DECODED,
            Content::None | Content::Html => PARSED,
            Content::Text => PARSED + OUTPUT_BYTES,
            Content::Markdown => PARSED + 2 * OUTPUT_BYTES,
        };
        html_len.saturating_add(SLACK as u64).saturating_mul((per_byte + fields) as u64)
    }

    /// `base` makes the links in Markdown absolute. Fields hold attributes as they are written.
    pub fn extract(
        &self,
        html: &[u8],
        encoding: &'static Encoding,
        base: &Url,
    ) -> Result<Extracted, ExtractError> {
        let source = encoding.decode(html).0;
        if self.pickers.is_empty() && matches!(self.content, Content::None | Content::Html) {
            let content = (self.content == Content::Html).then(|| source.into_owned());
            return Ok(Extracted { content, fields: None });
        }
        let budget = |per_byte: usize| Budget((html.len() + SLACK).saturating_mul(per_byte));
        let tree = tree::parse(&source, budget(TREE_BYTES))?;
        let fields = (!self.pickers.is_empty())
            .then(|| fields::pick(&self.pickers, &tree, budget(OUTPUT_BYTES)))
            .transpose()?;
        let content = match self.content {
            Content::None => None,
            Content::Html => Some(source.into_owned()),
            Content::Text => Some(text::of(tree.root_element(), &mut budget(OUTPUT_BYTES))?),
            Content::Markdown => Some(markdown::of(tree, base, encoding, budget(OUTPUT_BYTES))?),
        };
        Ok(Extracted { content, fields })
    }
}

/// The bytes that may still be used.
struct Budget(usize);

impl Budget {
    fn spend(&mut self, bytes: usize) -> Result<(), ExtractError> {
        self.0 = self.0.checked_sub(bytes).ok_or(ExtractError::TooLarge)?;
        Ok(())
    }
}

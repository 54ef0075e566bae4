//! Finds a page's links and describes the page, without building its tree.

mod foreign;
mod page;
mod prescan;
mod tag;
#[cfg(test)]
mod tests;

use encoding_rs::Encoding;

use super::LinkKind;
use super::charset::{self, Input, Reader};
use super::links::Sink;
use super::markup::Tokenizer;
use page::{Page, PageHandler};

/// What a page says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HtmlInfo {
    /// The start of the first title, with white space collapsed.
    pub title: Option<String>,
    pub lang: Option<String>,
    /// Unresolved.
    pub canonical: Option<String>,
    /// The first `<base href>`, unresolved. It applies to every link, also those before it.
    pub base: Option<String>,
    pub nofollow: bool,
    pub noindex: bool,
    pub encoding: &'static Encoding,
}

/// A streaming link scanner for one HTML page.
pub struct HtmlScanner {
    input: Input,
    document: Document,
}

struct Document {
    header_encoding: Option<&'static Encoding>,
    tokenizer: Tokenizer,
    page: Page,
}

impl HtmlScanner {
    /// `header_charset` is the `charset` of the Content-Type header. Without `assets`, only
    /// links to pages are reported.
    pub fn new(header_charset: Option<&str>, assets: bool) -> Self {
        let header_encoding = header_charset.and_then(charset::in_header);
        let (tokenizer, page) = (Tokenizer::default(), Page::new(assets));
        Self { input: Input::default(), document: Document { header_encoding, tokenizer, page } }
    }

    pub fn push(&mut self, chunk: &[u8], sink: &mut impl FnMut(LinkKind, &str)) {
        self.input.push(chunk, false, &mut Scanning(&mut self.document, sink));
    }

    /// Reports the last links. Those of a short page may all come from here.
    pub fn finish(mut self, sink: &mut impl FnMut(LinkKind, &str)) -> HtmlInfo {
        self.input.push(&[], true, &mut Scanning(&mut self.document, sink));
        let Document { mut tokenizer, mut page, .. } = self.document;
        tokenizer.finish(&mut PageHandler { page: &mut page, sink });
        page.finish(sink)
    }
}

struct Scanning<'a>(&'a mut Document, Sink<'a>);

impl Reader for Scanning<'_> {
    fn declared(&mut self, head: &[u8]) -> Option<&'static Encoding> {
        self.0.page.xhtml = head.starts_with(b"<?xml");
        self.0.header_encoding.or_else(|| prescan::declared_encoding(head))
    }

    fn begin(&mut self, encoding: Option<&'static Encoding>) {
        if let Some(encoding) = encoding {
            self.0.page.links.begin(encoding);
        }
    }

    fn read(&mut self, bytes: &[u8]) {
        let Document { tokenizer, page, .. } = self.0;
        page.links.observe(bytes);
        tokenizer.push(bytes, &mut PageHandler { page, sink: self.1 });
    }
}

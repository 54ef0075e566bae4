//! Decodes the values that hold links, in the page's encoding, and hands the links on.

use encoding_rs::Encoding;

use super::Sink;
use crate::parse::charset::{self, Utf8Evidence};
use crate::parse::css::{self, CssScanner};
use crate::parse::reference::{MAX_LINK_BYTES, TextDecoder};
use crate::parse::{LinkKind, refresh_target};

/// How a value holds its links.
#[derive(Clone, Copy)]
pub enum Syntax {
    Url(LinkKind),
    Refresh,
    Srcset,
    StyleAttribute,
    /// A URL from a `style` element, with CSS escapes and no entities.
    CssUrl,
}

/// The most values that wait for the encoding; their bytes are limited like one link's.
const MAX_WAITING: usize = 4096;

#[derive(Default)]
pub struct Links {
    declared: Option<&'static Encoding>,
    /// The encoding of the bytes that the tokenizer sees, once it is declared.
    reading: Option<&'static Encoding>,
    evidence: Utf8Evidence,
    /// Values beyond ASCII, with their lengths, that wait until the encoding is known.
    waiting: Vec<(Syntax, usize)>,
    waiting_bytes: Vec<u8>,
    decoder: TextDecoder,
    style: CssScanner,
    unescaped: String,
}

impl Links {
    /// Sets the encoding that was known before the page was read.
    pub fn begin(&mut self, encoding: &'static Encoding) {
        (self.declared, self.reading) = (Some(encoding), Some(charset::as_passed_on(encoding)));
    }

    pub fn observe(&mut self, bytes: &[u8]) {
        if self.declared.is_none() {
            self.evidence.push(bytes);
        }
    }

    /// Settles the encoding, unless it is settled, and reports the links that waited for it.
    /// Returns the page's encoding and that of the bytes read.
    pub fn settle(
        &mut self,
        encoding: Option<&'static Encoding>,
        sink: Sink,
    ) -> (&'static Encoding, &'static Encoding) {
        let declared = *self.declared.get_or_insert(encoding.unwrap_or(self.evidence.encoding()));
        let reading = *self.reading.get_or_insert(declared);
        let bytes = std::mem::take(&mut self.waiting_bytes);
        let mut rest = &bytes[..];
        for (syntax, len) in std::mem::take(&mut self.waiting) {
            self.decode(syntax, &rest[..len], reading, sink);
            rest = &rest[len..];
        }
        (declared, reading)
    }

    #[inline]
    pub fn report(&mut self, syntax: Syntax, raw: &[u8], sink: Sink) {
        match self.reading {
            Some(encoding) => self.decode(syntax, raw, encoding, sink),
            None if !raw.is_ascii()
                && self.waiting.len() < MAX_WAITING
                && self.waiting_bytes.len() + raw.len() <= MAX_LINK_BYTES =>
            {
                self.waiting.push((syntax, raw.len()));
                self.waiting_bytes.extend_from_slice(raw);
            }
            None => self.decode(syntax, raw, charset::guess(raw), sink),
        }
    }

    #[inline]
    fn decode(&mut self, syntax: Syntax, raw: &[u8], encoding: &'static Encoding, sink: Sink) {
        let text = match syntax {
            Syntax::CssUrl => self.decoder.text(raw, encoding),
            _ => self.decoder.attribute(raw, encoding),
        };
        match syntax {
            Syntax::Url(LinkKind::Asset) if text.trim_ascii().is_empty() => {}
            Syntax::Url(kind) => sink(kind, text),
            Syntax::Refresh => {
                refresh_target(text).into_iter().for_each(|url| sink(LinkKind::Page, url));
            }
            Syntax::Srcset => srcset_urls(text).for_each(|url| sink(LinkKind::Asset, url)),
            Syntax::StyleAttribute => self.style.scan_whole(text, sink),
            Syntax::CssUrl => css::report(text, &mut self.unescaped, sink),
        }
    }
}

/// A URL in a `srcset` runs to white space, so it may hold commas.
fn srcset_urls(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| c == ',' || c.is_ascii_whitespace());
        let url = rest.split_ascii_whitespace().next()?;
        rest = &rest[url.len()..];
        if !url.ends_with(',') {
            let mut in_parentheses = false;
            rest = rest.trim_start_matches(|c| {
                in_parentheses = c == '(' || in_parentheses && c != ')';
                in_parentheses || c != ','
            });
        }
        Some(url.trim_end_matches(','))
    })
}

//! Decodes the values that hold links, in their document's encoding, and hands the links on.

use encoding_rs::{Encoding, UTF_8};

use super::css::{self, CssUrls};
use super::detect::Sample;
use super::reference::{MAX_LINK_BYTES, TextDecoder};
use super::{LinkKind, charset, refresh_target};

/// The sink is called once a link, so it is `dyn`: each scanner is then compiled only once.
pub type Sink<'a> = &'a mut dyn FnMut(LinkKind, &str);

/// How a value holds its links.
#[derive(Clone, Copy)]
pub enum Syntax {
    Url(LinkKind),
    /// A URL with no entities.
    Text,
    Refresh,
    Srcset,
    StyleAttribute,
    /// A URL from a style sheet, with CSS escapes and no entities.
    CssUrl,
}

/// The most values that wait for the encoding; their bytes are limited like one link's.
const MAX_WAITING: usize = 4096;

#[derive(Default)]
pub struct Links {
    declared: Option<&'static Encoding>,
    /// The encoding of the bytes that the tokenizer sees, once it is declared.
    reading: Option<&'static Encoding>,
    sample: Sample,
    /// Values beyond ASCII, with their lengths, that wait until the encoding is known.
    waiting: Vec<(Syntax, usize)>,
    waiting_bytes: Vec<u8>,
    /// The encoding of the values that found no room to wait.
    provisional: Option<&'static Encoding>,
    decoder: TextDecoder,
    style: CssUrls,
    unescaped: String,
}

impl Links {
    /// Sets the encoding that was known before the page was read.
    pub fn begin(&mut self, encoding: &'static Encoding) {
        (self.declared, self.reading) = (Some(encoding), Some(charset::as_passed_on(encoding)));
    }

    pub fn observe(&mut self, bytes: &[u8]) {
        if self.declared.is_none() {
            self.sample.push(bytes);
        }
    }

    /// Settles the encoding, unless it is settled, and reports the links that waited for it.
    /// Returns the page's encoding and that of the bytes read.
    pub fn settle(
        &mut self,
        encoding: Option<&'static Encoding>,
        sink: Sink,
    ) -> (&'static Encoding, &'static Encoding) {
        let declared = *self
            .declared
            .get_or_insert_with(|| encoding.unwrap_or_else(|| self.sample.encoding()));
        let reading = *self.reading.get_or_insert(declared);
        let bytes = std::mem::take(&mut self.waiting_bytes);
        let mut rest = &bytes[..];
        for (syntax, len) in std::mem::take(&mut self.waiting) {
            self.decode(syntax, &rest[..len], reading, sink);
            rest = &rest[len..];
        }
        (declared, reading)
    }

    /// Reports the links that still wait, where nothing else needs the encoding.
    pub fn finish(&mut self, sink: Sink) {
        if !self.waiting.is_empty() {
            self.settle(None, sink);
        }
    }

    #[inline]
    pub fn report(&mut self, syntax: Syntax, raw: &[u8], sink: Sink) {
        match self.reading {
            Some(encoding) => self.decode(syntax, raw, encoding, sink),
            None if raw.is_ascii() => self.decode(syntax, raw, UTF_8, sink),
            None if self.waiting.len() < MAX_WAITING
                && self.waiting_bytes.len() + raw.len() <= MAX_LINK_BYTES =>
            {
                self.waiting.push((syntax, raw.len()));
                self.waiting_bytes.extend_from_slice(raw);
            }
            None => {
                let encoding = self.provisional_encoding(raw);
                self.decode(syntax, raw, encoding, sink);
            }
        }
    }

    /// As [`Self::report`], for a format whose default is UTF-8: a valid value does not wait.
    pub fn report_utf8_first(&mut self, syntax: Syntax, raw: &[u8], sink: Sink) {
        if self.reading.is_none() && str::from_utf8(raw).is_ok() {
            self.decode(syntax, raw, UTF_8, sink);
        } else {
            self.report(syntax, raw, sink);
        }
    }

    /// Guessed from the values alone: how much of the document has been observed by now depends
    /// on where its chunks were cut.
    #[cold]
    fn provisional_encoding(&mut self, raw: &[u8]) -> &'static Encoding {
        self.provisional.get_or_insert_with(|| {
            let (mut sample, mut rest) = (Sample::default(), &self.waiting_bytes[..]);
            for &(_, len) in &self.waiting {
                sample.push(&rest[..len]);
                sample.push(b" ");
                rest = &rest[len..];
            }
            sample.push(raw);
            sample.push(b" ");
            sample.encoding()
        })
    }

    #[inline]
    fn decode(&mut self, syntax: Syntax, raw: &[u8], encoding: &'static Encoding, sink: Sink) {
        let text = match syntax {
            Syntax::Text | Syntax::CssUrl => self.decoder.text(raw, encoding),
            _ => self.decoder.attribute(raw, encoding),
        };
        match syntax {
            Syntax::Url(LinkKind::Asset) if text.trim_ascii().is_empty() => {}
            Syntax::Url(kind) => sink(kind, text),
            Syntax::Text => sink(LinkKind::Page, text),
            Syntax::Refresh => {
                refresh_target(text).into_iter().for_each(|url| sink(LinkKind::Page, url));
            }
            Syntax::Srcset => srcset_urls(text).for_each(|url| sink(LinkKind::Asset, url)),
            Syntax::StyleAttribute => {
                let found = &mut |url: &[u8]| {
                    css::report(&String::from_utf8_lossy(url), &mut self.unescaped, sink);
                };
                self.style.push(text.as_bytes(), found);
                self.style.finish(found);
            }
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

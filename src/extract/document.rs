use std::hash::Hasher;

use twox_hash::XxHash3_64;
use url::Url;

use super::{BodyKind, Step};
use crate::link::Base;
use crate::output::Page;
use crate::parse::{Extractor, HtmlScanner, MediaType, Sniffed, sniff};

/// One body in memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Document<'a> {
    pub body: &'a [u8],
    /// Its address. Without one, relative links stay relative.
    pub url: Option<&'a Url>,
    /// As in the HTTP header. Without it, the body is HTML in the charset that it shows.
    pub content_type: Option<&'a str>,
}

impl<'a> Document<'a> {
    /// HTML that is already decoded, whatever charset it names.
    pub fn html(html: &'a str) -> Self {
        Self { body: html.as_bytes(), url: None, content_type: Some("text/html; charset=utf-8") }
    }

    /// The record that a crawl would make, without what only a response says. It takes
    /// [`Extractor::memory_for`] at most.
    pub fn extract(self, extractor: &Extractor) -> Page {
        let url = self.url.map(Url::to_string).unwrap_or_default();
        let mut page =
            Page { content_type: self.content_type.map(String::from), ..Page::new(url, None, 0) };
        page.stamp();
        let mut survey = Survey::new(Some(self.content_type.unwrap_or("text/html")), self.body);
        survey.push(self.body);
        let (kind, base) = survey.finish(self.url, extractor, &mut page);
        kind.map(|kind| Step { extractor, kind, base: base.as_ref() }.run(self.body, &mut page));
        page
    }
}

/// Reads a body once for what every record has: its size and hash, and what its HTML says of it.
pub(super) struct Survey {
    scanner: Option<HtmlScanner>,
    hasher: XxHash3_64,
    length: u64,
}

impl Survey {
    /// `start` is the body's first chunk.
    pub fn new(content_type: Option<&str>, start: &[u8]) -> Self {
        let media = MediaType::parse(content_type.unwrap_or_default());
        let is_html = media.is_html() || media.may_be_html() && sniff(start) == Sniffed::Html;
        let scanner = is_html.then(|| HtmlScanner::new(media.charset, false));
        Self { scanner, hasher: XxHash3_64::new(), length: 0 }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        self.hasher.write(chunk);
        self.length += chunk.len() as u64;
        self.scanner.iter_mut().for_each(|scanner| scanner.push(chunk, &mut |_, _| {}));
    }

    /// Returns the body's kind, if anything can be extracted from it, and its base.
    pub fn finish(
        self,
        url: Option<&Url>,
        extractor: &Extractor,
        page: &mut Page,
    ) -> (Option<BodyKind>, Option<Url>) {
        page.set_body(self.length, self.hasher.finish());
        let Some(info) = self.scanner.map(|scanner| scanner.finish(&mut |_, _| {})) else {
            let is_text = BodyKind::is_wanted_text(extractor, page.content_type.as_deref());
            return (is_text.then_some(BodyKind::Text), None);
        };
        let own = || Url::parse(info.base.as_deref()?).ok().filter(|it| !it.cannot_be_a_base());
        let mut base = url.cloned().or_else(own).map(|url| Base { url, encoding: info.encoding });
        if let Some((base, href)) = base.as_mut().zip(info.base).filter(|_| url.is_some()) {
            base.move_to(&href);
        }
        (page.title, page.lang) = (info.title, info.lang);
        page.noindex |= info.noindex;
        page.canonical = info.canonical.and_then(|href| match &base {
            Some(base) => base.resolve(&href).map(String::from),
            None => Some(href),
        });
        (Some(BodyKind::Html(info.encoding)), base.map(|base| base.url))
    }
}

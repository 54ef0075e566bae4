//! Extraction of one body into its record, within the memory at hand. A crawl and the extraction
//! of files both use it.

use std::fmt::Display;

use encoding_rs::Encoding;
use url::Url;

use super::Coverage;
use crate::fetch::ErrorCode;
use crate::output::Page;
use crate::parse::{Content, Extractor, Limit, MediaType};
use crate::spill::Spool;
use crate::store::Error;

/// The most of a body that is kept for extraction or for the response hook.
pub const MAX_BODY: u64 = 64 << 20;
/// A text body, and what decoding can make of it.
const TEXT_BYTES_PER_BYTE: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyKind {
    Html(&'static Encoding),
    /// It is its own content.
    Text,
}

impl BodyKind {
    /// Whether a body of this type that is not HTML has anything that `extractor` wants.
    pub fn is_wanted_text(extractor: &Extractor, content_type: Option<&str>) -> bool {
        extractor.content() != Content::None
            && content_type.is_some_and(|it| MediaType::parse(it).is_text())
    }
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub extractor: &'a Extractor,
    pub kind: BodyKind,
    /// What the page's URLs are resolved against.
    pub base: Option<&'a Url>,
}

impl Step<'_> {
    /// What [`Self::run`] needs for a body of this length, the body included.
    pub fn memory_for(self, length: u64) -> u64 {
        match self.kind {
            BodyKind::Html(_) => length + self.extractor.memory_for(length),
            BodyKind::Text => length * TEXT_BYTES_PER_BYTE,
        }
    }

    pub fn run(self, body: &[u8], page: &mut Page) -> Option<Box<Coverage>> {
        let BodyKind::Html(encoding) = self.kind else {
            let content_type = page.content_type.as_deref();
            page.content = MediaType::parse(content_type.unwrap_or_default()).text(body);
            return Coverage::of_other_type(self.extractor, content_type)
                .filter(|_| page.content.is_none());
        };
        let extracted = self.extractor.extract(body, encoding, self.base);
        let coverage = Coverage::of_matches(self.extractor.matches(&extracted));
        (page.content, page.fields) = (extracted.content, extracted.fields);
        (page.items, page.metadata) = (extracted.items, extracted.metadata);
        match extracted.limit {
            Some(limit @ Limit::Depth) => note_limit(page, ErrorCode::PageTooDeep, limit),
            Some(limit @ Limit::Size) => note_limit(page, ErrorCode::PageTooLarge, limit),
            None => {}
        }
        coverage
    }

    /// For a body that needs more than `memory`, or is longer than [`MAX_BODY`].
    pub fn run_within(
        step: Option<Self>,
        body: &Spool,
        memory: u64,
        page: &mut Page,
    ) -> Result<(), Error> {
        let text = step.and_then(|step| match step.kind {
            BodyKind::Html(encoding) => step.extractor.flat_text(encoding, memory),
            BodyKind::Text => None,
        });
        let mut is_whole = body.len() <= MAX_BODY;
        if let Some(mut text) = text {
            body.for_each(|block| {
                text.push(block);
                Ok::<_, Error>(())
            })?;
            let (content, fitted) = text.finish();
            (page.content, is_whole) = (Some(content), is_whole && fitted);
        }
        let limit = if body.len() > MAX_BODY { "64 MiB" } else { "memory_limit allows" };
        let cut =
            if is_whole || page.content.is_none() { "" } else { ", and the text stops short" };
        note_limit(page, ErrorCode::PageTooLarge, format!("the page is larger than {limit}{cut}"));
        Ok(())
    }
}

fn note_limit(page: &mut Page, code: ErrorCode, cause: impl Display) {
    let outcome = if page.content.is_some() { "only plain content" } else { "nothing" };
    page.set_error(code, format!("{outcome} was extracted: {cause}"));
}

//! Decodes a sitemap's entries, counts them and hands them on.

use encoding_rs::Encoding;

use super::Sink;
use crate::parse::reference::{LinkBytes, TextDecoder};
use crate::parse::{LinkKind, charset};

const MAX_ENTRIES: u64 = 50_000;

#[derive(Default)]
pub struct Entries {
    pub encoding: Option<&'static Encoding>,
    pub count: u64,
    /// There was an entry past the limit.
    pub overflowed: bool,
    decoder: TextDecoder,
}

impl Entries {
    /// Takes a line of a text sitemap, if it is a URL.
    pub fn line(&mut self, line: &LinkBytes, sink: Sink) {
        if let Some(raw) = absolute(line)
            && self.admit()
        {
            let encoding = self.encoding.unwrap_or_else(|| charset::guess(raw));
            sink(LinkKind::Page, self.decoder.text(raw, encoding));
        }
    }

    /// Takes a URL from XML. HTML's rules for entities forgive a bare `&`.
    pub fn xml(&mut self, kind: LinkKind, raw: Option<&[u8]>, sink: Sink) {
        if let Some(raw) = raw.map(<[u8]>::trim_ascii).filter(|raw| !raw.is_empty())
            && self.admit()
        {
            let encoding = self.encoding.unwrap_or_else(|| charset::guess(raw));
            sink(kind, self.decoder.attribute(raw, encoding));
        }
    }

    fn admit(&mut self) -> bool {
        self.overflowed = self.count == MAX_ENTRIES;
        self.count += u64::from(!self.overflowed);
        !self.overflowed
    }
}

/// The text without the white space around it, if it starts as an http or https URL does.
pub fn absolute(text: &LinkBytes) -> Option<&[u8]> {
    let text = text.get()?.trim_ascii();
    let starts = |scheme: &[u8]| {
        text.len() > scheme.len() && text[..scheme.len()].eq_ignore_ascii_case(scheme)
    };
    (starts(b"http://") || starts(b"https://")).then_some(text)
}

//! Decodes a sitemap's entries, counts them and hands them on.

use super::Sink;
use crate::parse::LinkKind;
use crate::parse::links::{Links, Syntax};
use crate::parse::reference::LinkBytes;

#[derive(Default)]
pub struct Entries {
    pub links: Links,
    pub count: u64,
    /// There was an entry past the limit.
    pub overflowed: bool,
    pub limits: super::Limits,
}

impl Entries {
    /// Takes a line of a text sitemap, if it is a URL.
    pub fn line(&mut self, line: &LinkBytes, sink: Sink) {
        if let Some(raw) = absolute(line)
            && self.admit()
        {
            self.links.report_utf8_first(Syntax::Text, raw, sink);
        }
    }

    /// Takes a URL from XML. HTML's rules for entities forgive a bare `&`.
    pub fn xml(&mut self, kind: LinkKind, raw: Option<&[u8]>, sink: Sink) {
        if let Some(raw) = raw.map(<[u8]>::trim_ascii).filter(|raw| !raw.is_empty())
            && self.admit()
        {
            self.links.report_utf8_first(Syntax::Url(kind), raw, sink);
        }
    }

    fn admit(&mut self) -> bool {
        self.overflowed = self.count == self.limits.entries;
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

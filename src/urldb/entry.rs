use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::ids::JournalOffset;
use crate::fetch::ErrorCode;
use crate::link::{Discovery, Priority, Via};
use crate::store::take_number;
use crate::visited::{Fingerprint, FingerprintBytes};

/// A URL that something pointed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate<'a> {
    pub url: &'a str,
    pub key: Fingerprint,
    pub via: Via,
    pub priority: Priority,
    pub depth: u32,
}

/// What pointed to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    /// See [`UrlEntry::referrer`].
    pub referrer: Option<JournalOffset>,
    pub chain: &'a [FingerprintBytes],
}

impl Source<'_> {
    /// A link on the page whose entry is at `entry`.
    pub fn page(entry: JournalOffset) -> Self {
        Self { referrer: Some(entry), chain: &[] }
    }
}

impl<'a> Candidate<'a> {
    /// A URL that no link led to, such as a seed.
    pub fn root(url: &'a str, key: Fingerprint, via: Via) -> Self {
        Self { url, key, via, priority: Priority::Normal, depth: 0 }
    }

    pub fn entry(self, Source { referrer, chain }: Source<'a>) -> UrlEntry<'a> {
        let Self { url, via, priority, depth, .. } = self;
        UrlEntry { url, via, priority, depth, referrer, chain, note: Note::None }
    }
}

/// A URL and how the crawl came to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UrlEntry<'a> {
    pub url: &'a str,
    pub via: Via,
    pub priority: Priority,
    pub depth: u32,
    /// The record that names the referring page.
    pub referrer: Option<JournalOffset>,
    /// The URLs that redirected to it in a row, first to last.
    pub chain: &'a [FingerprintBytes],
    pub note: Note<'a>,
}

/// What a URL's state alone does not say. The order of the variants is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note<'a> {
    #[default]
    None,
    /// The line of robots.txt, or the address, for which it was skipped.
    Rule(&'a str),
    /// Its record's error and message.
    Error(ErrorCode, &'a str),
    /// Where its record redirects to.
    Redirect { url: &'a str, key: FingerprintBytes },
    /// Its record is of part of the body.
    Truncated,
}

/// How an entry's note is stored.
#[derive(Clone, Copy)]
pub(super) enum NoteForm {
    Postcard,
    /// In format 1: the text of a rule, or else an error's code, a colon and its message.
    Text {
        is_skipped: bool,
    },
}

impl<'a> Note<'a> {
    fn take(rest: &mut &'a [u8], form: NoteForm) -> Option<Self> {
        let NoteForm::Text { is_skipped } = form else {
            let note;
            (note, *rest) = postcard::take_from_bytes(rest).ok()?;
            return Some(note);
        };
        let length = take_number(rest, 2)? as usize;
        Some(match str::from_utf8(rest.split_off(..length)?).ok()? {
            "" => Self::None,
            text if is_skipped => Self::Rule(text),
            text => {
                let (code, message) = text.split_once(": ")?;
                let code: serde::de::value::StrDeserializer<'_, serde::de::value::Error> =
                    code.into_deserializer();
                Self::Error(ErrorCode::deserialize(code).ok()?, message)
            }
        })
    }
}

impl<'a> UrlEntry<'a> {
    pub fn discovery(&self) -> Discovery {
        Discovery { via: self.via, depth: self.depth, redirects: self.chain.len() }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.via.pack(self.priority));
        out.extend(self.depth.to_le_bytes());
        out.extend(&self.referrer.map_or(0, |offset| offset.0 + 1).to_le_bytes()[..6]);
        out.extend((self.chain.len() as u16).to_le_bytes());
        out.extend(self.chain.as_flattened());
        postcard::to_io(&self.note, &mut *out).expect("a vector takes any bytes");
        out.extend(self.url.as_bytes());
    }

    pub(super) fn decode(mut bytes: &'a [u8], form: NoteForm) -> Option<Self> {
        let rest = &mut bytes;
        let (via, priority) = Via::unpack(*rest.split_off_first()?)?;
        let depth = take_number(rest, 4)? as u32;
        let referrer = take_number(rest, 6)?.checked_sub(1).map(JournalOffset);
        let redirects = take_number(rest, 2)? as usize;
        let (chain, _) = rest.split_off(..redirects * size_of::<FingerprintBytes>())?.as_chunks();
        let note = Note::take(rest, form)?;
        Some(Self { url: str::from_utf8(rest).ok()?, via, priority, depth, referrer, chain, note })
    }
}

/// A copy of an entry, for reading while the journal grows.
#[derive(Debug)]
pub struct OwnedEntry(Vec<u8>);

impl From<UrlEntry<'_>> for OwnedEntry {
    fn from(entry: UrlEntry<'_>) -> Self {
        let mut bytes = Vec::with_capacity(entry.url.len() + 64);
        entry.encode(&mut bytes);
        Self(bytes)
    }
}

impl OwnedEntry {
    pub fn get(&self) -> UrlEntry<'_> {
        UrlEntry::decode(&self.0, NoteForm::Postcard).expect("it was encoded from an entry")
    }
}

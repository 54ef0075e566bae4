use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::fetch::ErrorCode;
use crate::link::{Discovery, Via};

/// The bytes of a URL's fingerprint.
pub type FingerprintBytes = [u8; 12];

/// A URL and how the crawl came to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UrlEntry<'a> {
    pub url: &'a str,
    pub via: Via,
    pub depth: u32,
    /// The journal offset of the record that names the referring page.
    pub referrer: Option<u64>,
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
        out.push(self.via as u8);
        out.extend(self.depth.to_le_bytes());
        out.extend(&self.referrer.map_or(0, |offset| offset + 1).to_le_bytes()[..6]);
        out.extend((self.chain.len() as u16).to_le_bytes());
        out.extend(self.chain.as_flattened());
        postcard::to_io(&self.note, &mut *out).expect("a vector takes any bytes");
        out.extend(self.url.as_bytes());
    }

    pub(super) fn decode(mut bytes: &'a [u8], form: NoteForm) -> Option<Self> {
        let rest = &mut bytes;
        let via = *Via::ALL.get(take_number(rest, 1)? as usize)?;
        let depth = take_number(rest, 4)? as u32;
        let referrer = take_number(rest, 6)?.checked_sub(1);
        let redirects = take_number(rest, 2)? as usize;
        let (chain, _) = rest.split_off(..redirects * size_of::<FingerprintBytes>())?.as_chunks();
        let note = Note::take(rest, form)?;
        Some(Self { url: str::from_utf8(rest).ok()?, via, depth, referrer, chain, note })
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

/// Takes a little-endian number of `width` bytes off the front.
pub fn take_number(bytes: &mut &[u8], width: usize) -> Option<u64> {
    let mut number = [0; 8];
    number[..width].copy_from_slice(bytes.split_off(..width)?);
    Some(u64::from_le_bytes(number))
}

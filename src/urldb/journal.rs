use super::entry::{NoteForm, UrlEntry};
use super::ids::UrlId;
use super::status::{State, UrlStatus};
use crate::store::take_number;
use crate::visited::FingerprintBytes;

/// One record of the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// A URL was admitted, or admitted again with more known of it. The status points at this record.
    Entry { id: UrlId, status: UrlStatus, entry: UrlEntry<'a> },
    /// A URL's state changed.
    Change { id: UrlId, status: UrlStatus },
    /// A referring page that has no entry in this journal.
    Referrer { url: &'a str },
    /// The earliest page record of this URL that still counted no longer does.
    Superseded { key: FingerprintBytes },
}

const FORMAT_1_ENTRY: u8 = 1;
const CHANGE: u8 = 2;
const REFERRER: u8 = 3;
const ENTRY: u8 = 4;
const SUPERSEDED: u8 = 5;

impl<'a> Record<'a> {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let mut head = |kind: u8, id: UrlId, status: UrlStatus| {
            out.push(kind);
            out.extend(&id.0.to_le_bytes()[..5]);
            out.extend(status.to_bare());
        };
        match *self {
            Self::Entry { id, status, entry } => {
                head(ENTRY, id, status);
                entry.encode(out);
            }
            Self::Change { id, status } => head(CHANGE, id, status),
            Self::Referrer { url } => {
                out.push(REFERRER);
                out.extend(url.as_bytes());
            }
            Self::Superseded { key } => {
                out.push(SUPERSEDED);
                out.extend(key);
            }
        }
    }

    pub fn decode(payload: &'a [u8]) -> Option<Self> {
        let (&kind, mut rest) = payload.split_first()?;
        match kind {
            REFERRER => return Some(Self::Referrer { url: str::from_utf8(rest).ok()? }),
            SUPERSEDED => return Some(Self::Superseded { key: rest.try_into().ok()? }),
            _ => {}
        }
        let id = UrlId(take_number(&mut rest, 5)?);
        let (status, rest) = rest.split_first_chunk()?;
        let status = UrlStatus::from_bare(status)?;
        let entry = |form| Some(Self::Entry { id, status, entry: UrlEntry::decode(rest, form)? });
        match kind {
            ENTRY => entry(NoteForm::Postcard),
            FORMAT_1_ENTRY => {
                entry(NoteForm::Text { is_skipped: matches!(status.state, State::Skipped(_)) })
            }
            CHANGE if rest.is_empty() => Some(Self::Change { id, status }),
            _ => None,
        }
    }
}

use super::entry::take_number;
use super::{Entry, Slot};

/// One record of the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// A URL was admitted, or admitted again with more known of it. The slot points at this record.
    Entry { number: u64, slot: Slot, entry: Entry<'a> },
    /// A URL's state changed.
    Change { number: u64, slot: Slot },
    /// A referring page that has no entry in this journal.
    Referrer { url: &'a str },
}

const ENTRY: u8 = 1;
const CHANGE: u8 = 2;
const REFERRER: u8 = 3;

impl<'a> Record<'a> {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let mut head = |kind: u8, number: u64, slot: Slot| {
            out.push(kind);
            out.extend(&number.to_le_bytes()[..5]);
            out.extend(slot.to_bare());
        };
        match *self {
            Self::Entry { number, slot, entry } => {
                head(ENTRY, number, slot);
                entry.encode(out);
            }
            Self::Change { number, slot } => head(CHANGE, number, slot),
            Self::Referrer { url } => {
                out.push(REFERRER);
                out.extend(url.as_bytes());
            }
        }
    }

    pub fn decode(payload: &'a [u8]) -> Option<Self> {
        let (&kind, mut rest) = payload.split_first()?;
        if kind == REFERRER {
            return Some(Self::Referrer { url: str::from_utf8(rest).ok()? });
        }
        let number = take_number(&mut rest, 5)?;
        let (slot, rest) = rest.split_first_chunk()?;
        let slot = Slot::from_bare(slot)?;
        match kind {
            ENTRY => Some(Self::Entry { number, slot, entry: Entry::decode(rest)? }),
            CHANGE if rest.is_empty() => Some(Self::Change { number, slot }),
            _ => None,
        }
    }
}

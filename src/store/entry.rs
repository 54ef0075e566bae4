use crate::link::{Discovery, Via};

/// The bytes of a URL's fingerprint.
pub type Key = [u8; 12];

/// A URL and how the crawl came to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub url: &'a str,
    pub via: Via,
    pub depth: u32,
    /// The journal offset of the record that names the referring page.
    pub referrer: Option<u64>,
    /// The URLs that redirected to it in a row, first to last.
    pub chain: &'a [Key],
    /// Why it was skipped or failed, where its state alone does not say.
    pub note: &'a str,
}

impl<'a> Entry<'a> {
    pub fn discovery(&self) -> Discovery {
        Discovery { via: self.via, depth: self.depth, redirects: self.chain.len() }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let note = &self.note[..self.note.floor_char_boundary(u16::MAX.into())];
        out.push(self.via as u8);
        out.extend(self.depth.to_le_bytes());
        out.extend(&self.referrer.map_or(0, |offset| offset + 1).to_le_bytes()[..6]);
        out.extend((self.chain.len() as u16).to_le_bytes());
        out.extend(self.chain.as_flattened());
        out.extend((note.len() as u16).to_le_bytes());
        out.extend(note.as_bytes());
        out.extend(self.url.as_bytes());
    }

    pub(super) fn decode(mut bytes: &'a [u8]) -> Option<Self> {
        let rest = &mut bytes;
        let via = *Via::ALL.get(take_number(rest, 1)? as usize)?;
        let depth = take_number(rest, 4)? as u32;
        let referrer = take_number(rest, 6)?.checked_sub(1);
        let redirects = take_number(rest, 2)? as usize;
        let (chain, _) = rest.split_off(..redirects * size_of::<Key>())?.as_chunks();
        let note_length = take_number(rest, 2)? as usize;
        let note = str::from_utf8(rest.split_off(..note_length)?).ok()?;
        Some(Self { url: str::from_utf8(rest).ok()?, via, depth, referrer, chain, note })
    }
}

/// Takes a little-endian number of `width` bytes off the front.
pub fn take_number(bytes: &mut &[u8], width: usize) -> Option<u64> {
    let mut number = [0; 8];
    number[..width].copy_from_slice(bytes.split_off(..width)?);
    Some(u64::from_le_bytes(number))
}

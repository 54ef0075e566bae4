//! The bytes of a batch of links.

use tokio::sync::OwnedSemaphorePermit;

use crate::link::Via;
use crate::store::take_number;
use crate::urldb::Candidate;
use crate::visited::{Fingerprint, FingerprintBytes};

/// A link on its way to the partition that owns its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ForeignLink<'a> {
    pub target: Candidate<'a>,
    /// The referring URL, or nothing.
    pub referrer: &'a str,
    pub chain: &'a [FingerprintBytes],
}

/// The links that came in one message.
pub struct LinkBatch {
    sequence: u64,
    bytes: Vec<u8>,
    _memory: OwnedSemaphorePermit,
}

impl LinkBatch {
    /// `None` if `bytes` are no batch.
    pub fn new(sequence: u64, bytes: Vec<u8>, memory: OwnedSemaphorePermit) -> Option<Self> {
        decode(&bytes)?;
        Some(Self { sequence, bytes, _memory: memory })
    }

    /// Its place in the partition's inbox.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    pub fn links(&self) -> Vec<ForeignLink<'_>> {
        decode(&self.bytes).unwrap_or_default()
    }
}

/// A link's bytes beside its URLs and chain.
const HEAD: usize = 1 + 4 + size_of::<FingerprintBytes>() + 2 + 4 + 4;

/// The longest URL that fits a message of `limit` bytes with a referrer as long and `redirects`.
pub fn longest_url(limit: usize, redirects: usize) -> usize {
    limit.saturating_sub(HEAD + redirects * size_of::<FingerprintBytes>()) / 2
}

/// Adds `link` to the last of `batches`, or to a new one if it would pass `limit`. Returns its size.
///
/// A URL too long for any message is cut. It is still past `max_url_length`, so it is skipped.
pub fn push(batches: &mut Vec<Vec<u8>>, link: ForeignLink<'_>, limit: usize) -> usize {
    let longest = longest_url(limit, link.chain.len());
    let [url, referrer] = [link.target.url, link.referrer]
        .map(|url| &url.as_bytes()[..url.floor_char_boundary(longest)]);
    let parts: [&[u8]; 9] = [
        &[link.target.via.pack(link.target.priority)],
        &link.target.depth.to_le_bytes(),
        &link.target.key.to_bytes(),
        &(link.chain.len() as u16).to_le_bytes(),
        link.chain.as_flattened(),
        &(referrer.len() as u32).to_le_bytes(),
        referrer,
        &(url.len() as u32).to_le_bytes(),
        url,
    ];
    let size = parts.iter().map(|part| part.len()).sum();
    match batches.last_mut().filter(|batch| batch.len() + size <= limit) {
        Some(batch) => parts.iter().for_each(|part| batch.extend_from_slice(part)),
        None => batches.push(parts.concat()),
    }
    size
}

/// The links in a batch, or `None` if it is none.
fn decode(mut batch: &[u8]) -> Option<Vec<ForeignLink<'_>>> {
    fn text<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
        let length = take_number(rest, 4)? as usize;
        str::from_utf8(rest.split_off(..length)?).ok()
    }
    let (rest, mut links) = (&mut batch, Vec::new());
    while !rest.is_empty() {
        let (via, priority) = Via::unpack(take_number(rest, 1)? as u8)?;
        let depth = take_number(rest, 4)? as u32;
        let key = *rest.split_off(..size_of::<FingerprintBytes>())?.first_chunk()?;
        let redirects = take_number(rest, 2)? as usize;
        let (chain, _) = rest.split_off(..redirects * size_of::<FingerprintBytes>())?.as_chunks();
        let (referrer, url) = (text(rest)?, text(rest)?);
        let target = Candidate { url, key: Fingerprint::from_bytes(key), via, priority, depth };
        links.push(ForeignLink { target, referrer, chain });
    }
    Some(links)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link<'a>(url: &'a str, referrer: &'a str) -> ForeignLink<'a> {
        let target = Candidate {
            url,
            key: Fingerprint::from_bytes([7; 12]),
            via: Via::Asset,
            priority: crate::link::Priority::High,
            depth: 3,
        };
        ForeignLink { target, referrer, chain: &[[1; 12], [2; 12]] }
    }

    #[test]
    fn links_come_back_from_batches_within_the_limit() {
        let link = link("http://b/", "http://a/x");
        let links = [link, ForeignLink { referrer: "", chain: &[], ..link }].repeat(20);
        let mut batches = Vec::new();
        links.iter().for_each(|&link| _ = push(&mut batches, link, 300));
        assert!(batches.len() > 1 && batches.iter().all(|batch| batch.len() <= 300));
        assert_eq!(batches.iter().flat_map(|it| decode(it).unwrap()).collect::<Vec<_>>(), links);
        assert_eq!(decode(&batches[0][..batches[0].len() - 1]), None);
    }

    #[test]
    fn a_link_longer_than_a_message_is_cut_to_fit() {
        let (long, mut batches) = ("x".repeat(1000), Vec::new());
        assert!(push(&mut batches, link(&long, &long), 300) <= 300);
        assert_eq!(decode(&batches[0]).unwrap()[0].target.url.len(), longest_url(300, 2));
    }
}

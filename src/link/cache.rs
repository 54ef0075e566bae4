//! Remembers the links that a thread has handed in, so that a repeat costs one hash.

use twox_hash::XxHash3_128;
use url::{Position, Url};

use crate::bloom::memory::prefetch;
use crate::visited::FingerprintBytes;

const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

/// A reference together with the part of its base that it depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkKey(u128);

/// Makes the keys of one page's links. Two links with one key resolve to one URL.
pub struct LinkKeys {
    seed: u64,
    whole_base: u128,
    /// From the origin down to the base's own directory. Empty unless the base is http or https.
    directories: Vec<u128>,
    encoding: u128,
}

impl LinkKeys {
    pub fn new(seed: u64, base: &Url, encoding: &str) -> Self {
        let hash = |text: &str| XxHash3_128::oneshot_with_seed(!seed, text.as_bytes());
        let mut directories = Vec::new();
        if matches!(base.scheme(), "http" | "https") {
            let path_start = base[..Position::BeforePath].len();
            let slashes = memchr::memchr_iter(b'/', base.path().as_bytes());
            // Each hash builds on the last, so that a deep path is read once.
            let mut from = 0;
            for end in slashes.map(|slash| path_start + slash + 1) {
                let above = directories.last().map_or(0, |above: &u128| above.wrapping_mul(ODD));
                directories.push(above.rotate_left(64) ^ hash(&base.as_str()[from..end]));
                from = end;
            }
        }
        let whole_base = hash(base.as_str()).wrapping_mul(ODD);
        Self { seed, whole_base, directories, encoding: hash(encoding) }
    }

    /// `variant` keeps apart links that must be handed in separately.
    #[inline]
    pub fn of(&self, reference: &[u8], variant: u64) -> LinkKey {
        let (form, base, rest) = self.split(reference);
        let encoding = if rest.is_ascii() { 0 } else { self.encoding };
        let variant = u128::from(variant << 2 | form).wrapping_mul(ODD);
        LinkKey(XxHash3_128::oneshot_with_seed(self.seed, rest) ^ base ^ encoding ^ variant)
    }

    /// The form of a reference, the hash of what it needs of the base, and what is left of it.
    #[inline]
    fn split<'a>(&self, reference: &'a [u8]) -> (u64, u128, &'a [u8]) {
        let Some(mut level) = self.directories.len().checked_sub(1) else {
            return (0, self.whole_base, reference);
        };
        match reference {
            [b'/', ..] => (1, self.directories[0], reference),
            [b'h', b't', b't', b'p', b':', b'/', b'/', ..]
            | [b'h', b't', b't', b'p', b's', b':', b'/', b'/', ..] => (0, 0, reference),
            [b'.', b'.', b'/', ..] => {
                let mut rest = reference;
                while let Some(below) = rest.strip_prefix(b"../") {
                    (rest, level) = (below, level.saturating_sub(1));
                }
                (2, self.directories[level], rest)
            }
            [b'.', b'/', rest @ ..] => (2, self.directories[level], rest),
            // `http:` and `http:?q` stand for the base itself, as `?q` and the empty link do.
            [first, ..] if first.is_ascii_alphanumeric() && !reference.contains(&b':') => {
                (2, self.directories[level], reference)
            }
            _ => (0, self.whole_base, reference),
        }
    }
}

/// A fixed table in which a newer link replaces an older one.
pub struct LinkCache {
    /// 96 bits of the key, then the target's fingerprint, or zeros if it cannot be crawled.
    entries: Vec<[[u8; 12]; 2]>,
}

impl LinkCache {
    pub fn new(bytes: usize) -> Self {
        Self { entries: vec![[[0; 12]; 2]; (bytes / size_of::<[FingerprintBytes; 2]>()).max(1)] }
    }

    fn place(&self, key: LinkKey) -> (usize, [u8; 12]) {
        let index = ((key.0 >> 96) as u64 * self.entries.len() as u64) >> 32;
        let [tag @ .., _, _, _, _] = key.0.to_le_bytes();
        (index as usize, tag)
    }

    #[inline]
    pub fn prefetch(&self, key: LinkKey) {
        prefetch(&self.entries[self.place(key).0]);
    }

    /// What [`Self::put`] stored, if it is still there.
    #[inline]
    pub fn get(&self, key: LinkKey) -> Option<Option<FingerprintBytes>> {
        let (index, tag) = self.place(key);
        let [stored, target] = self.entries[index];
        (stored == tag).then_some((target != [0; 12]).then_some(target))
    }

    pub fn put(&mut self, key: LinkKey, target: Option<FingerprintBytes>) {
        let (index, tag) = self.place(key);
        self.entries[index] = [tag, target.unwrap_or_default()];
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::link::crawlable;

    #[test]
    fn links_with_one_key_resolve_alike() {
        let bases = "http://a/ http://a/x http://a/x?q=/z/ http://a/x/ http://a/x/y http://a/x/x/y \
            http://a/y/x/ http://a//x/ https://a/x/ http://b/x/ http://a:8/ ftp://a/x/ about:blank";
        let pieces = ["", "../", "./", "/", "x", "?q", "#", "http:", "\\", " ", "\t", "..", "%2e"];
        let mut seen = HashMap::new();
        let mut shared = 0;
        for base in bases.split(' ').map(|base| Url::parse(base).unwrap()) {
            let keys = LinkKeys::new(7, &base, "UTF-8");
            for n in 0..pieces.len().pow(3) {
                let piece = |place| pieces[n / pieces.len().pow(place) % pieces.len()];
                let reference: String = (0..3).map(piece).collect();
                let target = base.join(&reference).ok().and_then(crawlable);
                let key = keys.of(reference.as_bytes(), 0);
                if let Some((other, first)) = seen.insert(key, (target.clone(), base.clone())) {
                    assert_eq!(other, target, "{reference:?} on {base} and {first}");
                    shared += usize::from(first != base);
                }
            }
        }
        assert!(shared > 1000, "{shared}");
    }

    #[test]
    fn the_charset_counts_only_where_it_can_matter() {
        let base = Url::parse("http://a/").unwrap();
        let key = |encoding, link: &str| LinkKeys::new(7, &base, encoding).of(link.as_bytes(), 0);
        assert_eq!(key("UTF-8", "/?q=e"), key("KOI8-R", "/?q=e"));
        assert_ne!(key("UTF-8", "/?q=я"), key("KOI8-R", "/?q=я"));
    }
}

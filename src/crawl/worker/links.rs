//! A page's links on their way from the scanner to the visited set.
//!
//! RawLinks are collected as written and resolved once the body has ended, because a late
//! `<base>`, charset or `nofollow` applies to the links before it too.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding};
use url::{Position, Url};

use super::link_cache::{LinkCache, LinkKey, LinkKeys};
use crate::crawl::context::CrawlContext;
use crate::link::{PlainBase, Via, crawlable, join};
use crate::parse::LinkKind;
use crate::store::{Error, FingerprintBytes, Spool};
use crate::visited::Fingerprint;

/// Links whose places in the cache are fetched from memory together.
const PREFETCHED: usize = 20;

/// A link may take this many bytes from its base at no cost.
const FREE_BASE_BYTES: usize = 1024;
/// What all the links of a page may take beyond that. Each copies its part of the base, so a small
/// page could otherwise fill the disk.
const MAX_BASE_BYTES: usize = 4 << 20;

/// A resolved link.
#[derive(Clone, Copy, Debug)]
pub struct Link<'a> {
    pub via: Via,
    pub key: FingerprintBytes,
    /// Empty for a repeat that is only there to be saved.
    pub url: &'a str,
}

/// The links in a block of what [`RawLinks::resolve`] returned.
pub fn decode(block: &[u8]) -> impl Iterator<Item = Link<'_>> {
    items(block).filter_map(|(via, rest)| {
        let (&key, url) = rest.split_first_chunk()?;
        Some(Link { via, key, url: str::from_utf8(url).ok()? })
    })
}

#[inline]
fn push(spool: &mut Spool, via: Via, key: &[u8], text: &[u8]) -> Result<(), Error> {
    let head = ((key.len() + text.len()) as u32) << 8 | via as u32;
    spool.push(&[&head.to_le_bytes(), key, text])
}

fn items(mut block: &[u8]) -> impl Iterator<Item = (Via, &[u8])> {
    std::iter::from_fn(move || {
        let (head, rest) = block.split_first_chunk()?;
        let item;
        (item, block) = rest.split_at((u32::from_le_bytes(*head) >> 8) as usize);
        Some((Via::ALL[usize::from(head[0])], item))
    })
}

/// A page's links, resolved.
pub struct Resolved {
    /// See [`decode`].
    pub links: Spool,
    /// Links left out because the cache knew them.
    pub repeats: u64,
    /// Links were dropped for the length of their base.
    pub is_cut: bool,
}

/// Links as a body spells them.
pub struct RawLinks {
    spool: Spool,
    follows_pages: bool,
    /// A link led to the base itself.
    to_base: bool,
    error: Option<Error>,
}

/// What a page says about all its links.
pub struct Context {
    pub base: Url,
    /// The base is not the page itself.
    pub has_own_base: bool,
    pub encoding: &'static Encoding,
    pub nofollow: bool,
    pub depth: u32,
    /// A link that another partition was handed may be lost with it, so it is no repeat here.
    pub partition: u32,
}

impl RawLinks {
    pub fn new(spool: Spool, follows_pages: bool) -> Self {
        Self { spool, follows_pages, to_base: false, error: None }
    }

    pub fn bytes(&self) -> u64 {
        self.spool.len()
    }

    #[inline]
    pub fn add(&mut self, kind: LinkKind, reference: &str) {
        let via = match kind {
            LinkKind::Asset => Via::Asset,
            _ if !self.follows_pages => return,
            LinkKind::Page => Via::Link,
            LinkKind::Sitemap => Via::Sitemap,
        };
        let bytes = reference.as_bytes();
        let length = match bytes.first() {
            None | Some(b'#') => return self.to_base |= via == Via::Link,
            // The `#` stays, so that a space before it does not become a trailing one.
            Some(_) => memchr::memchr(b'#', bytes).map_or(bytes.len(), |hash| hash + 1),
        };
        if let Err(error) = push(&mut self.spool, via, &[], &bytes[..length]) {
            self.error = Some(error);
        }
    }

    /// Resolves the links that `cache` does not know.
    ///
    /// The result must reach the state before that of any later call with this cache.
    pub fn resolve(
        mut self,
        page: &Context,
        cache: &mut LinkCache,
        context: &CrawlContext,
    ) -> Result<Resolved, Error> {
        self.error.map_or(Ok(()), Err)?;
        if self.to_base && page.has_own_base {
            push(&mut self.spool, Via::Link, &[], b"")?;
        }
        let seed = context.hash_seed ^ u64::from(page.partition);
        let keys = LinkKeys::new(seed, &page.base, page.encoding.name());
        // With a depth limit, the same link from a shallower page may do more.
        let depth = context.options.scope.max_depth.map_or(0, |_| u64::from(page.depth));
        let save_links = context.options.output.save_links;
        let (mut links, mut repeats, mut identity) = (context.spool(), 0, Vec::with_capacity(256));
        let plain_base = PlainBase::of(&page.base);
        let has_long_base = page.base.as_str().len() > FREE_BASE_BYTES;
        let (mut allowance, mut is_cut) = (MAX_BASE_BYTES, false);
        let mut resolve_batch = |batch: &[(Via, &[u8], LinkKey)], cache: &mut LinkCache| {
            for &(via, reference, link) in batch {
                if let Some(known) = cache.get(link) {
                    repeats += u64::from(known.is_some());
                    if let Some(target) = known.filter(|_| save_links) {
                        push(&mut links, via, &target, b"")?;
                    }
                    continue;
                }
                if has_long_base {
                    let cost = taken_from(&page.base, reference).saturating_sub(FREE_BASE_BYTES);
                    let Some(left) = allowance.checked_sub(cost) else {
                        is_cut = true;
                        continue;
                    };
                    allowance = left;
                }
                if plain_base.as_ref().is_some_and(|base| base.join(reference, &mut identity)) {
                    let target = Fingerprint::of(context.hash_seed, &identity).to_bytes();
                    cache.put(link, Some(target));
                    push(&mut links, via, &target, &identity)?;
                    continue;
                }
                let url = str::from_utf8(reference)
                    .ok()
                    .and_then(|text| resolve(&page.base, text, page.encoding));
                let target =
                    url.as_ref().map(|url| context.fingerprint(url, &mut identity).to_bytes());
                cache.put(link, target);
                if let Some((url, target)) = url.zip(target) {
                    push(&mut links, via, &target, url.as_str().as_bytes())?;
                }
            }
            Ok::<_, Error>(())
        };
        self.spool.for_each(|block| {
            let mut batch = Vec::with_capacity(PREFETCHED);
            for (via, reference) in items(block) {
                let via = if via == Via::Link && page.nofollow { Via::Nofollow } else { via };
                let link = keys.of(reference, depth << 8 | via as u64);
                cache.prefetch(link);
                batch.push((via, reference, link));
                if batch.len() == PREFETCHED {
                    resolve_batch(&batch, cache)?;
                    batch.clear();
                }
            }
            resolve_batch(&batch, cache)
        })?;
        Ok(Resolved { links, repeats, is_cut })
    }
}

/// The most bytes that resolving `reference` copies from `base`.
fn taken_from(base: &Url, reference: &[u8]) -> usize {
    let reference = reference.trim_ascii();
    let starts_with = |start: &[u8]| {
        reference.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
    };
    let origin = base[..Position::BeforePath].len();
    match reference {
        _ if [&b"//"[..], b"http://", b"https://"].into_iter().any(starts_with) => 0,
        [b'/', ..] => origin,
        [b'?', ..] => origin + base.path().len(),
        [first, ..]
            if !reference.contains(&b':') && (first.is_ascii_alphanumeric() || *first == b'.') =>
        {
            origin + base.path().rfind('/').unwrap_or(0)
        }
        _ => base.as_str().len(),
    }
}

/// Resolves a reference as a browser does, which sends a query in the page's own charset.
pub fn resolve(base: &Url, reference: &str, encoding: &'static Encoding) -> Option<Url> {
    let encoding = encoding.output_encoding();
    let in_charset: &dyn Fn(&str) -> Cow<'_, [u8]> = &|query| encode_query(query, encoding).into();
    let is_special = encoding != encoding_rs::UTF_8 && !reference.is_ascii();
    let options = Url::options().encoding_override(is_special.then_some(in_charset));
    join(options, base, reference).and_then(crawlable)
}

/// A character that the charset lacks becomes an escaped numeric reference, by the URL standard.
fn encode_query(mut query: &str, encoding: &'static Encoding) -> Vec<u8> {
    let (mut encoder, mut bytes) = (encoding.new_encoder(), Vec::new());
    loop {
        bytes.reserve(64);
        let (result, read) =
            encoder.encode_from_utf8_to_vec_without_replacement(query, &mut bytes, true);
        query = &query[read..];
        match result {
            EncoderResult::InputEmpty => return bytes,
            EncoderResult::OutputFull => {}
            EncoderResult::Unmappable(missing) => {
                bytes.extend(format!("%26%23{}%3B", u32::from(missing)).bytes());
            }
        }
    }
}

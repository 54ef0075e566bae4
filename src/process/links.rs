//! A page's links on their way from the scanner to the visited set.
//!
//! References are collected as written and resolved once the body has ended, because a late
//! `<base>`, charset or `nofollow` applies to the links before it too.

use super::found_links::{FoundLinks, items, push_item};
use crate::crawl::CrawlContext;
use crate::link::{Base, LinkCache, LinkKey, LinkKeys, LinkResolver, Priority, Resolution, Via};
use crate::parse::LinkKind;
use crate::spill::Spool;
use crate::store::Error;

/// Links whose places in the cache are fetched from memory together.
const PREFETCHED: usize = 20;

/// What holds for all the links of a page.
pub struct LinkContext {
    pub base: Base,
    /// The base is not the page itself.
    pub has_own_base: bool,
    pub nofollow: bool,
    pub depth: u32,
    /// A link that was handed in under another epoch may have been lost, so it is no repeat.
    pub epoch: u32,
}

impl LinkContext {
    /// The kind of reference that a link to a page is.
    pub fn page_via(&self) -> Via {
        if self.nofollow { Via::Nofollow } else { Via::Link }
    }
}

/// Links as a body spells them.
pub struct RawLinks {
    spool: Spool,
    follows_pages: bool,
    /// A link led to the base itself.
    to_base: bool,
    error: Option<Error>,
}

impl RawLinks {
    pub fn new(spool: Spool, follows_pages: bool) -> Self {
        Self { spool, follows_pages, to_base: false, error: None }
    }

    pub fn bytes(&self) -> u64 {
        self.spool.len()
    }

    /// See [`Spool::shrink_to`].
    pub fn shrink_to(&mut self, bytes: usize) -> Result<(), Error> {
        self.spool.shrink_to(bytes)
    }

    #[inline]
    pub fn add(&mut self, kind: LinkKind, reference: &str) {
        if kind != LinkKind::Asset && !self.follows_pages {
            return;
        }
        let bytes = reference.as_bytes();
        let length = match bytes.first() {
            None | Some(b'#') => return self.to_base |= kind == LinkKind::Page,
            // The `#` stays, so that a space before it does not become a trailing one.
            Some(_) => memchr::memchr(b'#', bytes).map_or(bytes.len(), |hash| hash + 1),
        };
        if let Err(error) = push_item(&mut self.spool, kind as u8, [&[], &bytes[..length]]) {
            self.error = Some(error);
        }
    }

    /// Resolves the links that `cache` does not know. Also returns whether any was dropped for the
    /// length of its base.
    ///
    /// The result must reach the state before that of any later call with this cache.
    pub fn resolve(
        mut self,
        page: &LinkContext,
        mut cache: Option<&mut LinkCache>,
        context: &CrawlContext,
    ) -> Result<(FoundLinks, bool), Error> {
        self.error.map_or(Ok(()), Err)?;
        if self.to_base && page.has_own_base {
            push_item(&mut self.spool, LinkKind::Page as u8, [&[], &[]])?;
        }
        let seed = context.fingerprinter.seed() ^ u64::from(page.epoch);
        let keys = LinkKeys::new(seed, &page.base.url, page.base.encoding.name());
        // With a depth limit, the same link from a shallower page may do more.
        let depth = u64::from(context.scope.level(page.depth));
        let save_links = context.options.output.save_links;
        let mut resolver = LinkResolver::new(&page.base, &context.fingerprinter);
        let (mut found, mut is_cut) = (FoundLinks::new(context.spool()), false);
        let mut resolve_batch =
            |batch: &[(Via, &[u8], LinkKey)], cache: &mut Option<&mut LinkCache>| {
                for &(via, reference, link) in batch {
                    if let Some(known) = cache.as_ref().and_then(|cache| cache.get(link)) {
                        found.repeats += u64::from(known.is_some());
                        if let Some(target) = known.filter(|_| save_links) {
                            found.push(via, Priority::Normal, target, b"")?;
                        }
                        continue;
                    }
                    let target = match resolver.resolve(reference) {
                        Resolution::Url(url, key) => {
                            found.push(via, Priority::Normal, key.to_bytes(), url)?;
                            Some(key.to_bytes())
                        }
                        Resolution::NotCrawlable => None,
                        Resolution::Dropped => {
                            is_cut = true;
                            continue;
                        }
                    };
                    cache.iter_mut().for_each(|cache| cache.put(link, target));
                }
                Ok::<_, Error>(())
            };
        let vias = [page.page_via(), Via::Asset, Via::Sitemap];
        self.spool.for_each(|block| {
            let mut batch = Vec::with_capacity(PREFETCHED);
            for (kind, reference) in items(block) {
                let via = vias[usize::from(kind)];
                let link = keys.of(reference, depth << 8 | via as u64);
                cache.iter().for_each(|cache| cache.prefetch(link));
                batch.push((via, reference, link));
                if batch.len() == PREFETCHED {
                    resolve_batch(&batch, &mut cache)?;
                    batch.clear();
                }
            }
            resolve_batch(&batch, &mut cache)
        })?;
        Ok((found, is_cut))
    }
}

const _: () = assert!(
    LinkKind::Page as u8 == 0 && LinkKind::Asset as u8 == 1 && LinkKind::Sitemap as u8 == 2
);

//! Finds the pages that lead to some URLs, directly or through redirects, in the saved links.
//!
//! Links know their targets by key. A Bloom filter of the wanted keys passes over most links, and
//! sorting the rest together with the wanted keys puts each link just after what it leads to.

use std::path::Path;

use super::Error;
use super::part_set::PartSet;
use super::urls::Urls;
use crate::bloom::{BloomFilter, Shape};
use crate::disk::PinnedPath;
use crate::output::LinkLog;
use crate::sets::Sorter;

use crate::spill::Spool;
use crate::urldb::{JournalOffset, State};
use crate::visited::FingerprintBytes;

const WANTED: u8 = 0;
const LINK: u8 = 1;

pub struct Backlinks<'a> {
    crawl: &'a PartSet,
    temp_dir: &'a Path,
    /// The memory of the filter, and of each of the three joins that are open at once.
    share: u64,
    filter: BloomFilter,
    /// Every wanted key. Its text is the URL that it leads to, a NUL, and its own URL if that differs.
    pages: Join,
    /// The wanted keys whose redirects are still to be found, if the crawl has redirects.
    newest: Option<Join>,
}

impl<'a> Backlinks<'a> {
    pub fn new(crawl: &'a PartSet, memory: u64, temp_dir: &'a Path) -> Self {
        let (stats, share) = (crawl.stats(), memory / 4);
        let keys = stats.urls.failed + stats.statuses.range(300..).map(|(_, n)| n).sum::<u64>();
        let has_redirects = stats.statuses.range(300..400).next().is_some();
        // A filter with room to spare needs few probes, and still fits the processor's cache.
        let shape = Shape::for_rate(keys.max(1000), 0.001);
        let shape = if shape.bytes() <= share { shape } else { Shape::for_bytes(keys, share) };
        let join = || Join(Sorter::new(share, temp_dir));
        let (filter, newest) = (BloomFilter::new(shape), has_redirects.then(join));
        Self { crawl, temp_dir, share, filter, pages: join(), newest }
    }

    pub fn want(&mut self, key: FingerprintBytes, url: &str) -> Result<(), Error> {
        self.want_via(key, url.as_bytes(), &[])
    }

    fn want_via(&mut self, key: FingerprintBytes, url: &[u8], via: &[u8]) -> Result<(), Error> {
        self.filter.insert_hash(hash(&key));
        self.newest.as_mut().map_or(Ok(()), |newest| newest.push(&key, WANTED, &[url]))?;
        self.pages.push(&key, WANTED, &[url, b"\0", via])
    }

    /// Calls `take` with a wanted URL, a page that leads to it, and the page's link if that is a
    /// redirect (else nothing). They come in no order and may repeat.
    pub fn for_each(
        mut self,
        mut take: impl FnMut(&str, &str, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.newest.is_some() {
            self.want_redirects()?;
        }
        let mut hits = Vec::new();
        for_each_saved(self.crawl, |urls, source, targets| {
            hits.clear();
            hits.extend(targets.iter().filter(|key| self.filter.contains_hash(hash(key))));
            if hits.is_empty() || redirect(urls, source, targets)?.is_some() {
                return Ok(());
            }
            let page = urls.table.entry_at(source)?.1.url.as_bytes();
            hits.iter().try_for_each(|key| self.pages.push(key, LINK, &[page]))
        })?;
        self.pages.for_each(|wanted, page| {
            let wanted = String::from_utf8_lossy(wanted);
            let (url, via) = wanted.split_once('\0').unwrap_or_default();
            take(url, &String::from_utf8_lossy(page), via)
        })
    }

    /// Wants each redirect that leads to a wanted key too, one step back along the chains at a time.
    fn want_redirects(&mut self) -> Result<(), Error> {
        let mut redirects = Spool::new(PinnedPath::from(self.temp_dir).into(), 256 << 10);
        for_each_saved(self.crawl, |urls, source, targets| {
            // A redirect that failed is broken in its own right.
            if let Some((from, State::Fetched(_))) = redirect(urls, source, targets)? {
                let url = urls.table.entry_at(source)?.1.url.as_bytes();
                redirects.push(&[&targets[0], &from, url, b"\n"])?;
            }
            Ok(())
        })?;
        for _ in 0..self.crawl.settings().max_redirects().max(1) {
            let next = Join(Sorter::new(self.share, self.temp_dir));
            let Some(mut step) = self.newest.replace(next) else { break };
            redirects.for_each(|mut block| {
                while let Some((to, rest)) = block.split_first_chunk() {
                    let url = &rest[size_of::<FingerprintBytes>()..];
                    let length =
                        size_of::<FingerprintBytes>() + memchr::memchr(b'\n', url).unwrap_or(0);
                    if self.filter.contains_hash(hash(to)) {
                        step.push(to, LINK, &[&rest[..length]])?;
                    }
                    block = &rest[length + 1..];
                }
                Ok::<_, Error>(())
            })?;
            let mut found = false;
            step.for_each(|url, redirect| {
                found = true;
                let (&from, via) = redirect.split_first_chunk().expect("it begins with its key");
                self.want_via(from, url, via)
            })?;
            if !found {
                break;
            }
        }
        Ok(())
    }
}

/// A key is a hash already.
fn hash(key: &FingerprintBytes) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| key[index]))
}

/// Calls `take` with each source's journal offset and its targets.
fn for_each_saved(
    crawl: &PartSet,
    mut take: impl FnMut(&mut Urls<'_>, JournalOffset, &[FingerprintBytes]) -> Result<(), Error>,
) -> Result<(), Error> {
    crawl.parts.iter().try_for_each(|part| {
        let mut urls = Urls::open(part)?;
        let links = LinkLog::open_to_read(&part.dir, &part.manifest.outputs)?;
        links.for_each(|source, targets| take(&mut urls, source, targets))
    })
}

/// The key and state of a source that is a redirect, not a page.
fn redirect(
    urls: &mut Urls<'_>,
    source: JournalOffset,
    targets: &[FingerprintBytes],
) -> Result<Option<(FingerprintBytes, State)>, Error> {
    if targets.len() != 1 {
        return Ok(None);
    }
    let (id, _) = urls.table.entry_at(source)?;
    let status = urls.status(id)?;
    Ok((300..400).contains(&status.http_status).then_some((status.key, status.state)))
}

/// Pairs links with wanted keys. A key's links are never held together, since every page of a site
/// may have the same one.
struct Join(Sorter);

impl Join {
    fn push(&mut self, key: &FingerprintBytes, side: u8, text: &[&[u8]]) -> Result<(), Error> {
        let mut record = [&key[..], &[side]].concat();
        text.iter().for_each(|piece| record.extend_from_slice(piece));
        Ok(self.0.push(&record)?)
    }

    /// Calls `take` with a wanted key's text and that of each link to it.
    fn for_each(
        self,
        mut take: impl FnMut(&[u8], &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        const HEAD: usize = size_of::<FingerprintBytes>() + 1;
        let mut wanted = Vec::new();
        self.0.for_each(|record| {
            if record[HEAD - 1] == WANTED {
                record.clone_into(&mut wanted);
            } else if wanted.starts_with(&record[..HEAD - 1]) {
                take(&wanted[HEAD..], &record[HEAD..])?;
            }
            Ok(())
        })
    }
}

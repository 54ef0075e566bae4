//! Seeds from a sitemap or feed, or from the links of an HTML file such as exported bookmarks.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::address::{BadSeed, is_plainly_local, parse_url};
use super::skipped::Skipped;
use crate::crawl::Seed;
use crate::lines::Reader;
use crate::parse::{HtmlScanner, LinkKind, SitemapReader, Sniffed, sniff};

const CHUNK_BYTES: u64 = 64 << 10;

pub(super) enum Scanner {
    Sitemap(Box<SitemapReader>),
    Html(Box<HtmlScanner>),
}

impl Scanner {
    /// The scanner for a file that starts with `head`, if it is markup.
    pub fn for_head(head: &[u8]) -> Option<Self> {
        let head = head.trim_ascii_start();
        let sitemap = || Some(Self::Sitemap(Box::new(SitemapReader::without_limits())));
        match sniff(head) {
            Sniffed::Html => Some(Self::Html(Box::new(HtmlScanner::new(None, false)))),
            Sniffed::Sitemap => sitemap(),
            _ if head.starts_with(b"<?xml") => sitemap(),
            _ => None,
        }
    }
}

pub(super) struct Markup {
    reader: Reader,
    /// `None` after the end or an error.
    scanner: Option<Scanner>,
    parsed: VecDeque<Seed>,
    links: u64,
    skipped: Skipped,
}

impl Markup {
    pub fn new(reader: Reader, scanner: Scanner) -> Self {
        let skipped = Skipped::new(reader.name(), "link");
        Self { reader, scanner: Some(scanner), parsed: VecDeque::new(), links: 0, skipped }
    }

    fn scan_chunk(&mut self, mut scanner: Scanner) -> io::Result<()> {
        let mut chunk = Vec::new();
        self.reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        let sink = &mut |_: LinkKind, link: &str| {
            self.links += 1;
            match parse_link(link.trim()) {
                Ok(seed) => self.parsed.push_back(seed),
                Err(problem) => self.skipped.nth(self.links, problem),
            }
        };
        if chunk.is_empty() {
            match scanner {
                Scanner::Sitemap(sitemap) => _ = sitemap.finish(sink),
                Scanner::Html(html) => _ = html.finish(sink),
            }
            self.skipped.finish();
        } else {
            match &mut scanner {
                Scanner::Sitemap(sitemap) => sitemap.push(&chunk, sink),
                Scanner::Html(html) => html.push(&chunk, sink),
            }
            self.scanner = Some(scanner);
        }
        Ok(())
    }
}

impl Iterator for Markup {
    type Item = io::Result<Seed>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.parsed.is_empty() {
            let scanner = self.scanner.take()?;
            if let Err(error) = self.scan_chunk(scanner) {
                return Some(Err(error));
            }
        }
        self.parsed.pop_front().map(Ok)
    }
}

/// A link needs its scheme: `about.html` is a relative link, not a host.
fn parse_link(link: &str) -> Result<Seed, BadSeed> {
    if !super::address::has_scheme(link) {
        return Err(BadSeed::Scheme);
    }
    let url = parse_url(link)?;
    Ok(Seed { trusted: is_plainly_local(&url, link), url })
}

//! Chooses what reads a body, from its content type and its first bytes.

use super::links::RawLinks;
use crate::parse::{CssScanner, HtmlInfo, HtmlScanner, MediaType, SitemapReader, Sniffed, sniff};

const SNIFF_BYTES: usize = 1024;

/// What the crawl has a use for in one body.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub assets: bool,
    pub sitemap: SitemapOdds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SitemapOdds {
    None,
    /// Only XML that says it is one.
    Possible,
    /// A seed or a named sitemap: also text and gzip, whatever the content type says.
    Likely,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Declared {
    Html,
    Css,
    Text,
    Xml,
    Missing,
    Other,
}

/// The start of a body whose kind is not known yet.
pub struct Undecided {
    start: Vec<u8>,
    declared: Declared,
    charset: Option<String>,
    wanted: Wanted,
}

pub enum Reader {
    Undecided(Undecided),
    Html { scanner: Box<HtmlScanner>, may_be_sitemap: bool },
    Css(Box<CssScanner>),
    Sitemap(Box<SitemapReader>),
    Nothing,
}

/// What a whole body turned out to be.
pub enum ParseResult {
    /// `may_be_sitemap` if it would have been read as one had a sitemap been likely.
    Html {
        info: HtmlInfo,
        may_be_sitemap: bool,
    },
    Sitemap {
        truncated: bool,
    },
    Other,
}

fn parse_content_type(header: &str) -> (Declared, Option<&str>) {
    let media = MediaType::parse(header);
    let declared = match &*media.essence {
        _ if media.is_html() => Declared::Html,
        "text/css" => Declared::Css,
        "text/plain" => Declared::Text,
        _ if media.is_missing() => Declared::Missing,
        _ if media.may_be_html() => Declared::Xml,
        _ => Declared::Other,
    };
    (declared, media.charset)
}

impl Reader {
    pub fn new(content_type: Option<&str>, wanted: Wanted) -> Self {
        let (declared, charset) = parse_content_type(content_type.unwrap_or_default());
        match (declared, wanted.sitemap) {
            (Declared::Css, _) if wanted.assets => {
                Self::Css(Box::new(CssScanner::with_charset(charset)))
            }
            (Declared::Missing | Declared::Html, _)
            | (Declared::Xml, SitemapOdds::Possible)
            | (_, SitemapOdds::Likely) => {
                let charset = charset.map(String::from);
                Self::Undecided(Undecided { start: Vec::new(), declared, charset, wanted })
            }

            _ => Self::Nothing,
        }
    }

    pub fn wants_more(&self) -> bool {
        match self {
            Self::Sitemap(sitemap) => !sitemap.is_full(),
            _ => !matches!(self, Self::Nothing),
        }
    }

    pub fn may_be_html(&self) -> bool {
        matches!(self, Self::Undecided(_) | Self::Html { .. })
    }

    pub fn push(&mut self, chunk: &[u8], found: &mut RawLinks) {
        let sink = &mut |kind, reference: &str| found.add(kind, reference);
        match self {
            Self::Undecided(Undecided { start, .. }) => {
                let (first, rest) = chunk.split_at(chunk.len().min(SNIFF_BYTES - start.len()));
                start.extend_from_slice(first);
                if start.len() == SNIFF_BYTES {
                    self.decide(found);
                    self.push(rest, found);
                }
            }
            Self::Html { scanner, .. } => scanner.push(chunk, sink),
            Self::Css(scanner) => scanner.push(chunk, sink),
            Self::Sitemap(sitemap) => sitemap.push(chunk, sink),
            Self::Nothing => {}
        }
    }

    fn decide(&mut self, found: &mut RawLinks) {
        let Self::Undecided(undecided) = self else { return };
        let Undecided { declared, charset, wanted, .. } = &*undecided;
        let sitemap = || Self::Sitemap(Box::default());
        let sniffed = sniff(&undecided.start);
        let reader = match (sniffed, declared, wanted.sitemap) {
            (Sniffed::Sitemap, _, SitemapOdds::Possible | SitemapOdds::Likely)
            | (Sniffed::Gzip, _, SitemapOdds::Likely)
            | (Sniffed::Other, Declared::Text | Declared::Missing, SitemapOdds::Likely) => {
                sitemap()
            }
            (_, Declared::Html, _) | (Sniffed::Html, Declared::Missing | Declared::Xml, _) => {
                let scanner = Box::new(HtmlScanner::new(charset.as_deref(), wanted.assets));
                Self::Html {
                    scanner,
                    may_be_sitemap: matches!(sniffed, Sniffed::Sitemap | Sniffed::Gzip),
                }
            }
            (_, _, SitemapOdds::Likely) if undecided.start.trim_ascii().starts_with(b"http") => {
                sitemap()
            }
            _ => Self::Nothing,
        };
        let start = std::mem::take(&mut undecided.start);
        *self = reader;
        self.push(&start, found);
    }

    pub fn finish(mut self, found: &mut RawLinks) -> ParseResult {
        self.decide(found);
        let sink = &mut |kind, reference: &str| found.add(kind, reference);
        match self {
            Self::Html { scanner, may_be_sitemap } => {
                ParseResult::Html { info: scanner.finish(sink), may_be_sitemap }
            }
            Self::Sitemap(sitemap) => {
                ParseResult::Sitemap { truncated: sitemap.finish(sink).truncated }
            }
            Self::Css(scanner) => {
                scanner.finish(sink);
                ParseResult::Other
            }
            Self::Undecided(_) | Self::Nothing => ParseResult::Other,
        }
    }
}

//! Turns the references in a response into URLs, as a browser does.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding, UTF_8};
use percent_encoding::{CONTROLS, percent_encode};
use url::{ParseError, ParseOptions, Position, Url};

use super::identity::Fingerprinter;
use super::parts::crawlable;
use super::plain::PlainBase;
use crate::visited::Fingerprint;

/// A link may take this many bytes from its base at no cost.
const FREE_BASE_BYTES: usize = 1024;
/// What all the links of a page may take beyond that. Each copies its part of the base, so a small
/// page could otherwise fill the disk.
const MAX_BASE_BYTES: usize = 4 << 20;

/// What a document's references are resolved against.
#[derive(Clone, Debug)]
pub struct Base {
    pub url: Url,
    /// A query is sent in the document's own charset.
    pub encoding: &'static Encoding,
}

impl Base {
    /// The base of a response's headers, and of a body that is UTF-8 and sets none.
    pub fn of(url: &Url) -> Self {
        Self { url: url.clone(), encoding: UTF_8 }
    }

    /// Takes a `<base href>`. Returns whether it was usable.
    pub fn move_to(&mut self, href: &str) -> bool {
        let url = join(Url::options(), &self.url, href).filter(|url| !url.cannot_be_a_base());
        url.map(|url| self.url = url).is_some()
    }

    /// The URL of any scheme that `reference` names.
    pub fn join(&self, reference: &str) -> Option<Url> {
        let encoding = self.encoding.output_encoding();
        let in_charset: &dyn Fn(&str) -> Cow<'_, [u8]> =
            &|query| encode_query(query, encoding).into();
        let is_special = encoding != UTF_8 && !reference.is_ascii();
        join(
            Url::options().encoding_override(is_special.then_some(in_charset)),
            &self.url,
            reference,
        )
    }

    /// The [`crawlable`] URL that `reference` leads to.
    pub fn resolve(&self, reference: &str) -> Option<Url> {
        self.join(reference).and_then(crawlable)
    }

    /// [`Self::join`] for a header. Bytes past ASCII are escaped as they are, in whatever charset.
    pub fn join_header(&self, value: &[u8]) -> Option<Url> {
        self.join(&percent_encode(value, CONTROLS).to_string())
    }
}

/// Like a browser, and unlike the `url` crate, it takes any number of slashes before a host.
pub(super) fn join<'a>(options: ParseOptions<'a>, base: &'a Url, reference: &str) -> Option<Url> {
    match options.base_url(Some(base)).parse(reference) {
        Err(ParseError::EmptyHost) => {
            let rest = reference.trim_start_matches(|c| c <= ' ').strip_prefix(['/', '\\'])?;
            options.parse(&format!("{}:/{rest}", base.scheme())).ok()
        }
        parsed => parsed.ok(),
    }
}

/// What a link leads to.
#[derive(Debug, PartialEq)]
pub enum Resolution<'a> {
    /// A crawlable URL, which is ASCII.
    Url(&'a [u8], Fingerprint),
    NotCrawlable,
    /// The page's links have taken too much from their base.
    Dropped,
}

/// Resolves the links of one page.
pub struct LinkResolver<'a> {
    base: &'a Base,
    plain: Option<PlainBase<'a>>,
    fingerprinter: &'a Fingerprinter,
    allowance: usize,
    identity: Vec<u8>,
    parsed: Option<Url>,
}

impl<'a> LinkResolver<'a> {
    pub fn new(base: &'a Base, fingerprinter: &'a Fingerprinter) -> Self {
        let (plain, identity) = (PlainBase::of(&base.url), Vec::with_capacity(256));
        Self { base, plain, fingerprinter, allowance: MAX_BASE_BYTES, identity, parsed: None }
    }

    #[inline]
    pub fn resolve(&mut self, reference: &[u8]) -> Resolution<'_> {
        if self.base.url.as_str().len() > FREE_BASE_BYTES {
            let cost = taken_from(&self.base.url, reference).saturating_sub(FREE_BASE_BYTES);
            let Some(left) = self.allowance.checked_sub(cost) else { return Resolution::Dropped };
            self.allowance = left;
        }
        if self.plain.as_ref().is_some_and(|base| base.join(reference, &mut self.identity)) {
            let key = Fingerprint::of(self.fingerprinter.seed(), &self.identity);
            return Resolution::Url(&self.identity, key);
        }
        self.parsed = str::from_utf8(reference).ok().and_then(|text| self.base.resolve(text));
        self.parsed.as_ref().map_or(Resolution::NotCrawlable, |url| {
            Resolution::Url(url.as_str().as_bytes(), self.fingerprinter.of(url, &mut self.identity))
        })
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

use url::Url;

use super::Parts;
use crate::visited::Fingerprint;

/// Decides when two spellings are one page.
///
/// A URL's identity is its serialization without user name, password, fragment and ignored
/// parameters, with unreserved characters unescaped and other escapes in upper case. Letter case,
/// trailing slashes and parameter order all count.
#[derive(Clone, Debug)]
pub struct Identity {
    ignored: Vec<String>,
}

impl Identity {
    /// `ignore_params` names query parameters; `*` in a name matches any text.
    pub fn new(ignore_params: &[String]) -> Self {
        Self { ignored: ignore_params.to_vec() }
    }

    /// Replaces the contents of `out` with the identity of `url`.
    pub fn write(&self, url: &Url, out: &mut Vec<u8>) {
        out.clear();
        out.extend_from_slice(url[..url::Position::BeforeUsername].as_bytes());
        out.extend_from_slice(url[url::Position::BeforeHost..url::Position::BeforePath].as_bytes());
        self.append(url.path(), url.query(), out);
    }

    /// The same for a URL in the form that the crawler stores, which needs no parsing.
    pub(crate) fn write_stored(&self, url: Parts<'_>, out: &mut Vec<u8>) {
        out.clear();
        out.extend_from_slice(url.origin().as_bytes());
        let path = url.path();
        self.append(path, url.path_and_query[path.len()..].strip_prefix('?'), out);
    }

    fn append(&self, path: &str, query: Option<&str>, out: &mut Vec<u8>) {
        normalize_escapes(path.as_bytes(), out);
        let mut separator = b'?';
        for parameter in query.into_iter().flat_map(|query| query.split('&')) {
            let start = out.len();
            out.push(separator);
            normalize_escapes(parameter.as_bytes(), out);
            let name = out[start + 1..].split(|&byte| byte == b'=').next().unwrap_or_default();
            if self.ignored.iter().any(|pattern| glob(pattern.as_bytes(), name)) {
                out.truncate(start);
            } else {
                separator = b'&';
            }
        }
    }
}

/// Gives the fingerprints of one crawl's URLs.
#[derive(Clone, Debug)]
pub struct Fingerprinter {
    identity: Identity,
    seed: u64,
}

impl Fingerprinter {
    pub fn new(ignore_params: &[String], seed: u64) -> Self {
        Self { identity: Identity::new(ignore_params), seed }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The fingerprint of a URL's identity. `buffer` only saves an allocation.
    pub fn of(&self, url: &Url, buffer: &mut Vec<u8>) -> Fingerprint {
        self.identity.write(url, buffer);
        Fingerprint::of(self.seed, buffer)
    }

    /// The same for a URL in the form that the crawler stores.
    pub fn of_stored(&self, url: &str, buffer: &mut Vec<u8>) -> Fingerprint {
        self.identity.write_stored(Parts::of(url), buffer);
        Fingerprint::of(self.seed, buffer)
    }
}

fn normalize_escapes(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'%', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        let digit = |index: usize| text.get(index).and_then(|&byte| char::from(byte).to_digit(16));
        let (Some(high), Some(low)) = (digit(0), digit(1)) else {
            // A stray `%` is escaped so that it cannot pair up with what is unescaped after it.
            out.extend_from_slice(b"%25");
            continue;
        };
        let byte = (high * 16 + low) as u8;
        if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~') {
            out.push(byte);
        } else {
            out.extend([b'%', text[0].to_ascii_uppercase(), text[1].to_ascii_uppercase()]);
        }
        text = &text[2..];
    }
    out.extend_from_slice(text);
}

fn glob(pattern: &[u8], text: &[u8]) -> bool {
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        match memchr::memmem::find(rest, piece) {
            Some(at) => rest = &rest[at + piece.len()..],
            None => return false,
        }
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::{ScopeOptions, crawlable};

    fn identity(path: &str) -> String {
        let url = Url::parse("http://user:pw@example.com").unwrap().join(path).unwrap();
        let identity = Identity::new(&ScopeOptions::default().ignore_params);
        let (mut out, mut stored) = (Vec::new(), Vec::new());
        identity.write(&url, &mut out);
        identity.write_stored(Parts::of(crawlable(url).unwrap().as_str()), &mut stored);
        assert_eq!(out, stored, "{path}");
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn spellings_of_one_page_share_an_identity() {
        for path in ["/a%2db", "/z/../a-b#top", "/a-b?utm_source=x", "/a-b?gclid&utm_%61=1"] {
            assert_eq!(identity(path), "http://example.com/a-b");
        }
        assert_eq!(identity("/%c3%a9?fbclid=1&q=%2f"), "http://example.com/%C3%A9?q=%2F");
    }

    #[test]
    fn different_pages_stay_apart() {
        for (one, other) in [
            ("/Ab", "/ab"),
            ("/a%2Fb", "/a/b"),
            ("/d", "/d/"),
            ("/?a=1&b=2", "/?b=2&a=1"),
            ("/?flag", "/?flag="),
            ("/?gclid2=1", "/"),
            ("/%%32F", "/%2F"),
        ] {
            assert_ne!(identity(one), identity(other));
        }
    }

    #[test]
    fn a_star_matches_any_text() {
        assert!(glob(b"*", b"x") && glob(b"a*b*c", b"a-b-c") && glob(b"*id", b"sid"));
        assert!(!glob(b"a*a", b"a") && !glob(b"id", b"sid"));
    }
}

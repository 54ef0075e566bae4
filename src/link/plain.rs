//! Most links are written just as the URL parser would print them. Those are joined as text, which
//! is ten times as fast, and the parser gets every link that it might change.

use std::net::Ipv4Addr;

use url::{Position, Url};

use super::Parts;

/// A base URL whose directory needs no normalising.
pub struct PlainBase<'a> {
    /// Up to the last slash of the path.
    directory: &'a [u8],
    origin_len: usize,
}

impl<'a> PlainBase<'a> {
    pub fn of(base: &'a Url) -> Option<Self> {
        let origin_len = base[..Position::BeforePath].len();
        let directory = &base.as_str()[..origin_len + base.path().rfind('/')? + 1];
        let is_plain = matches!(base.scheme(), "http" | "https")
            && !directory[..origin_len].contains('@')
            && is_plain_path(&directory.as_bytes()[origin_len..]);
        is_plain.then_some(Self { directory: directory.as_bytes(), origin_len })
    }

    /// Replaces `out` with the crawlable URL that `reference` leads to, which is also its identity.
    /// Returns false if it takes the parser to tell.
    pub fn join(&self, reference: &[u8], out: &mut Vec<u8>) -> bool {
        let reference = reference.strip_suffix(b"#").unwrap_or(reference);
        let Some((start, path)) = self.split(reference).filter(|(_, path)| is_plain_path(path))
        else {
            return false;
        };
        out.clear();
        out.extend_from_slice(start);
        out.extend_from_slice(path);
        true
    }

    /// The part of the result that is known to be plain, and the path that follows it.
    fn split<'b>(&'b self, reference: &'b [u8]) -> Option<(&'b [u8], &'b [u8])> {
        match reference {
            [b'h', b't', b't', b'p', b':', ..] | [b'h', b't', b't', b'p', b's', b':', ..] => {
                split_plain_origin(reference)
            }
            [] | [b'/', b'/', ..] => None,
            [b'/', ..] => Some((&self.directory[..self.origin_len], reference)),
            _ => {
                let mut directory = self.directory;
                let mut rest = reference.strip_prefix(b"./").unwrap_or(reference);
                while let Some(below) = rest.strip_prefix(b"../") {
                    let path = &directory[self.origin_len..directory.len() - 1];
                    let parent = path.iter().rposition(|&byte| byte == b'/').unwrap_or(0);
                    (directory, rest) = (&directory[..=self.origin_len + parent], below);
                }
                Some((directory, rest))
            }
        }
    }
}

/// The pieces of `url`, if it is plainly in the form that the crawler stores.
pub fn as_stored(url: &[u8]) -> Option<Parts<'_>> {
    let (_, rest) = split_plain_origin(url)?;
    let (path, query) = rest.split_at(memchr::memchr(b'?', rest).unwrap_or(rest.len()));
    let stays_in_query =
        |byte: &u8| matches!(byte, b'!' | b'$'..=b'&' | b'('..=b';' | b'=' | b'?'..=b'~');
    let is_plain = is_plain_path(path) && query.iter().all(stays_in_query);
    is_plain.then(|| str::from_utf8(url).ok().map(Parts::of))?
}

/// An absolute URL's origin, if that is plain, and the rest, which begins with a slash.
fn split_plain_origin(url: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, default_port) = match url.strip_prefix(b"https://") {
        Some(rest) => (rest, "443"),
        None => (url.strip_prefix(b"http://")?, "80"),
    };
    let (authority, path) = rest.split_at(memchr::memchr(b'/', rest)?);
    is_plain_authority(str::from_utf8(authority).ok()?, default_port)
        .then(|| url.split_at(url.len() - path.len()))
}

/// Nothing to escape or unescape, no query or scheme, and no segment that is empty or may be `..`.
fn is_plain_path(path: &[u8]) -> bool {
    const UNCHANGED: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric()
                || matches!(
                    byte,
                    b'-' | b'.' | b'_' | b'~' | b'/' | b'+' | b',' | b'=' | b'(' | b')'
                );
            byte += 1;
        }
        table
    };
    let pairs = path.iter().zip(path.get(1..).unwrap_or_default());
    let has_odd_segment = pairs.fold(path.first() == Some(&b'.'), |found, (&first, &second)| {
        found | (first == b'/') & matches!(second, b'.' | b'/')
    });
    !has_odd_segment && path.iter().all(|&byte| UNCHANGED[usize::from(byte)])
}

fn is_plain_authority(authority: &str, default_port: &str) -> bool {
    let is_plain_port = |port: &str| {
        !port.starts_with(['0', '+']) && port != default_port && port.parse::<u16>().is_ok()
    };
    let host = match authority.bytes().position(|byte| byte == b':') {
        None => authority,
        Some(colon) if is_plain_port(&authority[colon + 1..]) => &authority[..colon],
        Some(_) => return false,
    };
    // A name whose last label starts with a digit may be some form of address.
    let last_label = host.as_bytes().rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    if last_label.first().is_some_and(u8::is_ascii_lowercase) {
        host.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
            && !host.starts_with('.')
            && !host.contains("xn--")
    } else {
        host.parse::<Ipv4Addr>().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::resolve::join;
    use crate::link::{Identity, crawlable};

    /// Checks `reference` against the parser. Returns whether it was plain.
    fn check(base: &Url, reference: &str) -> bool {
        if as_stored(reference.as_bytes()).is_some() {
            let typed = crate::seeds::parse_url(reference).ok().and_then(crawlable);
            assert_eq!(typed.as_ref().map(Url::as_str), Some(reference));
        }
        let (mut joined, mut identity) = (Vec::new(), Vec::new());
        if !PlainBase::of(base).is_some_and(|base| base.join(reference.as_bytes(), &mut joined)) {
            return false;
        }
        let parsed = join(Url::options(), base, reference).and_then(crawlable);
        assert_eq!(
            str::from_utf8(&joined).ok(),
            parsed.as_ref().map(Url::as_str),
            "{reference:?} on {base}"
        );
        Identity::new(&[]).write(&parsed.unwrap(), &mut identity);
        assert_eq!(joined, identity, "{reference:?} on {base}");
        true
    }

    fn sequences(pieces: &[&str], length: u32) -> impl Iterator<Item = String> {
        let piece = |n: usize, place| pieces[n / pieces.len().pow(place) % pieces.len()];
        (0..pieces.len().pow(length))
            .map(move |n| (0..length).map(|place| piece(n, place)).collect())
    }

    #[test]
    fn paths_are_joined_as_the_parser_joins_them() {
        let bases = "http://a/ https://a:8/x/y?q=/z/#/f/ http://a/x/y/%7e http://a/%7e/ http://a//x/ \
            http://u:p@a/x/ http://[::1]/x/ http://a/.x/y ftp://a/x/ about:blank";
        let pieces = ["", "../", "./", "/", ".", "x", "?", "#", ":", "http://b/"];
        let mut plain = 0;
        for base in bases.split(' ').map(|base| Url::parse(base).unwrap()) {
            plain += sequences(&pieces, 4).filter(|reference| check(&base, reference)).count();
            for byte in '\0'..='\u{100}' {
                let places =
                    "_ x_ _x /x_y/ http://a_b/ http://_/ http://a:_1/ http://a/_ http://a/?_";
                for place in places.split(' ') {
                    check(&base, &place.replace('_', &byte.to_string()));
                }
            }
        }
        assert!(plain > 1000, "{plain}");
    }

    #[test]
    fn a_query_does_not_need_the_parser() {
        let url = as_stored(b"https://a.example/x?q=%c3%a9&to=/y?[]").unwrap();
        assert_eq!((url.authority, url.path()), ("a.example", "/x"));
    }

    #[test]
    fn hosts_are_taken_only_as_the_parser_prints_them() {
        let base = Url::parse("http://a/").unwrap();
        let pieces =
            ["", "a", ".", "-", "xn--", "0", "0x", "1.2.3.", "256", ":", ":80", ":443", "65535"];
        let mut plain = 0;
        for scheme in ["http", "https"] {
            let urls = sequences(&pieces, 4).map(|authority| format!("{scheme}://{authority}/x"));
            plain += urls.filter(|url| check(&base, url)).count();
        }
        assert!(plain > 1000, "{plain}");
        assert!(
            check(&base, "https://www.example.com/a/b.html#") && check(&base, "http://10.0.0.1:8/")
        );
    }
}

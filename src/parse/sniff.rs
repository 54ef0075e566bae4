//! Tells what a body is from its first bytes.

use encoding_rs::{Encoding, UTF_8};

use super::charset::HEAD_BYTES;

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sniffed {
    /// HTML or XHTML.
    Html,
    /// An XML sitemap or sitemap index, or an RSS or Atom feed.
    Sitemap,
    Gzip,
    Other,
}

/// Tags that open a page written without `<html>`.
const HTML_TAGS: &str = "html head body title meta link base script style frameset iframe a b br \
    center div font form h1 h2 h3 header img main nav ol p pre section span table ul";

/// Looks at the first 1024 bytes at most.
pub fn sniff(first_bytes: &[u8]) -> Sniffed {
    if first_bytes.starts_with(&GZIP_MAGIC) {
        return Sniffed::Gzip;
    }
    // Nearly every page is known by this, at no cost.
    if first_bytes.first_chunk::<14>().is_some_and(|it| it.eq_ignore_ascii_case(b"<!doctype html"))
    {
        return Sniffed::Html;
    }
    let head = &first_bytes[..first_bytes.len().min(HEAD_BYTES)];
    let text = Encoding::decode(UTF_8, head).0.to_ascii_lowercase();
    let mut rest = text.trim_ascii_start();
    let is_xml = rest.starts_with("<?xml");
    while let Some(tag) = rest.strip_prefix('<') {
        if tag.strip_prefix("!doctype").is_some_and(|name| name.trim_start().starts_with("html")) {
            return Sniffed::Html;
        }
        if !tag.starts_with(['!', '?']) {
            return by_root(tag, is_xml);
        }
        let is_comment = tag.starts_with("!--");
        match tag.split_once(if is_comment { "-->" } else { ">" }) {
            Some((_, after)) => rest = after.trim_ascii_start(),
            None if is_comment && !is_xml => return Sniffed::Html,
            None => break,
        }
    }
    Sniffed::Other
}

fn by_root(tag: &str, is_xml: bool) -> Sniffed {
    let name = tag.split(|c: char| c.is_ascii_whitespace() || c == '>' || c == '/').next();
    let name = name.unwrap_or_default();
    match name.split_once(':').map_or(name, |(_, local)| local) {
        "urlset" | "sitemapindex" | "rss" | "feed" | "rdf" => Sniffed::Sitemap,
        "html" => Sniffed::Html,
        _ if !is_xml && HTML_TAGS.split(' ').any(|html| html == name) => Sniffed::Html,
        _ => Sniffed::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_are_known_by_their_first_tag() {
        for (body, kind) in [
            (&b"\xef\xbb\xbf\n<!DOCTYPE  HTML>"[..], Sniffed::Html),
            (b"<!-- <urlset> --><A href=x>", Sniffed::Html),
            (b"<?xml version='1.0'?><html xmlns='x'>", Sniffed::Html),
            (b"\xff\xfe<\0p\0>\0", Sniffed::Html),
            (
                b"\n<?xml version='1.0'?><?xml-stylesheet?><!-- a > b --><sm:urlset>",
                Sniffed::Sitemap,
            ),
            (b"<rdf:RDF>", Sniffed::Sitemap),
            (b"\x1f\x8b\x08", Sniffed::Gzip),
            (b"<?xml version='1.0'?><table>", Sniffed::Other),
            (b"<svg>", Sniffed::Other),
            (b"%PDF <html>", Sniffed::Other),
            (b"", Sniffed::Other),
        ] {
            assert_eq!(sniff(body), kind, "{}", body.escape_ascii());
        }
    }
}

//! What a `Content-Type` header says, and the text of bodies that are not HTML.

use encoding_rs::{Encoding, UTF_8};

use super::charset::{self, HEAD_BYTES};
use super::detect::Sample;

pub struct MediaType<'a> {
    /// In lower case, such as `text/html`.
    pub essence: String,
    pub charset: Option<&'a str>,
}

impl<'a> MediaType<'a> {
    pub fn parse(header: &'a str) -> Self {
        let mut pieces = header.split([';', ',']).map(str::trim);
        let essence = pieces.next().unwrap_or_default().to_ascii_lowercase();
        let charset = pieces
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| name.trim_end().eq_ignore_ascii_case("charset"))
            .map(|(_, value)| value.trim_matches(['"', '\'', ' ']));
        Self { essence, charset }
    }

    pub fn is_html(&self) -> bool {
        matches!(&*self.essence, "text/html" | "application/xhtml+xml")
    }

    /// Whether it leaves the type to be sniffed.
    pub fn is_missing(&self) -> bool {
        matches!(&*self.essence, "*/*" | "unknown/unknown" | "application/unknown")
            || !self.essence.contains('/')
    }

    /// Whether it is HTML, or a type under which a body that looks like HTML is read as that.
    pub fn may_be_html(&self) -> bool {
        self.is_html() || self.is_missing() || self.essence.ends_with("xml")
    }

    /// Whether a body is its own content: text, Markdown, JSON or XML, but no style or script.
    pub fn is_text(&self) -> bool {
        match self.essence.split_once('/') {
            Some(("text", kind)) => {
                !matches!(kind, "html" | "css" | "event-stream") && !kind.ends_with("script")
            }
            Some(("application", kind)) => {
                let syntax = kind.rsplit(['+', '-']).next();
                !self.is_html()
                    && matches!(syntax, Some("json" | "ndjson" | "jsonl" | "xml" | "markdown"))
            }
            _ => false,
        }
    }

    /// The text of a body of this type. `None` for one that is binary after all, or a sitemap.
    pub fn text(&self, body: &[u8]) -> Option<String> {
        let head = &body[..body.len().min(HEAD_BYTES)];
        let detected = || {
            let mut sample = Sample::default();
            sample.push(body);
            if str::from_utf8(body).is_ok() { UTF_8 } else { sample.encoding() }
        };
        let encoding = (Encoding::for_bom(head).map(|(encoding, _)| encoding))
            .or_else(|| self.charset.and_then(charset::in_header))
            .or_else(|| charset::in_xml_declaration(head))
            .unwrap_or_else(detected);
        let start = encoding.decode(head).0;
        let is_sitemap = self.essence.ends_with("xml")
            && ["<urlset", "<sitemapindex"].iter().any(|root| start.contains(root));
        (!is_sitemap && !start.contains('\0')).then(|| encoding.decode(body).0.into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_decoded_and_other_bodies_have_none() {
        let text =
            |header, body| Some(MediaType::parse(header)).filter(MediaType::is_text)?.text(body);
        for (header, body, wanted) in [
            ("text/plain", "é *\r\n".as_bytes(), Some("é *\r\n")),
            ("Text/Markdown; charset=\"koi8-r\"", b"\xcd\xc9\xd2", Some("мир")),
            ("text/plain; charset=utf-8", b"\xff\xfea\0", Some("a")),
            ("text/csv", b"Caf\xe9 au lait", Some("Café au lait")),
            ("application/ld+json", b"{}", Some("{}")),
            (
                "application/xml",
                b"<?xml encoding='koi8-r'?>\xcd",
                Some("<?xml encoding='koi8-r'?>м"),
            ),
            ("application/xml", b"<urlset>", None),
            ("text/plain", b"\x7fELF\0", None),
            ("text/css", b"a{}", None),
            ("text/javascript", b"a()", None),
            ("image/svg+xml", b"<svg/>", None),
            ("application/pdf", b"%PDF", None),
        ] {
            assert_eq!(text(header, body).as_deref(), wanted, "{header}");
        }
    }
}

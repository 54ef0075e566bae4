//! Finds the URLs in a style sheet: `url()`, `@import` and the strings of `image-set()`.

use encoding_rs::Encoding;

use super::LinkKind;
use super::charset::{self, Input, Reader};
use super::links::{Links, Sink, Syntax};
use super::reference::LinkBytes;

/// A streaming link scanner for one style sheet. Every link is an asset.
#[derive(Default)]
pub struct CssScanner {
    input: Input,
    sheet: Sheet,
}

#[derive(Default)]
struct Sheet {
    header_encoding: Option<&'static Encoding>,
    urls: CssUrls,
    links: Links,
}

impl CssScanner {
    pub fn new() -> Self {
        Self::default()
    }

    /// `header_charset` is the `charset` of the Content-Type header.
    pub fn with_charset(header_charset: Option<&str>) -> Self {
        let header_encoding = header_charset.and_then(charset::in_header);
        Self { input: Input::default(), sheet: Sheet { header_encoding, ..Sheet::default() } }
    }

    pub fn push(&mut self, chunk: &[u8], sink: &mut impl FnMut(LinkKind, &str)) {
        self.input.push(chunk, false, &mut Scanning(&mut self.sheet, sink));
    }

    /// Reports the last links. Those of a short sheet may all come from here.
    pub fn finish(mut self, sink: &mut impl FnMut(LinkKind, &str)) {
        self.input.push(&[], true, &mut Scanning(&mut self.sheet, sink));
        let Sheet { urls, links, .. } = &mut self.sheet;
        urls.finish(&mut |url| links.report_utf8_first(Syntax::CssUrl, url, sink));
        links.finish(sink);
    }
}

struct Scanning<'a>(&'a mut Sheet, Sink<'a>);

impl Reader for Scanning<'_> {
    fn declared(&mut self, head: &[u8]) -> Option<&'static Encoding> {
        self.0.header_encoding.or_else(|| charset::in_charset_rule(head))
    }

    fn begin(&mut self, encoding: Option<&'static Encoding>) {
        if let Some(encoding) = encoding {
            self.0.links.begin(encoding);
        }
    }

    fn read(&mut self, bytes: &[u8]) {
        let Sheet { urls, links, .. } = self.0;
        links.observe(bytes);
        urls.push(bytes, &mut |url| links.report_utf8_first(Syntax::CssUrl, url, self.1));
    }
}

/// Decodes the escapes of `url` in `buffer` and reports it, unless it stays within the document.
pub fn report(url: &str, buffer: &mut String, sink: &mut dyn FnMut(LinkKind, &str)) {
    buffer.clear();
    let mut rest = url.trim_ascii();
    while let Some((before, escape)) = rest.split_once('\\') {
        buffer.push_str(before);
        let digits = escape.bytes().take(6).take_while(u8::is_ascii_hexdigit).count();
        let mut after = escape[digits..].chars();
        if let Ok(code) = u32::from_str_radix(&escape[..digits], 16) {
            buffer.push(char::from_u32(code).filter(|&c| c != '\0').unwrap_or('\u{fffd}'));
            rest = after.as_str();
            rest = rest.strip_prefix(|c: char| c.is_ascii_whitespace()).unwrap_or(rest);
        } else {
            buffer.extend(after.next().filter(|c| !matches!(c, '\n' | '\r' | '\x0c')));
            rest = after.as_str();
        }
    }
    buffer.push_str(rest);
    if !buffer.is_empty() && !buffer.starts_with('#') {
        sink(LinkKind::Asset, buffer);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Code,
    Comment,
    String {
        quote: u8,
        is_url: bool,
    },
    BeforeUrl,
    Url,
}

/// Finds URLs as they are written, in any ASCII-compatible encoding.
#[derive(Default)]
pub struct CssUrls {
    state: State,
    /// The byte before, or zero if it has been used up, as by a backslash before it.
    previous: u8,
    /// The last sixteen bytes of the word being read, in lower case.
    word: u128,
    after_import: bool,
    /// `@namespace url(...)` names a vocabulary, not a file.
    in_namespace: bool,
    /// How many parentheses are open, counting from that of `image-set(`.
    image_set_depth: u32,
    url: LinkBytes,
}

const fn word(text: &[u8]) -> u128 {
    match text {
        [before @ .., last] => word(before) << 8 | *last as u128,
        [] => 0,
    }
}

const URL: u128 = word(b"url");
const IMPORT: u128 = word(b"@import");
const NAMESPACE: u128 = word(b"@namespace");
const IMAGE_SET: u128 = word(b"image-set");
const WEBKIT_IMAGE_SET: u128 = word(b"webkit-image-set");

impl CssUrls {
    pub fn push(&mut self, chunk: &[u8], found: &mut dyn FnMut(&[u8])) {
        for &byte in chunk {
            let previous = std::mem::replace(&mut self.previous, byte);
            let escaped = previous == b'\\';
            match self.state {
                State::Comment if (previous, byte) == (b'*', b'/') => self.enter(State::Code),
                State::Comment => continue,
                State::Code if escaped => self.word = u128::MAX,
                State::Code if (previous, byte) == (b'/', b'*') => self.enter(State::Comment),
                State::Code => self.code(byte),
                State::BeforeUrl => match byte {
                    b'"' | b'\'' => self.enter(State::String { quote: byte, is_url: true }),
                    b')' => self.end_url(found),
                    _ if byte.is_ascii_whitespace() => {}
                    _ => {
                        self.state = State::Url;
                        self.url.extend(&[byte]);
                    }
                },
                State::Url if byte == b')' && !escaped => self.end_url(found),
                State::String { quote, .. } if byte == quote && !escaped => self.end_url(found),
                // A string that a line break cuts is void.
                State::String { .. } if byte == b'\n' && !escaped && previous != b'\r' => {
                    self.url.clear();
                    self.enter(State::Code);
                }
                State::String { .. } if byte == b'\r' && !escaped => self.previous = 0,
                State::String { is_url: false, .. } => {}
                State::Url | State::String { .. } => self.url.extend(&[byte]),
            }
            if escaped && byte != b'\r' {
                self.previous = 0;
            }
        }
    }

    /// Ends the sheet, and is then ready for another.
    pub fn finish(&mut self, found: &mut dyn FnMut(&[u8])) {
        self.end_url(found);
        *self = Self { url: std::mem::take(&mut self.url), ..Self::default() };
    }

    fn enter(&mut self, state: State) {
        (self.state, self.previous) = (state, 0);
    }

    fn code(&mut self, byte: u8) {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'@' | 0x80..) {
            // `@` starts a word, even straight after a byte order mark.
            let before = if byte == b'@' { 0 } else { self.word };
            self.word = before << 8 | u128::from(byte.to_ascii_lowercase());
            return;
        }
        let word = std::mem::take(&mut self.word);
        self.after_import = word == IMPORT || self.after_import && word == 0;
        self.in_namespace |= word == NAMESPACE;
        match byte {
            b'"' | b'\'' => {
                let is_url = std::mem::take(&mut self.after_import) || self.image_set_depth == 1;
                self.enter(State::String { quote: byte, is_url });
            }
            b'(' => {
                if self.image_set_depth > 0 || matches!(word, IMAGE_SET | WEBKIT_IMAGE_SET) {
                    self.image_set_depth = self.image_set_depth.saturating_add(1);
                }
                if word == URL {
                    self.state = State::BeforeUrl;
                }
            }
            b')' => self.image_set_depth = self.image_set_depth.saturating_sub(1),
            b';' | b'{' | b'}' => {
                (self.after_import, self.in_namespace, self.image_set_depth) = (false, false, 0);
            }
            _ => {}
        }
    }

    fn end_url(&mut self, found: &mut dyn FnMut(&[u8])) {
        if let Some(url) = self.url.get().filter(|url| !url.is_empty() && !self.in_namespace) {
            found(url);
        }
        if matches!(self.state, State::BeforeUrl | State::Url) {
            self.code(b')');
        }
        self.url.clear();
        self.enter(State::Code);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_found_wherever_the_sheet_is_cut() {
        let css = "\u{feff}@import 'a.css'; @IMPORT/**/\"b.css\" print; @import url(c.css);\n\
            @namespace svg url(http://www.w3.org/2000/svg); /*/ url(no) \\*/\n\
            p { content: 'url(no) \\' url(no)'; background: URL( d\\).png ), myurl(no), url(#id) }\n\
            q { src: url( \"e\\20 \\\\é\" ) format('no'), url(); content: 'cut\n }\n\
            r { background: image-set('f' 1x type('no'), url(g) 2x, \"h\" 3x); content: 'no' }\n\
            s { background: url(i";
        for size in [1, 2, 7, css.len()] {
            let mut urls = Vec::new();
            let mut sink = |_, url: &str| urls.push(url.to_owned());
            let mut scanner = CssScanner::new();
            css.as_bytes().chunks(size).for_each(|chunk| scanner.push(chunk, &mut sink));
            scanner.finish(&mut sink);
            assert_eq!(urls, ["a.css", "b.css", "c.css", "d).png", "e \\é", "f", "g", "h", "i"]);
        }
    }
}

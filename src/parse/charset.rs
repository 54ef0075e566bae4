//! Decides a document's encoding as browsers do, and makes its markup readable as ASCII.

use encoding_rs::{CoderResult, Decoder, Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};

/// How much of a document is searched for its type and encoding before it is read.
pub const HEAD_BYTES: usize = 1024;

/// Holds back a document's head until its encoding is chosen, then passes the document on without
/// its byte order mark, transcoded only if its encoding is not ASCII-compatible.
#[derive(Default)]
pub struct Input {
    head: Vec<u8>,
    begun: bool,
    transcoder: Option<Decoder>,
}

/// What an [`Input`] feeds.
pub trait Reader {
    /// The encoding that a document without a byte order mark declares.
    fn declared(&mut self, head: &[u8]) -> Option<&'static Encoding>;
    /// Called once, before `read`, with the encoding that the document has by then shown.
    fn begin(&mut self, encoding: Option<&'static Encoding>);
    fn read(&mut self, bytes: &[u8]);
}

impl Input {
    pub fn push(&mut self, mut chunk: &[u8], last: bool, reader: &mut impl Reader) {
        if !self.begun {
            let (head, rest) = chunk.split_at(chunk.len().min(HEAD_BYTES - self.head.len()));
            if self.head.is_empty() && (last || head.len() == HEAD_BYTES) {
                chunk = &chunk[self.begin(head, reader)..];
            } else {
                self.head.extend_from_slice(head);
                if self.head.len() < HEAD_BYTES && !last {
                    return;
                }
                let head = std::mem::take(&mut self.head);
                let mark = self.begin(&head, reader);
                self.pass(&head[mark..], false, reader);
                chunk = rest;
            }
        }
        self.pass(chunk, last, reader);
    }

    /// Returns the length of the byte order mark.
    fn begin(&mut self, head: &[u8], reader: &mut impl Reader) -> usize {
        let (encoding, mark) = match Encoding::for_bom(head) {
            Some((encoding, mark)) => (Some(encoding), mark),
            None => (reader.declared(head), 0),
        };
        self.begun = true;
        self.transcoder = encoding
            .filter(|encoding| !encoding.is_ascii_compatible())
            .map(Encoding::new_decoder_without_bom_handling);
        reader.begin(encoding);
        mark
    }

    fn pass(&mut self, mut bytes: &[u8], last: bool, reader: &mut impl Reader) {
        let Some(transcoder) = &mut self.transcoder else { return reader.read(bytes) };
        let mut buffer = [0; 4096];
        loop {
            let (result, read, written, _) = transcoder.decode_to_utf8(bytes, &mut buffer, last);
            reader.read(&buffer[..written]);
            bytes = &bytes[read..];
            if result == CoderResult::InputEmpty {
                return;
            }
        }
    }
}

/// The encoding of the bytes that an [`Input`] passes on for a document in `encoding`.
pub fn as_passed_on(encoding: &'static Encoding) -> &'static Encoding {
    if encoding.is_ascii_compatible() { encoding } else { UTF_8 }
}

/// The encoding for a label that was read as ASCII from the document, which rules out UTF-16.
pub fn for_inner_label(label: &[u8]) -> Option<&'static Encoding> {
    let encoding = Encoding::for_label(label)?;
    Some(match encoding {
        _ if encoding == X_USER_DEFINED => WINDOWS_1252,
        _ if encoding == encoding_rs::REPLACEMENT => encoding,
        _ => encoding.output_encoding(),
    })
}

/// The encoding that `key=label` names, as in `text/html; charset=utf-8`.
pub fn named_by(key: &[u8], mut text: &[u8]) -> Option<&'static Encoding> {
    let value = loop {
        let at = text.windows(key.len()).position(|word| word.eq_ignore_ascii_case(key))?;
        text = text[at + key.len()..].trim_ascii_start();
        if let Some(value) = text.strip_prefix(b"=") {
            break value.trim_ascii_start();
        }
    };
    for_inner_label(match value {
        [quote @ (b'"' | b'\''), rest @ ..] => &rest[..memchr::memchr(*quote, rest)?],
        _ => value.split(|&byte| byte == b';' || byte.is_ascii_whitespace()).next()?,
    })
}

/// The encoding in a document's XML declaration.
pub fn in_xml_declaration(head: &[u8]) -> Option<&'static Encoding> {
    let declaration = head.trim_ascii_start().strip_prefix(b"<?xml")?;
    named_by(b"encoding", &declaration[..memchr::memchr(b'>', declaration)?])
}

/// The encoding that a style sheet's `@charset` rule names.
pub fn in_charset_rule(head: &[u8]) -> Option<&'static Encoding> {
    let label = head.strip_prefix(b"@charset \"")?;
    for_inner_label(&label[..memchr::memchr(b'"', label)?])
}

/// The encoding for the `charset` of a Content-Type header.
pub fn in_header(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label(label.trim_matches(['"', '\'', ' ']).as_bytes())
}

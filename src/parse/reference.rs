//! Turns the bytes of a link, as they stand in a document, into its text.

use encoding_rs::Encoding;

/// A link longer than this, as written, is dropped.
pub const MAX_LINK_BYTES: usize = 128 * 1024;

/// The bytes of one link, gathered across chunks.
#[derive(Default)]
pub struct LinkBytes {
    bytes: Vec<u8>,
    too_long: bool,
}

impl LinkBytes {
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.too_long = false;
    }

    #[inline]
    pub fn extend(&mut self, more: &[u8]) {
        if self.bytes.len() + more.len() > MAX_LINK_BYTES {
            self.too_long = true;
        } else {
            self.bytes.extend_from_slice(more);
        }
    }

    #[inline]
    pub fn get(&self) -> Option<&[u8]> {
        (!self.too_long).then_some(&self.bytes)
    }
}

/// Decodes short texts into buffers that it reuses.
#[derive(Default)]
pub struct TextDecoder {
    decoded: String,
    unescaped: String,
}

impl TextDecoder {
    /// Decodes the charset alone.
    pub fn text<'a>(&'a mut self, raw: &'a [u8], encoding: &'static Encoding) -> &'a str {
        decode(raw, encoding, &mut self.decoded)
    }

    /// Decodes the charset, then entities by HTML's rules for an attribute value.
    pub fn attribute<'a>(&'a mut self, raw: &'a [u8], encoding: &'static Encoding) -> &'a str {
        let text = decode(raw, encoding, &mut self.decoded);
        if memchr::memchr2(b'&', 0, text.as_bytes()).is_none() {
            return text;
        }
        // htmlize allocates when it replaces something, and that is nearly always `&amp;`.
        self.unescaped.clear();
        for piece in text.split("&amp;") {
            self.unescaped.push_str(&htmlize::unescape_attribute(piece));
            self.unescaped.push('&');
        }
        self.unescaped.pop();
        if self.unescaped.contains('\0') {
            self.unescaped = self.unescaped.replace('\0', "\u{fffd}");
        }
        &self.unescaped
    }
}

fn decode<'a>(raw: &'a [u8], encoding: &'static Encoding, buffer: &'a mut String) -> &'a str {
    if (encoding == encoding_rs::UTF_8 || encoding.is_ascii_compatible() && raw.is_ascii())
        && let Ok(text) = str::from_utf8(raw)
    {
        return text;
    }
    buffer.clear();
    // No encoding turns one byte into more than three of UTF-8.
    buffer.reserve(3 * raw.len() + 4);
    let _ = encoding.new_decoder_without_bom_handling().decode_to_string(raw, buffer, true);
    buffer
}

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
    #[inline]
    pub fn attribute<'a>(&'a mut self, raw: &'a [u8], encoding: &'static Encoding) -> &'a str {
        match as_plain_ascii(raw) {
            Some(text) if encoding.is_ascii_compatible() => text,
            _ => self.unescape(raw, encoding),
        }
    }

    fn unescape<'a>(&'a mut self, raw: &'a [u8], encoding: &'static Encoding) -> &'a str {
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

/// The text, if it is ASCII with no `&` or NUL. Links are too short for a search to pay for its
/// set-up, so this takes eight bytes at a time.
#[inline]
fn as_plain_ascii(raw: &[u8]) -> Option<&str> {
    const ONES: u64 = u64::MAX / 255;
    // A byte's top bit is set if it was set before, or if taking one away passed zero.
    let faults = |eight: &[u8; 8]| {
        let word = u64::from_le_bytes(*eight);
        word | word.wrapping_sub(ONES) | (word ^ (ONES * u64::from(b'&'))).wrapping_sub(ONES)
    };
    let last = match raw.last_chunk() {
        Some(last) => faults(last),
        None => raw.iter().fold(0, |found, &byte| found | faults(&[byte; 8])),
    };
    let found = raw.as_chunks().0.iter().fold(last, |found, eight| found | faults(eight));
    // SAFETY: the chunks and the last eight bytes cover `raw`, and `found` has every top bit that
    // any of them has. So `raw` is ASCII. Validating it again took 3% of a crawl's instructions.
    (found & (ONES << 7) == 0).then(|| unsafe { str::from_utf8_unchecked(raw) })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_byte_anywhere_makes_a_text_not_plain() {
        for len in 1..=25 {
            for (at, byte) in (0..len).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut raw = vec![b'a'; len];
                raw[at] = byte;
                assert_eq!(
                    as_plain_ascii(&raw).is_some(),
                    !matches!(byte, 0 | b'&' | 128..),
                    "{raw:?}"
                );
            }
        }
    }
}

//! Brings patterns and paths to one spelling, and matches wildcards.
//!
//! In that spelling unreserved characters are plain, reserved ones stay as they were written,
//! and all others are percent-encoded in upper case. `*` and `$` are special only in a pattern,
//! so as characters they are always encoded.

use std::borrow::Cow;

use memchr::memmem;
use percent_encoding::percent_encode_byte;

const fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~')
}

/// `'` is reserved, but URL parsers encode it in a query.
const fn stays_plain(byte: u8) -> bool {
    is_unreserved(byte)
        || matches!(byte, b'/' | b'?' | b'=' | b'&' | b':' | b'@' | b'+' | b',' | b';')
        || matches!(byte, b'!' | b'(' | b')' | b'[' | b']')
}

fn push_normal(mut text: &[u8], normal: &mut String) {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    while let Some((&first, rest)) = text.split_first() {
        let (byte, plain);
        if let [b'%', high, low, after @ ..] = text
            && let (Some(high), Some(low)) = (hex(high), hex(low))
        {
            byte = (high << 4 | low) as u8;
            (plain, text) = (is_unreserved(byte), after);
        } else {
            (byte, plain, text) = (first, stays_plain(first), rest);
        }
        if plain {
            normal.push(char::from(byte));
        } else {
            normal.push_str(percent_encode_byte(byte));
        }
    }
}

pub fn normal_path(path: &str) -> Cow<'_, str> {
    const PLAIN: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = stays_plain(byte as u8);
            byte += 1;
        }
        table
    };
    if path.bytes().all(|byte| PLAIN[usize::from(byte)]) {
        return path.into();
    }
    let mut normal = String::with_capacity(path.len() + 8);
    push_normal(path.as_bytes(), &mut normal);
    normal.into()
}

pub fn normal_pattern(pattern: &[u8]) -> String {
    let body = pattern.strip_suffix(b"$").unwrap_or(pattern);
    let mut normal = String::with_capacity(pattern.len() + 1);
    for literal in body.split(|&byte| byte == b'*') {
        push_normal(literal, &mut normal);
        normal.push('*');
    }
    normal.pop();
    if body.len() < pattern.len() {
        normal.push('$');
    }
    normal
}

/// The RFC has `?u=https://a` match `?u=https%3A%2F%2Fa`, so such a pattern has a second spelling.
pub fn with_encoded_query(pattern: &str) -> Option<String> {
    let (path, query) = pattern.split_once('?').filter(|(_, query)| query.contains([':', '/']))?;
    Some(format!("{path}?{}", query.replace(':', "%3A").replace('/', "%2F")))
}

/// Matches what follows a pattern's literal start against what follows it in the path. Taking
/// each literal at its first place never loses a match, so nothing is tried twice.
pub fn tail_matches(tail: &[u8], mut path: &[u8]) -> bool {
    let mut floating = tail;
    if let Some(anchored) = tail.strip_suffix(b"$") {
        let Some(star) = memchr::memrchr(b'*', anchored) else { return path.is_empty() };
        let Some(before) = path.strip_suffix(&anchored[star + 1..]) else { return false };
        (floating, path) = (&anchored[..star], before);
    }
    floating.split(|&byte| byte == b'*').filter(|literal| !literal.is_empty()).all(|literal| {
        memmem::find(path, literal).map(|at| path = &path[at + literal.len()..]).is_some()
    })
}

/// The pairs of adjacent bytes in a path, hashed. They rule out most patterns without a search.
pub struct Pairs([u64; 64]);

impl Pairs {
    pub fn of(path: &[u8]) -> Self {
        let mut bits = [0; 64];
        for pair in path.windows(2) {
            bits[usize::from(pair[0] & 63)] |= 1 << (pair[1] & 63);
        }
        Self(bits)
    }

    pub fn may_match(&self, tail: &[u8]) -> bool {
        tail.windows(2).all(|pair| {
            self.0[usize::from(pair[0] & 63)] >> (pair[1] & 63) & 1 == 1
                || pair.iter().any(|byte| matches!(byte, b'*' | b'$'))
        })
    }
}

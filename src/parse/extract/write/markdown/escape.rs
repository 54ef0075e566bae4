//! Keeps text from being read as Markdown or HTML.

use crate::parse::extract::bytes;
use crate::parse::extract::write::push_collapsed;

#[inline(always)]
fn is_special(byte: u8) -> bool {
    // Without branches, so that a whole text is checked as vectors.
    (byte.wrapping_sub(b'[') < 3)
        | (byte.wrapping_sub(b'_') < 2)
        | (byte == b'*')
        | (byte == b'<')
        | (byte == b'&')
        | (byte == b'~')
}

/// Appends words, collapsed. Anything may be written before and after them.
#[inline]
pub fn push_words(out: &mut String, words: &str) {
    let bytes = words.as_bytes();
    let mut start = 0;
    if bytes::any(bytes, is_special) {
        for at in (0..bytes.len()).filter(|&at| is_special(bytes[at]) && is_active(bytes, at)) {
            let before = words[start..at].trim_ascii_end();
            push_collapsed(out, before);
            out.push_str(if start + before.len() < at { " \\" } else { "\\" });
            start = at;
        }
    }
    push_collapsed(out, &words[start..]);
}

/// Whether a special character could mean something where it stands.
fn is_active(bytes: &[u8], at: usize) -> bool {
    let after = &bytes[at + 1..];
    let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    match bytes[at] {
        b'_' => !(is_word(bytes[..at].last()) && is_word(after.first())),
        b'<' => !after.first().is_some_and(u8::is_ascii_whitespace),
        b'&' => {
            let end = after.iter().find(|byte| !byte.is_ascii_alphanumeric() && **byte != b'#');
            end.is_none_or(|&end| end == b';')
        }
        _ => true,
    }
}

/// Appends a line of escaped text so that it begins no other block.
pub fn push_line(out: &mut String, line: &str) {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let ends_word = |rest: &[u8]| rest.first().is_none_or(|&byte| byte == b' ');
    let is_marker = match &line.as_bytes()[digits..] {
        [b'.' | b')', rest @ ..] => digits > 0 && ends_word(rest),
        _ if digits > 0 => false,
        [b'>' | b'=' | b'|' | b':', ..] => true,
        [b'+', rest @ ..] => ends_word(rest),
        [b'-' | b'#', rest @ ..] => !rest.first().is_some_and(u8::is_ascii_alphanumeric),
        _ => false,
    };
    out.extend([&line[..digits], if is_marker { "\\" } else { "" }, &line[digits..]]);
}

/// Appends `(url)`.
pub fn push_destination(out: &mut String, url: &str) {
    out.push('(');
    let is_odd = |byte: u8| {
        (byte == b'&')
            | (byte | 1 == b')')
            | (byte | 2 == b'>')
            | (byte == b' ')
            | (byte == b'\\')
            | (byte == b'`')
    };
    if bytes::any(url.as_bytes(), is_odd)
        && (url.contains(';') || bytes::any(url.as_bytes(), |byte| is_odd(byte) & (byte != b'&')))
    {
        for (at, c) in url.char_indices() {
            match c {
                ' ' => out.push_str("%20"),
                '`' => out.push_str("%60"),
                '(' | ')' | '<' | '>' | '\\' => out.extend(['\\', c]),
                '&' if is_active(url.as_bytes(), at) => out.push_str("&amp;"),
                _ => out.push(c),
            }
        }
    } else {
        out.push_str(url);
    }
    out.push(')');
}

/// A run of at least `least` backticks that `code` does not hold.
pub fn fence(code: &str, least: usize) -> impl Iterator<Item = char> + Clone + use<> {
    let longest = match code.contains('`') {
        true => code.split(|c| c != '`').map(str::len).max().unwrap_or(0),
        false => 0,
    };
    std::iter::repeat_n('`', least.max(longest + 1))
}

pub fn push_code(out: &mut String, code: &str) {
    let fence = fence(code, 1);
    let is_padded = code.starts_with(' ') && code.ends_with(' ');
    let pad = if is_padded || code.starts_with('`') || code.ends_with('`') { " " } else { "" };
    out.extend(fence.clone());
    out.extend([pad, code, pad]);
    out.extend(fence);
}

/// TeX cannot be escaped, so this adds the spaces, which it ignores, that keep it from opening a
/// tag, a link or code where formulas are not known.
pub fn tex(written: &str) -> String {
    written.replace('<', "< ").replace("<  ", "< ").replace("](", "] (").replace('`', "‘")
}

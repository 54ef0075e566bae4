//! JSON-LD scripts, with the faults that browsers never show to their authors.

use serde_json::Value;

use crate::parse::extract::fields::{MAP_BYTES, VALUE_BYTES};
use crate::parse::extract::tree::{Attr, Node};
use crate::parse::extract::{Budget, Limit};

/// With this, a whole record stays within what JSON readers take.
const MAX_DEPTH: usize = 64;

/// The objects in a script. One of another type, or that cannot be read, has none.
pub fn objects(script: Node<'_>, budget: &Budget) -> Result<Vec<Value>, Limit> {
    let kind = script.attr(Attr::Type).unwrap_or_default().split(';').next().unwrap_or_default();
    let source = script.children().next().map_or("", Node::text);
    if !kind.trim_ascii().eq_ignore_ascii_case("application/ld+json") {
        return Ok(Vec::new());
    }
    budget.check(4 * source.len())?;
    let Some((json, bytes)) = repair(source) else { return Ok(Vec::new()) };
    budget.check(json.len() + bytes)?;
    budget.spend(bytes)?;
    let values = serde_json::Deserializer::from_slice(&json).into_iter().map_while(Result::ok);
    let values = values.flat_map(|value| match value {
        Value::Array(values) => values,
        value => vec![value],
    });
    Ok(values.filter(|value| value.as_object().is_some_and(|it| !it.is_empty())).collect())
}

/// Removes comments, CDATA marks and stray commas, and escapes what a string may not hold.
/// Returns the JSON and the most that its values take, unless it nests too deeply.
fn repair(source: &str) -> Option<(Vec<u8>, usize)> {
    let mut json = Vec::with_capacity(source.len());
    let (mut rest, mut depth, mut bytes) = (source.as_bytes(), 0usize, source.len());
    let past = |rest: &[u8], end: &[u8]| {
        memchr::memmem::find(rest, end).map_or(rest.len(), |at| at + end.len())
    };
    while let Some(&byte) = rest.first() {
        let used = match rest {
            [b'"', ..] => copy_string(rest, &mut json),
            [b'/', b'/', ..] => past(rest, b"\n"),
            [b'/', b'*', ..] => past(rest, b"*/"),
            // A comment around the JSON is only a wrapper.
            [b'<', b'!', b'-', b'-', after @ ..] => match after.trim_ascii_start() {
                [b'{' | b'[', ..] => 4,
                _ => past(rest, b"-->"),
            },
            _ if rest.starts_with(b"<![CDATA[") => 9,
            [b']', b']', b'>', ..] | [b'-', b'-', b'>', ..] => 3,
            [b';' | b',', ..] if depth == 0 => 1,
            _ if byte.is_ascii_whitespace() => 1,
            _ => {
                match byte {
                    b'{' => (depth, bytes) = (depth + 1, bytes + MAP_BYTES),
                    b'[' => (depth, bytes) = (depth + 1, bytes + 2 * VALUE_BYTES),
                    b',' => bytes += VALUE_BYTES,
                    b':' => bytes += VALUE_BYTES,
                    b'}' | b']' => {
                        depth = depth.saturating_sub(1);
                        json.pop_if(|last| *last == b',');
                    }
                    _ => {}
                }
                json.push(byte);
                1
            }
        };
        rest = &rest[used..];
        if depth > MAX_DEPTH {
            return None;
        }
    }
    Some((json, bytes))
}

/// Returns the length of the string that `source` begins with.
fn copy_string(source: &[u8], json: &mut Vec<u8>) -> usize {
    json.push(b'"');
    let mut at = 1;
    while let Some(&byte) = source.get(at) {
        at += 1;
        match (byte, source.get(at)) {
            (b'"', _) => {
                json.push(byte);
                break;
            }
            (b'\\', Some(&next)) if b"\"\\/bfnrtu".contains(&next) => {
                json.extend([byte, next]);
                at += 1;
            }
            (b'\\', Some(b'\'')) => {}
            (b'\\', _) => json.extend(b"\\\\"),
            (b'\n', _) => json.extend(b"\\n"),
            (b'\t', _) => json.extend(b"\\t"),
            (..b' ', _) => json.push(b' '),
            _ => json.push(byte),
        }
    }
    at
}

//! The words that describe a part, as hashes: of its tags, classes and ids, and of its first text.

use super::outline::Role;
use crate::parse::extract::tree::{Attr, Node, Tag};

/// The most that is read of one value or text.
const MAX_BYTES: usize = 96;
const MAX_MARKUP_WORDS: usize = 8;
const MIN_COMPOUND: usize = 6;
const MAX_TEXT_WORDS: usize = 4;

/// The same word means something else in each of these places.
#[derive(Clone, Copy)]
enum Place {
    Tag = 1,
    InnerTag,
    Markup,
    InnerMarkup,
    Page,
    Text,
    State,
    Kind,
}

/// FNV-1a, which is fixed: a model holds these hashes.
#[inline]
fn mix(hash: u32, byte: u8) -> u32 {
    (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
}

fn seed(place: Place) -> u32 {
    mix(0x811c_9dc5, place as u8)
}

fn whole(place: Place, word: &str) -> u32 {
    word.bytes().fold(seed(place), mix)
}

/// The common words that a compound such as `navfooter` begins or ends with.
fn stems(word: &[u8]) -> impl Iterator<Item = &'static str> {
    const STEMS: [&str; 14] = [
        "nav", "menu", "header", "footer", "sidebar", "comment", "share", "social", "related",
        "content", "article", "post", "main", "search",
    ];
    let ends = (word[0], word[word.len() - 1]);
    STEMS.into_iter().filter(move |stem| {
        let stem = stem.as_bytes();
        stem.len() < word.len()
            && (stem[0] == ends.0 && word.starts_with(stem)
                || stem[stem.len() - 1] == ends.1 && word.ends_with(stem))
    })
}

/// Splits at all that is no letter and, as in `mainContent`, before a capital.
#[inline]
fn split(place: Place, text: &str, most: usize, take: &mut impl FnMut(u32)) {
    let bytes = &text.as_bytes()[..text.len().min(MAX_BYTES)];
    let (mut at, mut left) = (0, most);
    while at < bytes.len() && left > 0 {
        let (start, mut hash) = (at, seed(place));
        while let Some(&byte) = bytes.get(at).filter(|byte| byte.is_ascii_uppercase()) {
            (hash, at) = (mix(hash, byte | 0x20), at + 1);
        }
        while let Some(&byte) =
            bytes.get(at).filter(|byte| byte.is_ascii_lowercase() || !byte.is_ascii())
        {
            (hash, at) = (mix(hash, byte), at + 1);
        }
        if at - start > 1 {
            take(hash);
            left -= 1;
            if at - start >= MIN_COMPOUND && !matches!(place, Place::Text) {
                stems(&bytes[start..at]).for_each(|stem| take(whole(place, stem)));
            }
        }
        at += usize::from(at == start);
    }
}

#[inline]
pub fn of(node: Node<'_>, role: Role, take: &mut impl FnMut(u32)) {
    let (tag, markup) = match role {
        Role::Text => {
            return split(Place::Text, node.text().trim_ascii_start(), MAX_TEXT_WORDS, take);
        }
        _ if matches!(node.tag(), Tag::Html | Tag::Body) => (Place::Tag, Place::Page),
        Role::Wrapper => (Place::Tag, Place::Markup),
        Role::Inside => (Place::InnerTag, Place::InnerMarkup),
    };
    match node.tag() {
        Tag::Other => split(markup, node.name(), MAX_MARKUP_WORDS, take),
        Tag::Div => {}
        known => take(whole(tag, known.name())),
    }
    for kind in [Attr::Class, Attr::Id, Attr::Role, Attr::Itemprop, Attr::Rel] {
        node.attr(kind).inspect(|value| split(markup, value, MAX_MARKUP_WORDS, take));
    }
    node.attr(Attr::AriaLabel).inspect(|label| split(markup, label, 2, take));
    node.attr(Attr::Role).inspect(|role| take(whole(Place::State, role)));
    // Links to the next and the previous page have keys.
    if node.attr(Attr::Accesskey).is_some() {
        take(whole(markup, "nav"));
    }
    if node.attr(Attr::Hidden).is_some() {
        take(whole(Place::State, "hidden"));
    }
    if node.attr(Attr::AriaHidden) == Some("true") {
        take(whole(Place::State, "aria-hidden"));
    }
    if node
        .attr(Attr::Style)
        .is_some_and(|it| it.contains("display:none") || it.contains("display: none"))
    {
        take(whole(Place::State, "display:none"));
    }
}

/// For what a page says that it is, such as `article` or `product`.
pub fn of_kind(kind: &str) -> u32 {
    whole(Place::Kind, kind)
}

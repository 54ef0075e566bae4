//! What the model is told about each part of a page.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::counts::Count;
use super::outline::{Outline, Part};
use super::words;
use crate::parse::extract::tree::{Attr, Node, Tag, Tree};

pub const FEATURES: usize = 48;
/// Sizes and counts stop growing, so that a very long page looks like the long ones in training.
const LONG: f32 = 20_000.0;

/// The model's input for one page. Each list but `words` has an entry for each part.
#[derive(Clone, Default)]
pub struct Input {
    pub features: Vec<[f32; FEATURES]>,
    /// A part's index, and one of its words.
    pub words: Vec<(u32, u32)>,
    pub parents: Vec<usize>,
    /// A block's characters. A group has zero.
    pub chars: Vec<f32>,
}

/// About log2(1 + x) / 8. It is exact arithmetic, so every machine gets the same.
#[inline]
pub fn log(x: f32) -> f32 {
    ((1.0 + x).to_bits() - 1f32.to_bits()) as f32 / (8 << 23) as f32
}

fn flag(is_set: bool) -> f32 {
    u8::from(is_set).into()
}

/// How much text, and how much prose, comes before a part.
#[derive(Clone, Copy, Default)]
struct Position {
    chars: f32,
    prose: f32,
}

/// How often something comes in the page, and how often before.
#[derive(Default)]
struct Tally(HashMap<u64, (u32, u32)>);

impl Tally {
    fn of(keys: &[u64]) -> Self {
        let mut tally = Self(HashMap::with_capacity_and_hasher(keys.len(), Default::default()));
        keys.iter().for_each(|&key| tally.0.entry(key).or_default().0 += 1);
        tally
    }

    /// The numbers of others before and after. Keys are asked for in their order.
    fn others(&mut self, key: u64) -> (f32, f32) {
        let (all, before) = self.0.entry(key).or_default();
        *before += 1;
        ((*before - 1) as f32, (*all - *before) as f32)
    }
}

impl Input {
    pub fn of(tree: &Tree, outline: &Outline) -> Self {
        let parts = &outline.parts;
        let mut words = Vec::with_capacity(4 * outline.clues.len());
        for clue in &outline.clues {
            words::of(tree.node(clue.node), clue.role, &mut |word| {
                words.push((clue.part as u32, word))
            });
        }
        let kind = words::of_kind(meta(tree.root(), &["og:type"]));
        words.extend(parts.len().checked_sub(1).map(|page| (page as u32, kind)));
        let chars = parts.iter().map(|it| if it.is_block() { it.chars() as f32 } else { 0.0 });
        let parents = parts.iter().map(|part| part.parent).collect();
        Self { features: features(tree, parts), words, parents, chars: chars.collect() }
    }
}

fn features(tree: &Tree, parts: &[Part]) -> Vec<[f32; FEATURES]> {
    let Some(page) = parts.last() else { return Vec::new() };
    let (all_chars, all_prose) = (page.chars() as f32, page.counts[Count::Prose] as f32 + 1.0);
    let text = |part: &Part, end: usize| tree.node(part.texts[end]).text().trim_ascii();
    let hasher = FixedState::default();
    let texts: Vec<u64> =
        parts.iter().map(|it| hasher.hash_one((text(it, 0), it.chars()))).collect();
    let shape = |part: &Part| {
        let element = tree.node(part.nodes.start);
        (element.tag() as u8, element.classes().next())
    };
    let shapes: Vec<u64> = parts.iter().map(|it| hasher.hash_one(shape(it))).collect();
    let siblings: Vec<u64> =
        parts.iter().zip(&shapes).map(|(it, shape)| shape ^ it.parent as u64).collect();
    let [mut text_tally, mut shape_tally, mut sibling_tally] =
        [&texts, &shapes, &siblings].map(|it| Tally::of(it));

    let mut depths = vec![0.0; parts.len()];
    for (index, part) in parts.iter().enumerate().rev().skip(1) {
        depths[index] = depths[part.parent] + 1.0;
    }
    let title = title(tree.root());
    let headline = headline(tree, parts, title);
    let description = meta(tree.root(), &["description", "og:description"]).trim_ascii();
    let description = &description[..description.floor_char_boundary(24)];
    let is_described = |part: &Part| {
        part.is_block() && description.len() > 20 && text(part, 0).starts_with(description)
    };
    let described = parts.iter().position(is_described);
    let mut blocks = 0.0;
    let mut blocks_before = vec![0.0; parts.len()];
    for (index, part) in parts.iter().enumerate().skip(headline.unwrap_or(0)) {
        blocks_before[index] = blocks;
        blocks += flag(part.is_block());
    }
    let mut end = Position::default();
    let ends: Vec<Position> = (parts.iter())
        .map(|part| {
            if part.is_block() {
                end.chars += part.chars() as f32;
                end.prose += part.counts[Count::Prose] as f32;
            }
            end
        })
        .collect();

    let describe = |(index, part): (usize, &Part)| {
        let count = |count| part.counts[count] as f32;
        let (chars, prose, lines) = (count(Count::Chars), count(Count::Prose), count(Count::Lines));
        let share = |of| count(of) / chars;
        let (end, parent) = (ends[index], &parts[part.parent]);
        let (last, is_block) = (text(part, 1), part.is_block());
        let holds_headline = headline.is_some_and(|it| part.nodes.contains(&parts[it].texts[0]));
        let from_headline = headline.map_or(0.0, |it| end.chars - chars - ends[it].chars);
        let (same_text, same_shape) =
            (text_tally.others(texts[index]), shape_tally.others(shapes[index]));
        let same_siblings = sibling_tally.others(siblings[index]);
        let before_in_parent =
            end.chars - chars - (ends[part.parent].chars - parent.chars() as f32);
        [
            1.0,
            flag(is_block),
            2.0 * log(chars.min(LONG)) - 1.5,
            2.0 * log((chars / lines).min(1000.0)) - 1.2,
            2.0 * log(lines.min(100.0) - 1.0),
            2.0 * log(part.children.min(40) as f32),
            share(Count::Linked),
            share(Count::LinkedWithin),
            share(Count::Heading),
            share(Count::Bold),
            share(Count::Code),
            share(Count::Prose),
            (20.0 * share(Count::Commas)).min(1.5),
            (20.0 * share(Count::Stops)).min(1.5),
            (3.0 * share(Count::Digits)).min(1.5),
            (3.0 * share(Count::Capitals)).min(1.5),
            3.0 * log((count(Count::Links) / lines).min(8.0)),
            4.0 * log((count(Count::Images) / lines).min(4.0)),
            4.0 * log((count(Count::Controls) / lines).min(4.0)),
            2.0 * log((count(Count::Elements) / lines).min(30.0)),
            (chars / all_chars).sqrt(),
            (prose / all_prose).sqrt(),
            chars / parent.chars() as f32,
            before_in_parent / parent.chars() as f32,
            (end.chars - chars) / all_chars,
            (end.prose - prose) / all_prose,
            1.0 - end.prose / all_prose,
            2.0 * log(depths[index]),
            log(all_chars.min(LONG)) - 1.6,
            all_prose / (all_chars + 1.0),
            flag(holds_headline),
            flag(from_headline < 0.0 && !holds_headline),
            log(from_headline.abs().min(LONG) / 16.0),
            flag(headline.is_none()),
            flag(same_text.0 > 0.0),
            flag(same_text.1 > 0.0),
            2.0 * log((same_shape.0 + same_shape.1).min(40.0)),
            3.0 * log((same_siblings.0 + same_siblings.1).min(16.0)),
            flag(same_siblings.0 == 0.0),
            flag(last.ends_with(['.', '!', '。', '！', '”', '"', '।'])),
            flag(last.ends_with([':', '：'])),
            flag(last.ends_with(['…', '»', '›', '→', '>', ']']) || last.ends_with("...")),
            flag(is_block && chars < 200.0 && text(part, 0).contains(['©', '|', '@'])),
            flag(is_block && is_in_title(text(part, 0), title)),
            flag(described.is_some_and(|it| part.nodes.contains(&parts[it].texts[0]))),
            described.map_or(0.0, |it| if index > it { 0.5 } else { -0.5 }),
            flag(
                is_block
                    && chars < 40.0
                    && count(Count::Digits) > 0.0
                    && (has_currency(text(part, 0)) || has_currency(last)),
            ),
            2.0 * log(blocks_before[index].min(200.0)) - 1.0,
        ]
    };
    parts.iter().enumerate().map(describe).collect()
}

fn title(root: Node<'_>) -> &str {
    let title = root.descendants().take(1024).find(|node| node.tag() == Tag::Title);
    let text = title.and_then(|it| it.children().next()).map_or("", Node::text).trim_ascii();
    &text[..text.floor_char_boundary(256)]
}

/// The content of the first `meta` in the head that has one of these names.
fn meta<'a>(root: Node<'a>, names: &[&str]) -> &'a str {
    let is_named = |node: &Node| {
        node.tag() == Tag::Meta
            && node
                .attr(Attr::Name)
                .or(node.attr(Attr::Property))
                .is_some_and(|it| names.contains(&it))
    };
    let mut head = root.children().take(1).flat_map(Node::children);
    head.find(is_named).and_then(|node| node.attr(Attr::Content)).unwrap_or_default()
}

fn has_currency(text: &str) -> bool {
    text.contains(['$', '€', '£', '¥', '₹', '₽', '₩'])
}

fn is_in_title(text: &str, title: &str) -> bool {
    text.len() >= 8
        && text.len() <= title.len()
        && title.contains(&text[..text.floor_char_boundary(32)])
}

fn headline(tree: &Tree, parts: &[Part], title: &str) -> Option<usize> {
    let rank = |(index, part): (usize, &Part)| {
        let is_heading = part.is_block() && part.counts[Count::Heading] > 0;
        let first = tree.node(part.texts[0]);
        let is_titled = is_heading && is_in_title(first.text().trim_ascii(), title);
        let is_logo = || {
            first
                .ancestors()
                .take(3)
                .any(|it| it.attr(Attr::Href).is_some_and(|to| !to.starts_with('#')))
        };
        (is_titled || part.tag == Tag::H1)
            .then(|| ((is_logo(), !is_titled, part.tag != Tag::H1), index))
    };
    parts.iter().enumerate().filter_map(rank).min().map(|(_, index)| index)
}

/// The block that is most likely the page's own heading.
pub fn page_headline(tree: &Tree, parts: &[Part]) -> Option<usize> {
    headline(tree, parts, title(tree.root()))
}

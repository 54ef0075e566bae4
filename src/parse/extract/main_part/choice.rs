//! From the blocks' scores to the nodes that are kept.

use std::ops::Range;

use super::counts::Count;
use super::features::page_headline;
use super::model::likelihood;
use super::outline::{Outline, Part, Role};
use crate::parse::extract::tree::{Attr, Node, Tag, Tree, category};

/// Scores are log-odds. A heading, a table or code, and a document's text are kept by the rules
/// below only above these.
const LEAST_FOR_HEADING: f32 = -4.0;
const LEAST_FOR_STRUCTURE: f32 = -5.0;
const LEAST_IN_DOCUMENT: f32 = -7.0;
/// Above this, a block is text even in what the markup calls navigation.
const SURE: f32 = 2.0;
/// A page with fewer characters around its text is a document.
const MAX_AROUND_DOCUMENT: u32 = 400;
/// A document's body holds this share of what is kept, and this share of it is kept.
const BODY_SHARE: f32 = 0.9;
const BODY_DENSITY: f32 = 0.6;

/// For each part, whether it is a block of the main part. `scores` are the model's.
pub fn blocks(tree: &Tree, outline: &Outline, scores: &[f32]) -> Vec<bool> {
    let parts = &outline.parts[..];
    let mut choice = Choice { parts, scores, kept: likely(parts, scores) };
    let sums = choice.sums();
    let headline = page_headline(tree, parts);
    if choice.is_document(&sums) {
        choice.complete_document(&sums, &furniture(tree, outline, &sums));
    }
    choice.keep_structure();
    let mut kept = choice.kept;
    headline.inspect(|&headline| kept[headline] = true);
    kept
}

struct Choice<'a> {
    parts: &'a [Part],
    scores: &'a [f32],
    kept: Vec<bool>,
}

/// What a part holds.
#[derive(Clone, Copy)]
struct Sum {
    first_part: usize,
    kept_chars: u32,
}

fn is_heading(part: &Part) -> bool {
    part.tag.is(category::HEADING) || part.tag == Tag::Dt
}

fn is_structure(part: &Part) -> bool {
    part.tag != Tag::Text && part.tag != Tag::Select && part.tag != Tag::Textarea
}

impl Choice<'_> {
    fn sums(&self) -> Vec<Sum> {
        let own = |(index, part): (usize, &Part)| Sum {
            first_part: index,
            kept_chars: part.chars() * u32::from(self.kept[index]),
        };
        let mut sums: Vec<Sum> = self.parts.iter().enumerate().map(own).collect();
        for (index, part) in
            self.parts.iter().enumerate().filter(|(index, part)| part.parent != *index)
        {
            let (sum, parent) = (sums[index], &mut sums[part.parent]);
            parent.first_part = parent.first_part.min(sum.first_part);
            parent.kept_chars += sum.kept_chars;
        }
        sums
    }

    /// Whether the page is a manual's, by its code, or has next to nothing around its text.
    fn is_document(&self, sums: &[Sum]) -> bool {
        let page = self.parts.len() - 1;
        let has_code = self
            .parts
            .iter()
            .zip(&self.kept)
            .any(|(part, &kept)| kept && part.counts[Count::Code] > 0);
        has_code || self.parts[page].chars() - sums[page].kept_chars < MAX_AROUND_DOCUMENT
    }

    /// The parts of the group that holds nearly all that is kept, with the groups around it that
    /// add little.
    fn body(&self, sums: &[Sum], is_furniture: &[bool]) -> Option<Range<usize>> {
        let (parts, page) = (self.parts, self.parts.len() - 1);
        let mut plain_chars: Vec<u32> = parts
            .iter()
            .zip(is_furniture)
            .map(|(it, &is)| it.chars() * u32::from(it.is_block() && !is))
            .collect();
        (0..page).for_each(|index| plain_chars[parts[index].parent] += plain_chars[index]);
        let holds_most = |&index: &usize| {
            !parts[index].is_block()
                && sums[index].kept_chars as f32 >= BODY_SHARE * sums[page].kept_chars as f32
        };
        let is_dense = |&index: &usize| {
            sums[index].kept_chars as f32 >= BODY_DENSITY * plain_chars[index] as f32
        };
        let outward = std::iter::successors((0..=page).find(holds_most), |&index| {
            (index < page).then(|| parts[index].parent)
        });
        outward.take_while(is_dense).last().map(|body| sums[body].first_part..body + 1)
    }

    /// A document has no adverts or teasers among its text. So all is kept from its first heading
    /// to its last section, less what the markup calls navigation.
    fn complete_document(&mut self, sums: &[Sum], is_furniture: &[bool]) {
        let Some(body) = self.body(sums, is_furniture) else { return };
        for index in (0..self.parts.len()).filter(|index| !body.contains(index)) {
            self.kept[index] &= !is_furniture[index] || self.scores[index] > SURE;
        }
        let blocks: Vec<usize> = body.filter(|&index| self.parts[index].is_block()).collect();
        let is_sure = |&index: &usize| {
            self.kept[index] && (!is_furniture[index] || self.scores[index] > SURE)
        };
        let (Some(first), Some(last)) =
            (blocks.iter().position(is_sure), blocks.iter().rposition(is_sure))
        else {
            return;
        };
        let is_plain = |index: &&usize| !is_furniture[**index];
        let (before, after) = (
            blocks[..first].iter().rev().take_while(is_plain),
            blocks[last + 1..].iter().take_while(is_plain),
        );
        let start = before
            .filter(|&&index| is_structure(&self.parts[index]))
            .last()
            .unwrap_or(&blocks[first]);
        let has_section = after.clone().any(|&index| is_structure(&self.parts[index]));
        let end = after.last().filter(|_| has_section).unwrap_or(&blocks[last]);
        let chars = |kept| {
            blocks
                .iter()
                .filter(|&&it| !is_furniture[it] && self.kept[it] == kept)
                .map(|&it| self.parts[it].chars())
                .sum::<u32>()
        };
        let is_nearly_whole = chars(false) < chars(true) / 5;
        for &index in &blocks {
            let is_within = (start..=end).contains(&&index);
            match is_furniture[index] {
                true => self.kept[index] &= is_within,
                false => {
                    self.kept[index] |=
                        is_within && (is_nearly_whole || self.scores[index] > LEAST_IN_DOCUMENT)
                }
            }
        }
        // A heading at the end that has only comments or the like below it belongs with them.
        let (heading, next) = (&self.parts[*end], self.parts.get(end + 1));
        let is_sibling = next.is_some_and(|it| it.is_block() && it.parent == heading.parent);
        if is_heading(heading) && is_sibling && is_furniture[end + 1] && !self.kept[end + 1] {
            self.kept[*end] = false;
        }
    }

    /// Keeps the code and tables between kept blocks, and the heading above one.
    fn keep_structure(&mut self) {
        let first = self.kept.iter().position(|&kept| kept).unwrap_or(0);
        let (mut is_followed, mut has_later) = (false, false);
        for (index, part) in self.parts.iter().enumerate().rev().filter(|(_, part)| part.is_block())
        {
            self.kept[index] |= match part.tag {
                Tag::Pre | Tag::Table => {
                    has_later && index > first && self.scores[index] > LEAST_FOR_STRUCTURE
                }
                _ => is_heading(part) && is_followed && self.scores[index] > LEAST_FOR_HEADING,
            };
            is_followed = self.kept[index];
            has_later |= is_followed;
        }
    }
}

/// For each part, whether markup says that it is, or is in, something around the page's text.
fn furniture(tree: &Tree, outline: &Outline, sums: &[Sum]) -> Vec<bool> {
    let most = sums[sums.len() - 1].kept_chars / 2;
    let mut is_furniture = vec![false; sums.len()];
    for clue in
        outline.clues.iter().filter(|it| it.role != Role::Text && sums[it.part].kept_chars <= most)
    {
        let node = tree.node(clue.node);
        is_furniture[clue.part] |=
            (clue.role == Role::Wrapper || node.tag() == Tag::Select) && is_named_furniture(node);
    }
    for (index, part) in outline.parts.iter().enumerate().rev() {
        is_furniture[index] |= is_furniture[part.parent];
    }
    is_furniture
}

fn is_named_furniture(node: Node<'_>) -> bool {
    const WORDS: [&str; 14] = [
        "nav",
        "menu",
        "footer",
        "sidebar",
        "breadcrumb",
        "related",
        "comment",
        "share",
        "social",
        "cookie",
        "newsletter",
        "advert",
        "pagination",
        "feedback",
    ];
    let has_word = |value: &str| {
        let value = value.to_ascii_lowercase();
        WORDS.iter().any(|word| value.contains(word))
    };
    // A section's id is made from its heading, which may be about anything.
    let id = node
        .attr(Attr::Id)
        .filter(|id| id.len() <= 16 && node.tag() == Tag::Div && node.attr(Attr::Class).is_none());
    matches!(node.tag(), Tag::Nav | Tag::Footer | Tag::Form | Tag::Select | Tag::Dialog)
        || matches!(node.attr(Attr::Role), Some("banner" | "contentinfo" | "search" | "dialog"))
        || [node.attr(Attr::Class), node.attr(Attr::Role), id].into_iter().flatten().any(has_word)
}

/// The blocks that give the best F1 to be expected, which are those more likely than half of it.
/// So a page of which the model is unsure still has a main part.
fn likely(parts: &[Part], scores: &[f32]) -> Vec<bool> {
    let chances: Vec<f32> = scores.iter().map(|&score| likelihood(score)).collect();
    let blocks = || parts.iter().zip(&chances).filter(|(part, _)| part.is_block());
    let expected: f32 = blocks().map(|(part, chance)| part.chars() as f32 * chance).sum();
    let mut least = 0.0;
    for _ in 0..4 {
        let (mut right, mut taken) = (0.0, 0.0);
        for (part, chance) in blocks().filter(|(_, chance)| **chance >= least) {
            right += part.chars() as f32 * chance;
            taken += part.chars() as f32;
        }
        least = right / (expected + taken);
    }
    parts.iter().zip(chances).map(|(part, chance)| part.is_block() && chance >= least).collect()
}

/// For each node, whether it is in a kept block, or is a picture or rule among them.
pub fn nodes(tree: &Tree, parts: &[Part], kept: &[bool]) -> Vec<bool> {
    let mut marked = vec![false; tree.len() as usize];
    let mut is_whole: Vec<bool> =
        parts.iter().zip(kept).map(|(it, &kept)| kept || !it.is_block()).collect();
    let mut previous_end: Option<usize> = None;
    for (index, part) in parts.iter().enumerate() {
        is_whole[part.parent] &= is_whole[index];
        if part.is_block() {
            if let Some(end) = previous_end.filter(|_| kept[index]) {
                marked[end..end.max(part.nodes.start as usize)].fill(true);
            }
            previous_end = kept[index].then_some(part.nodes.end as usize);
        }
    }
    for (index, part) in parts.iter().enumerate() {
        if is_whole[index] && (part.parent == index || !is_whole[part.parent]) {
            marked[part.nodes.start as usize..part.nodes.end as usize].fill(true);
        }
    }
    marked
}

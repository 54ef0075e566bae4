//! A page as blocks of text, which are kept or left out whole, and the groups that hold them.

use std::ops::Range;

use super::counts::{Count, Counts};
use crate::parse::extract::tree::{Attr, Node, NodeId, Tag, category};
use crate::parse::extract::write::Gap;
use crate::parse::extract::write::table::{self, Kind};

/// A line needs this many characters to count as prose.
const PROSE_CHARS: u32 = 70;
/// How many of a block's inline elements, and of its texts, describe it.
const MAX_INLINE: u8 = 4;
const MAX_TEXTS: u8 = 2;

/// A block, or a group of two or more parts. An element that only wraps a part is no part itself.
#[derive(Clone)]
pub struct Part {
    pub counts: Counts,
    pub nodes: Range<NodeId>,
    /// The index of its group. The last part, which is the page, has its own.
    pub parent: usize,
    /// Zero for a block.
    pub children: u32,
    /// The most telling of the elements that a block fills.
    pub tag: Tag,
    /// A block's first and last text.
    pub texts: [NodeId; 2],
}

impl Part {
    pub fn is_block(&self) -> bool {
        self.children == 0
    }

    pub fn chars(&self) -> u32 {
        self.counts[Count::Chars]
    }
}

/// How a node describes a part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Wrapper,
    Inside,
    Text,
}

#[derive(Clone, Copy)]
pub struct Clue {
    pub part: usize,
    pub node: NodeId,
    pub role: Role,
}

/// Blocks are in document order, and each group follows its last child.
#[derive(Default)]
pub struct Outline {
    pub parts: Vec<Part>,
    pub clues: Vec<Clue>,
}

impl Outline {
    /// Joins neighbours into larger blocks if there would be more than `max_parts`.
    pub fn of(root: Node<'_>, max_parts: usize) -> Self {
        let mut grain = 0;
        loop {
            let mut builder = Builder { grain, max_parts, ..Builder::default() };
            builder.group(root, Context::default());
            if builder.outline.parts.len() <= max_parts {
                return builder.outline;
            }
            let bytes: usize = root.shown().map(|node| node.text().len()).sum();
            grain = (4 * grain).max((2 * bytes / max_parts) as u32).max(16);
        }
    }
}

/// What the text at some place is in.
#[derive(Clone, Copy, Default)]
struct Context {
    link: bool,
    link_within: bool,
    heading: bool,
    bold: bool,
    code: bool,
    /// An element that is one block, whatever it holds.
    whole: bool,
}

#[derive(Default)]
struct Line {
    counts: Counts,
    nodes: Option<Range<NodeId>>,
    texts: [NodeId; 2],
    inline_clues: u8,
    text_clues: u8,
    /// Line breaks since its last text.
    breaks: u8,
}

#[derive(Default)]
struct Builder {
    outline: Outline,
    /// Parts with fewer characters are joined.
    grain: u32,
    max_parts: usize,
    /// The parts that have no group yet, and how many of them are outside the open element.
    loose: Vec<usize>,
    outer: usize,
    line: Line,
    /// No element from the one being read up to this one parts lines.
    next_block: NodeId,
}

fn parts_lines(tag: Tag) -> bool {
    Gap::around(tag) >= Gap::Cell
}

impl Builder {
    fn holds_block(&mut self, node: Node<'_>) -> bool {
        self.next_block = self.next_block.max(node.id());
        while self.next_block < node.end() && !parts_lines(node.tree().node(self.next_block).tag())
        {
            self.next_block += 1;
        }
        self.next_block < node.end()
    }

    fn children(&mut self, parent: Node<'_>, context: Context) {
        for node in parent.children().filter(|node| !node.is_hidden()) {
            if self.outline.parts.len() > self.max_parts {
                return;
            }
            match node.tag() {
                Tag::Text => self.text(node, context),
                Tag::Br if !context.whole => {
                    self.line.breaks += 1;
                    if self.line.breaks == 2 {
                        self.end_line();
                    }
                }
                _ if !context.whole && self.holds_block(node) => self.group(node, context),
                _ => self.inline(node, context),
            }
        }
    }

    fn text(&mut self, node: Node<'_>, context: Context) {
        let text = node.text().trim_ascii();
        if text.is_empty() || text == "\u{a0}" {
            return;
        }
        let line = &mut self.line;
        if line.counts[Count::Chars] == 0 {
            line.texts[0] = node.id();
        }
        let chars = line.counts.add_text(text);
        for (count, applies) in [
            (Count::Linked, context.link),
            (Count::LinkedWithin, context.link_within),
            (Count::Heading, context.heading),
            (Count::Bold, context.bold),
            (Count::Code, context.code),
        ] {
            line.counts[count] += chars * u32::from(applies);
        }
        (line.texts[1], line.breaks) = (node.id(), 0);
        line.nodes.get_or_insert(node.id()..0).end = node.end();
        if line.text_clues < MAX_TEXTS {
            line.text_clues += 1;
            self.note(self.outline.parts.len(), node, Role::Text);
        }
    }

    fn note(&mut self, part: usize, node: Node<'_>, role: Role) {
        self.outline.clues.push(Clue { part, node: node.id(), role });
    }

    /// Counts an element, and returns the context of its content.
    fn enter(&mut self, node: Node<'_>, mut context: Context) -> Context {
        let counts = &mut self.line.counts;
        counts[Count::Elements] += 1;
        match node.tag() {
            Tag::A => {
                if let Some(href) = node.attr(Attr::Href) {
                    counts[Count::Links] += 1;
                    (context.link, context.link_within) = (true, href.starts_with('#'));
                }
            }
            Tag::Img => counts[Count::Images] += 1,
            Tag::Button | Tag::Input | Tag::Select | Tag::Textarea => counts[Count::Controls] += 1,
            Tag::B | Tag::Strong => context.bold = true,
            Tag::Code | Tag::Pre | Tag::Tt => context.code = true,
            tag => context.heading |= tag.is(category::HEADING),
        }
        context
    }

    fn inline(&mut self, node: Node<'_>, context: Context) {
        let chars = self.line.counts[Count::Chars];
        let context = self.enter(node, context);
        self.line.counts[Count::Lines] += u32::from(matches!(node.tag(), Tag::Tr | Tag::Option));
        if node.tag() == Tag::Img {
            self.line.nodes.get_or_insert(node.id()..0).end = node.end();
        }
        self.children(node, context);
        if matches!(node.tag(), Tag::Math | Tag::Script) {
            self.line.nodes.get_or_insert(node.id()..0).end = node.end();
        }
        if self.line.counts[Count::Chars] > chars && self.line.inline_clues < MAX_INLINE {
            self.line.inline_clues += 1;
            self.note(self.outline.parts.len(), node, Role::Inside);
        }
    }

    /// What was counted in a line without text goes to the next that has some.
    fn end_line(&mut self) {
        if self.line.counts[Count::Chars] == 0 {
            (self.line.nodes, self.line.breaks) = (None, 0);
            return;
        }
        let Line { mut counts, nodes, texts, .. } = std::mem::take(&mut self.line);
        let (chars, linked) = (counts[Count::Chars], counts[Count::Linked]);
        counts[Count::Lines] = counts[Count::Lines].max(1);
        if chars / counts[Count::Lines] >= PROSE_CHARS && linked < chars / 2 {
            counts[Count::Prose] = chars - linked;
        }
        let nodes = nodes.unwrap_or_default();
        self.add(Part { counts, nodes, parent: 0, children: 0, tag: Tag::Text, texts });
        self.join_small();
    }

    fn add(&mut self, part: Part) {
        let index = self.outline.parts.len();
        self.loose.push(index);
        self.outline.parts.push(Part { parent: index, ..part });
    }

    fn group(&mut self, node: Node<'_>, context: Context) {
        self.end_line();
        let outer = std::mem::replace(&mut self.outer, self.loose.len());
        let first_part = self.outline.parts.len();
        let tag = node.tag();
        let whole = tag.is(category::PREFORMATTED)
            || tag == Tag::Select
            || tag == Tag::Table && table::kind(node) != Kind::Layout;
        let context = Context { whole, ..self.enter(node, context) };
        self.children(node, context);
        self.end_line();

        let members = &self.loose[self.outer..];
        if let [first, .., last] = *members {
            let parts = &mut self.outline.parts;
            let (index, mut counts) = (parts.len(), Counts::default());
            for &member in members {
                counts += parts[member].counts;
                parts[member].parent = index;
            }
            let (children, texts) =
                (members.len() as u32, [parts[first].texts[0], parts[last].texts[1]]);
            let group = Part { counts, nodes: 0..0, parent: 0, children, tag: Tag::Text, texts };
            self.loose.truncate(self.outer);
            match is_menu(&counts) || counts[Count::Chars] < self.grain {
                true => self.replace_from(first_part, group),
                false => self.add(group),
            }
        }
        if let Some(&index) = self.loose.get(self.outer) {
            let part = &mut self.outline.parts[index];
            part.nodes = node.id()..node.end();
            if part.tag == Tag::Text && (whole || tag.is(category::HEADING) || tag == Tag::Dt) {
                part.tag = tag;
            }
            self.note(index, node, Role::Wrapper);
        }
        self.outer = outer;
        self.join_small();
    }

    /// Puts one block in place of the parts from `first` on. It keeps the clues of the first.
    fn replace_from(&mut self, first: usize, block: Part) {
        let clues = &mut self.outline.clues;
        while clues.pop_if(|clue| clue.part > first).is_some() {}
        for clue in clues.iter_mut().rev().take_while(|clue| clue.part == first) {
            clue.role = if clue.role == Role::Wrapper { Role::Inside } else { clue.role };
        }
        self.outline.parts.truncate(first);
        self.add(Part { children: 0, ..block });
    }

    fn join_small(&mut self) {
        let parts = &self.outline.parts;
        if let [.., before, last] = self.loose[self.outer..]
            && parts[before].chars() < self.grain
            && parts[last].is_block()
        {
            let (mut joined, last) = (parts[before].clone(), &parts[last]);
            joined.counts += last.counts;
            (joined.nodes.end, joined.texts[1]) = (last.nodes.end, last.texts[1]);
            self.loose.truncate(self.loose.len() - 2);
            self.replace_from(before, joined);
        }
    }
}

/// Several short lines of nothing but links.
fn is_menu(counts: &Counts) -> bool {
    let (chars, lines) = (counts[Count::Chars], counts[Count::Lines]);
    lines >= 3
        && chars / lines < 30
        && counts[Count::Linked] >= chars - chars / 20
        && counts[Count::Heading] == 0
}

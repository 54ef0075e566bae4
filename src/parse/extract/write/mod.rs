//! Writes what is shown of a tree as text or Markdown. One walk serves both, so they have the
//! same words in the same order.

pub mod code;
pub mod formula;
pub mod html;
pub mod markdown;
pub mod table;
pub mod text;

use super::budget::GROWTH;
use super::tree::{Attr, Node, Tag, category};
use super::{Budget, Limit, bytes};
use formula::Formula;
use table::{Grid, Kind};

/// What parts one piece of text from the next, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    #[default]
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

impl Gap {
    /// The gap on either side of an element.
    #[inline]
    pub fn around(tag: Tag) -> Self {
        match tag {
            _ if tag.is(category::PARAGRAPH) => Self::Paragraph,
            _ if tag.is(category::LINE) => Self::Line,
            Tag::Td | Tag::Th => Self::Cell,
            Tag::Button | Tag::Svg => Self::Space,
            _ => Self::None,
        }
    }
}

/// An output format.
pub trait Writer: Sized {
    /// Text whose white space collapses.
    fn text(&mut self, text: &str);
    fn gap(&mut self, gap: Gap);
    fn line_break(&mut self);
    /// Writes an element, whose content is written by calling `walk.children`.
    fn element(&mut self, node: Node<'_>, walk: &Walk<'_>) -> Result<(), Limit>;
    fn struck(&mut self, content: impl FnOnce(&mut Self) -> Result<(), Limit>)
    -> Result<(), Limit>;
    fn code_block(&mut self, code: &str, node: Node<'_>, budget: &Budget) -> Result<(), Limit>;
    fn formula(&mut self, formula: &Formula);
    fn table(&mut self, grid: &Grid, budget: &Budget) -> Result<(), Limit>;
    /// A writer for one cell of a table, which has one line.
    fn for_cell(&self) -> Self;
    fn is_in_cell(&self) -> bool;
    /// The last character, unless a gap has followed it.
    fn last_char(&self) -> Option<char>;
    /// The bytes that it holds.
    fn size(&self) -> usize;
    fn finish(self) -> String;
}

pub struct Walk<'a> {
    pub budget: &'a Budget,
}

/// Writes `root`, even if it is hidden itself, and what is shown in it. How `root` is styled,
/// as struck out or raised, is left out.
pub fn write(root: Node<'_>, mut out: impl Writer, budget: &Budget) -> Result<String, Limit> {
    let walk = Walk { budget };
    match root.tag() {
        Tag::Sup | Tag::Sub | Tag::Rt | Tag::Q => walk.children(root, &mut out)?,
        _ => walk.unstyled(root, &mut out)?,
    }
    let mut written = out.finish();
    written.shrink_to_fit();
    budget.spend(written.len()).map(|()| written)
}

impl Walk<'_> {
    pub fn children(&self, parent: Node<'_>, out: &mut impl Writer) -> Result<(), Limit> {
        for node in parent.children() {
            let text = node.text();
            self.budget.take_steps(1 + text.len() / 4)?;
            match node.tag() {
                _ if node.is_hidden() => continue,
                Tag::Text => match formula::in_text(node) {
                    Some(formula) => out.formula(&formula),
                    None => out.text(text),
                },
                _ if is_struck(node) => out.struck(|out| self.unstyled(node, out))?,
                _ => self.unstyled(node, out)?,
            }
            self.budget.check(GROWTH * out.size())?;
        }
        Ok(())
    }

    fn unstyled(&self, node: Node<'_>, out: &mut impl Writer) -> Result<(), Limit> {
        let gap = Gap::around(node.tag());
        out.gap(gap);
        match node.tag() {
            Tag::Br => out.line_break(),
            Tag::Sup | Tag::Sub => self.script(node, out)?,
            Tag::Rt => self.enclosed("(", node, ")", out)?,
            Tag::Q => self.enclosed("“", node, "”", out)?,
            Tag::Table => self.table(node, out)?,
            Tag::Math => out.formula(&formula::of(node, self.budget)?),
            Tag::Script if formula::is_script(node) => {
                out.formula(&formula::of(node, self.budget)?)
            }
            tag if tag.is(category::PREFORMATTED) => self.code_block(node, out)?,
            _ => out.element(node, self)?,
        }
        out.gap(gap);
        Ok(())
    }

    pub fn code_block(&self, node: Node<'_>, out: &mut impl Writer) -> Result<(), Limit> {
        let code = code::lines(node, self.budget)?;
        if code.is_empty() { Ok(()) } else { out.code_block(&code, node, self.budget) }
    }

    fn enclosed(
        &self,
        open: &str,
        node: Node<'_>,
        close: &str,
        out: &mut impl Writer,
    ) -> Result<(), Limit> {
        if node.children().next().is_some() {
            out.text(open);
            self.children(node, out)?;
            out.text(close);
        }
        Ok(())
    }

    /// Marks raised or lowered text wherever it would otherwise read as part of a word or number.
    fn script(&self, node: Node<'_>, out: &mut impl Writer) -> Result<(), Limit> {
        self.budget.take_steps((node.end() - node.id()) as usize)?;
        let text: String = node.chars().take(64).collect();
        let (before, word) = (out.last_char(), text.trim());
        let after = if text.ends_with(char::is_whitespace) { None } else { next_char(node) };
        let is_raised = node.tag() == Tag::Sup;
        let is_digits = word.chars().all(|c| c.is_ascii_digit());
        let is_clear = match before {
            _ if !word.contains(|c: char| c.is_alphanumeric() || "+-−".contains(c)) => true,
            _ if word.starts_with('[') || text.starts_with(char::is_whitespace) => true,
            Some('0'..='9') if is_raised => {
                matches!(word, "st" | "nd" | "rd" | "th" | "er" | "re" | "ère" | "ème" | "º" | "ª")
                    || word.starts_with(['.', ','])
            }
            // As in H2O.
            Some(base) if !is_raised && is_digits => {
                base.is_uppercase() && !after.is_some_and(char::is_numeric)
            }
            _ => false,
        };
        let unsigned = word.strip_prefix(['-', '−', '+']).unwrap_or(word);
        let is_one_word = word.starts_with('(') && word.ends_with(')')
            || unsigned.chars().all(|c| c.is_alphanumeric() || c == '.')
                && !after.is_some_and(char::is_alphanumeric);
        match (is_clear, is_one_word, is_raised) {
            (true, ..) => self.children(node, out),
            (_, true, true) => self.enclosed("^", node, "", out),
            (_, true, false) => self.enclosed("_", node, "", out),
            (_, false, true) => self.enclosed("^(", node, ")", out),
            (_, false, false) => self.enclosed("_(", node, ")", out),
        }
    }

    fn table(&self, node: Node<'_>, out: &mut impl Writer) -> Result<(), Limit> {
        match table::kind(node) {
            Kind::Code => self.code_block(node, out),
            Kind::Data if !out.is_in_cell() => {
                for caption in node.shown_elements().filter(|it| it.tag() == Tag::Caption) {
                    self.unstyled(caption, out)?;
                }
                self.budget.lend(|| {
                    self.budget.spend(GROWTH * out.size())?;
                    let grid = Grid::new(node, self.budget, |cell| {
                        let mut inner = out.for_cell();
                        self.children(cell, &mut inner).map(|()| inner.finish())
                    })?;
                    out.table(&grid, self.budget)
                })
            }
            Kind::Data | Kind::Layout => self.children(node, out),
        }
    }
}

fn is_struck(node: Node<'_>) -> bool {
    matches!(node.tag(), Tag::Del | Tag::S | Tag::Strike)
        || node.attr(Attr::Style).is_some_and(|style| style.contains("line-through"))
}

/// The character that directly follows an inline element, if it is near.
fn next_char(node: Node<'_>) -> Option<char> {
    let block = node.ancestors().take(8).find(|it| Gap::around(it.tag()) != Gap::None);
    let end = block.map_or(node.tree().len(), Node::end).min(node.end() + 8);
    let is_inline = |it: &Node| {
        Gap::around(it.tag()) == Gap::None && !matches!(it.tag(), Tag::Br | Tag::Sup | Tag::Sub)
    };
    node.tree().nodes(node.end()..end).take_while(is_inline).find_map(|it| it.text().chars().next())
}

/// A text as whether white space leads it, its words, and whether white space ends it.
#[inline]
pub fn split_edges(text: &str) -> (bool, &str, bool) {
    let is_space = |c: char| c.is_ascii_whitespace() || c == '\u{a0}';
    let mut words = text.trim_ascii();
    if words.starts_with('\u{a0}') || words.ends_with('\u{a0}') {
        words = words.trim_matches(is_space);
    }
    (text.starts_with(is_space), words, text.ends_with(is_space))
}

/// Appends `words` with one space for each run of white space.
#[inline]
pub fn push_collapsed(out: &mut String, words: &str) {
    if !bytes::any_neighbours(words.as_bytes(), may_begin_run) {
        return out.push_str(words);
    }
    let mut rest = words;
    while let Some(at) = first_run(rest.as_bytes()) {
        out.extend([&rest[..at], " "]);
        rest = rest[at..].trim_ascii_start();
    }
    out.push_str(rest);
}

#[inline(always)]
fn may_begin_run(first: u8, second: u8) -> bool {
    (first < b' ') | (first == b' ') & (second <= b' ')
}

/// Where the first white space begins that is not a single space.
fn first_run(bytes: &[u8]) -> Option<usize> {
    let is_run = |at: usize| {
        bytes[at].is_ascii_whitespace()
            && (bytes[at] != b' ' || bytes.get(at + 1).is_some_and(u8::is_ascii_whitespace))
    };
    let mut at = 0;
    while let Some(block) = bytes[at..].first_chunk::<17>()
        && !bytes::any_neighbours(block, may_begin_run)
    {
        at += 16;
    }
    (at..bytes.len()).find(|&at| is_run(at))
}

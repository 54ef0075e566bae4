//! The text of an element as a reader sees it.

use super::formula::Formula;
use super::table::Grid;
use super::{Gap, Walk, Writer, push_collapsed, split_edges};
use crate::parse::extract::budget::GROWTH;
use crate::parse::extract::tree::Node;
use crate::parse::extract::{Budget, Limit};

pub fn of(root: Node<'_>, budget: &Budget) -> Result<String, Limit> {
    super::write(root, Text::default(), budget)
}

#[derive(Default)]
pub struct Text {
    text: String,
    /// Owed before the next text.
    gap: Gap,
    strike: Strike,
    is_in_cell: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Strike {
    #[default]
    None,
    /// Its mark is owed before the next text.
    Pending,
    Open,
}

impl Text {
    /// Writes what is owed.
    #[inline]
    fn begin(&mut self) {
        let gap = std::mem::take(&mut self.gap);
        if gap != Gap::None && !self.text.is_empty() {
            self.text.push_str(match gap {
                _ if self.is_in_cell => " ",
                Gap::None | Gap::Space => " ",
                Gap::Cell => "\t",
                Gap::Line => "\n",
                Gap::Paragraph => "\n\n",
            });
        }
        if self.strike == Strike::Pending {
            self.strike = Strike::Open;
            self.text.push_str("~~");
        }
    }
}

impl Writer for Text {
    #[inline]
    fn text(&mut self, text: &str) {
        let (leads, words, ends) = split_edges(text);
        if leads {
            self.gap(Gap::Space);
        }
        if !words.is_empty() {
            self.begin();
            push_collapsed(&mut self.text, words);
            self.gap = if ends { Gap::Space } else { Gap::None };
        }
    }

    #[inline]
    fn gap(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    fn line_break(&mut self) {
        self.gap = if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line };
    }

    #[inline]
    fn element(&mut self, node: Node<'_>, walk: &Walk<'_>) -> Result<(), Limit> {
        walk.children(node, self)
    }

    fn struck(
        &mut self,
        content: impl FnOnce(&mut Self) -> Result<(), Limit>,
    ) -> Result<(), Limit> {
        if self.strike != Strike::None {
            return content(self);
        }
        self.strike = Strike::Pending;
        content(self)?;
        if std::mem::take(&mut self.strike) == Strike::Open {
            self.text.push_str("~~");
        }
        Ok(())
    }

    fn code_block(&mut self, code: &str, _: Node<'_>, budget: &Budget) -> Result<(), Limit> {
        budget.check(GROWTH * (self.size() + code.len()) + code.len())?;
        self.begin();
        self.text.push_str(code);
        Ok(())
    }

    fn formula(&mut self, formula: &Formula) {
        if let Some(written) = formula.written() {
            let gap = if formula.is_block { Gap::Paragraph } else { Gap::None };
            self.gap(gap);
            self.begin();
            self.text.push_str(&written);
            self.gap(gap);
        }
    }

    fn table(&mut self, grid: &Grid, budget: &Budget) -> Result<(), Limit> {
        budget.check(GROWTH * grid.written_len(1))?;
        for row in grid.rows() {
            self.begin();
            for cell in row {
                self.text.extend([cell, "\t"]);
            }
            self.text.truncate(self.text.trim_end_matches('\t').len());
            self.gap = Gap::Line;
        }
        Ok(())
    }

    fn for_cell(&self) -> Self {
        Self { is_in_cell: true, ..Self::default() }
    }

    fn is_in_cell(&self) -> bool {
        self.is_in_cell
    }

    fn last_char(&self) -> Option<char> {
        self.text.chars().next_back().filter(|_| self.gap == Gap::None)
    }

    fn size(&self) -> usize {
        self.text.len()
    }

    fn finish(self) -> String {
        self.text
    }
}

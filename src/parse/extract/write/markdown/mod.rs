//! CommonMark, with GitHub's tables and strikethrough.

pub mod escape;
mod inline;

use super::formula::Formula;
use super::table::Grid;
use super::text::Text;
use super::{Gap, Walk, Writer, code, split_edges};
use crate::parse::extract::budget::GROWTH;
use crate::parse::extract::tree::{Attr, Node, Tag, category};
use crate::parse::extract::urls::{Urls, image_source};
use crate::parse::extract::{Budget, Limit};
use inline::{Inline, Mark, Pause, Style};

/// CommonMark reads no longer number as a list's marker.
const MAX_NUMBER: i64 = 999_999_999;

pub fn of(root: Node<'_>, urls: &Urls<'_>, budget: &Budget) -> Result<String, Limit> {
    super::write(root, Markdown::new(urls, false), budget)
}

/// A quotation or a list's item, which puts something before each of its lines.
struct Container {
    /// What stands before its first line.
    marker: String,
    is_quotation: bool,
    /// No empty line is needed before it.
    is_tight: bool,
}

#[derive(Clone, Copy, Default)]
struct List {
    /// The next item's number, and what is added for each.
    numbering: Option<(i64, i64)>,
    has_items: bool,
}

struct Markdown<'a> {
    urls: &'a Urls<'a>,
    out: String,
    inline: Inline,
    /// The block that is being put into `out`.
    block: String,
    containers: Vec<Container>,
    /// How many of the containers have a line, and what stands before their further lines.
    begun: usize,
    indent: String,
    list: List,
    heading: Option<usize>,
    is_in_cell: bool,
    /// The lines of `inline` beyond the first, each of which will be indented.
    breaks: usize,
}

impl<'a> Markdown<'a> {
    fn new(urls: &'a Urls<'a>, is_in_cell: bool) -> Self {
        let (out, inline, block, containers, indent, list) = Default::default();
        Self {
            urls,
            out,
            inline,
            block,
            containers,
            begun: 0,
            indent,
            list,
            heading: None,
            is_in_cell,
            breaks: 0,
        }
    }

    fn new_line(&mut self) {
        match self.is_in_cell {
            true => self.out.push_str("<br>"),
            false => self.out.extend(["\n", &self.indent]),
        }
    }

    fn begin_block(&mut self) {
        if !self.out.is_empty() {
            if !self.is_in_cell && !self.containers.get(self.begun).is_some_and(|it| it.is_tight) {
                self.out.extend(["\n", self.indent.trim_end()]);
            }
            self.new_line();
        }
        for Container { marker, is_quotation, .. } in &self.containers[self.begun..] {
            self.out.push_str(if self.is_in_cell && *is_quotation { "" } else { marker });
            match is_quotation {
                true => self.indent.push_str(marker),
                false => self.indent.extend(std::iter::repeat_n(' ', marker.len())),
            }
        }
        self.begun = self.containers.len();
    }

    #[inline]
    fn end_block(&mut self) {
        if !self.inline.is_empty() {
            self.write_block();
        }
    }

    fn write_block(&mut self) {
        let mut block = std::mem::take(&mut self.block);
        self.inline.take(&mut block);
        self.begin_block();
        if let Some(level) = self.heading.filter(|_| !self.is_in_cell) {
            let words = block.trim_end_matches('#');
            let closes = words.len() < block.len() && (words.is_empty() || words.ends_with(' '));
            let guard = if closes { "\\" } else { "" };
            self.out.extend([&"######"[..level], " ", words, guard, &block[words.len()..]]);
        } else if self.is_in_cell {
            self.out.push_str(&block.replace('\n', "<br>"));
        } else if self.breaks == 0 {
            escape::push_line(&mut self.out, &block);
        } else {
            for (index, line) in block.split('\n').enumerate() {
                if index > 0 {
                    self.out.extend(["  \n", &self.indent]);
                }
                escape::push_line(&mut self.out, line);
            }
        }
        (self.block, self.breaks) = (block, 0);
    }

    fn marked(
        &mut self,
        mark: Mark,
        content: impl FnOnce(&mut Self) -> Result<(), Limit>,
    ) -> Result<(), Limit> {
        if self.inline.is_in(&mark) {
            return content(self);
        }
        self.inline.open(mark);
        content(self).map(|()| self.inline.close())
    }

    /// Returns whether anything was written in the container.
    fn contained(
        &mut self,
        container: Container,
        node: Node<'_>,
        walk: &Walk<'_>,
    ) -> Result<bool, Limit> {
        let width = container.marker.len();
        self.containers.push(container);
        walk.children(node, self)?;
        self.end_block();
        self.containers.pop();
        let has_lines = self.begun > self.containers.len();
        if has_lines {
            self.begun -= 1;
            self.indent.truncate(self.indent.len() - width);
        }
        Ok(has_lines)
    }

    fn list(&mut self, node: Node<'_>, walk: &Walk<'_>) -> Result<(), Limit> {
        let numbering = (node.tag() == Tag::Ol).then(|| {
            let items = || node.shown_elements().count() as i64;
            match (number(node, Attr::Start), node.attr(Attr::Reversed)) {
                (start, None) => (start.unwrap_or(1), 1),
                (start, Some(_)) => (start.unwrap_or_else(items), -1),
            }
        });
        let outer = std::mem::replace(&mut self.list, List { numbering, has_items: false });
        walk.children(node, self).map(|()| self.list = outer)
    }

    fn item(&mut self, node: Node<'_>, walk: &Walk<'_>) -> Result<(), Limit> {
        let mut list = std::mem::take(&mut self.list);
        let place = list.numbering.map(|(next, _)| number(node, Attr::Value).unwrap_or(next));
        list.numbering = list.numbering.zip(place).map(|((_, step), place)| (place + step, step));
        let marker =
            place.map_or("- ".to_owned(), |place| format!("{}. ", place.clamp(0, MAX_NUMBER)));
        let is_nested = self.containers.last().is_some_and(|it| !it.is_quotation);
        // Only a list that begins at 1 can follow a paragraph directly.
        let follows_item = list.has_items && node.preceding().take(2).any(|it| it.tag() == Tag::Li);
        let is_next = || node.preceding().take_while(|it| it.tag() != Tag::Li).all(is_blank);
        let is_tight = (follows_item || is_nested) && place.is_none_or(|it| it == 1)
            || follows_item && is_next();
        list.has_items |=
            self.contained(Container { marker, is_quotation: false, is_tight }, node, walk)?;
        self.list = list;
        Ok(())
    }

    fn inline_code(&mut self, node: Node<'_>, walk: &Walk<'_>) -> Result<(), Limit> {
        let (mut is_block, mut holds_more) = (false, false);
        for inner in node.shown() {
            is_block |= Gap::around(inner.tag()) >= Gap::Line || inner.tag() == Tag::Br;
            holds_more |= inner.tag().is(category::HEADING | category::PREFORMATTED)
                || matches!(inner.tag(), Tag::Table | Tag::P | Tag::Ul | Tag::Img);
        }
        walk.budget.take_steps((node.end() - node.id()) as usize)?;
        let is_alone = || {
            node.following().take(2).all(|it| Gap::around(it.tag()) >= Gap::Line || is_blank(it))
        };
        if holds_more {
            return walk.children(node, self);
        }
        if is_block && self.inline.is_empty() && self.heading.is_none() && is_alone() {
            return walk.code_block(node, self);
        }
        // What goes before shows whether white space leads the code.
        let mut text = Text::default().for_cell();
        text.text(".");
        walk.children(node, &mut text)?;
        let has_gap = text.last_char().is_none();
        let text = text.finish();
        let (leads, code, _) = split_edges(&text[1..]);
        self.inline.pause(if leads { Pause::Space } else { Pause::None });
        if !code.is_empty() {
            self.inline.code(code);
        }
        self.inline.pause(if has_gap { Pause::Space } else { Pause::None });
        Ok(())
    }

    fn image(&mut self, node: Node<'_>) {
        let Some(url) = image_source(node).and_then(|it| self.urls.harmless(it)) else { return };
        let out = self.inline.markup();
        out.push_str("![");
        escape::push_words(out, node.attr(Attr::Alt).unwrap_or_default().trim_ascii());
        out.push(']');
        escape::push_destination(out, &url);
    }

    fn row<'c>(&mut self, cells: impl Iterator<Item = impl IntoIterator<Item = &'c str>>) {
        for cell in cells {
            self.out.push('|');
            for part in cell.into_iter().filter(|part| !part.is_empty()) {
                self.out.push(' ');
                match part.contains('|') {
                    true => self.out.push_str(&part.replace('|', "\\|")),
                    false => self.out.push_str(part),
                }
            }
            self.out.push(' ');
        }
        self.out.push('|');
    }

    /// The most that stands before a line.
    fn indent_len(&self) -> usize {
        self.indent.len()
            + self.containers[self.begun..].iter().map(|it| it.marker.len()).sum::<usize>()
    }
}

fn is_blank(node: Node<'_>) -> bool {
    !node.is_element() && node.text().trim_ascii().is_empty()
}

fn number(node: Node<'_>, kind: Attr) -> Option<i64> {
    node.attr(kind)?.trim_ascii().parse::<i32>().ok().map(i64::from)
}

impl Writer for Markdown<'_> {
    #[inline]
    fn text(&mut self, text: &str) {
        let (leads, words, ends) = split_edges(text);
        if leads {
            self.inline.pause(Pause::Space);
        }
        if !words.is_empty() {
            self.inline.words(words);
            self.inline.pause(if ends { Pause::Space } else { Pause::None });
        }
    }

    #[inline]
    fn gap(&mut self, gap: Gap) {
        match gap {
            Gap::None => {}
            Gap::Line | Gap::Paragraph if self.heading.is_none() => self.end_block(),
            _ => self.inline.pause(Pause::Space),
        }
    }

    fn line_break(&mut self) {
        match self.inline.owed() {
            _ if self.heading.is_some() => self.inline.pause(Pause::Space),
            Pause::Break => self.end_block(),
            _ => {
                self.inline.pause(Pause::Break);
                self.breaks += 1;
            }
        }
    }

    fn element(&mut self, node: Node<'_>, walk: &Walk<'_>) -> Result<(), Limit> {
        let children = |out: &mut Self| walk.children(node, out);
        match node.tag() {
            Tag::A => match node.attr(Attr::Href).and_then(|it| self.urls.harmless(it)) {
                Some(url) => self.marked(Mark::Link(url), children),
                None => children(self),
            },
            Tag::B | Tag::Strong if self.heading.is_none() => {
                self.marked(Mark::Style(Style::Strong), children)
            }
            Tag::I | Tag::Em | Tag::Var => self.marked(Mark::Style(Style::Emphasis), children),
            Tag::Code | Tag::Kbd | Tag::Samp | Tag::Tt => self.inline_code(node, walk),
            Tag::Img => {
                self.image(node);
                Ok(())
            }
            _ if self.heading.is_some() => children(self),
            Tag::Ol | Tag::Ul | Tag::Menu | Tag::Dir => self.list(node, walk),
            Tag::Li => self.item(node, walk),
            Tag::Blockquote => {
                let quotation =
                    Container { marker: "> ".into(), is_quotation: true, is_tight: false };
                self.contained(quotation, node, walk).map(drop)
            }
            Tag::Hr
                if !self.is_in_cell
                    && self.begun == self.containers.len()
                    && !self.out.is_empty() =>
            {
                self.begin_block();
                self.out.push_str("---");
                Ok(())
            }
            Tag::Input if node.attr(Attr::Type) == Some("checkbox") => {
                let begins_item = self.inline.is_empty() && self.begun < self.containers.len();
                // One that has an id is for a label, and opens a menu.
                if begins_item
                    && node.attr(Attr::Id).is_none()
                    && node.parent().is_some_and(|it| it.tag() == Tag::Li)
                {
                    let mark = if node.attr(Attr::Checked).is_some() { "[x]" } else { "[ ]" };
                    self.inline.markup().push_str(mark);
                    self.inline.pause(Pause::Space);
                }
                Ok(())
            }
            // A heading that was left open around a part of the page is none.
            tag if tag.is(category::HEADING)
                && node.shown().filter(|it| it.tag().is(category::PARAGRAPH)).nth(1).is_none() =>
            {
                self.heading = Some(usize::from(tag.name().as_bytes()[1] - b'0'));
                children(self)?;
                self.end_block();
                self.heading = None;
                Ok(())
            }
            _ => children(self),
        }
    }

    fn struck(
        &mut self,
        content: impl FnOnce(&mut Self) -> Result<(), Limit>,
    ) -> Result<(), Limit> {
        self.marked(Mark::Style(Style::Struck), content)
    }

    fn code_block(&mut self, code: &str, node: Node<'_>, budget: &Budget) -> Result<(), Limit> {
        let lines = memchr::memchr_iter(b'\n', code.as_bytes()).count() + 3;
        let fence = escape::fence(code, 3);
        let per_line = if self.is_in_cell { 8 } else { self.indent_len() };
        let added = code.len() + lines * per_line + 2 * fence.size_hint().0;
        budget.check(GROWTH * (self.size() + added) + code.len())?;
        self.end_block();
        self.begin_block();
        if self.is_in_cell {
            for (index, line) in code.split('\n').enumerate() {
                self.out.push_str(if index > 0 { "<br>" } else { "" });
                if !line.trim_ascii().is_empty() {
                    escape::push_code(&mut self.out, line);
                }
            }
            return Ok(());
        }
        self.out.extend(fence.clone());
        self.out.extend(code::language(node));
        for line in code.split('\n') {
            let indent = if line.is_empty() { self.indent.trim_end() } else { &self.indent };
            self.out.extend(["\n", indent, line]);
        }
        self.new_line();
        self.out.extend(fence);
        Ok(())
    }

    fn formula(&mut self, formula: &Formula) {
        if let Some(written) = formula.written() {
            let gap = if formula.is_block { Gap::Paragraph } else { Gap::None };
            self.gap(gap);
            self.inline.markup().push_str(&escape::tex(&written));
            self.gap(gap);
        }
    }

    fn table(&mut self, grid: &Grid, budget: &Budget) -> Result<(), Limit> {
        let rows = grid.rows().count();
        budget.check(GROWTH * (grid.written_len(6) + (rows + 3) * self.indent_len()))?;
        self.end_block();
        if let Some(title) = grid.title().filter(|title| !title.is_empty()) {
            self.begin_block();
            escape::push_line(&mut self.out, title);
        }
        if rows == 0 {
            return Ok(());
        }
        self.begin_block();
        self.row(grid.headings());
        self.new_line();
        self.row(grid.headings().map(|_| ["-"]));
        for cells in grid.body() {
            self.new_line();
            self.row(cells.map(|cell| [cell]));
        }
        Ok(())
    }

    fn for_cell(&self) -> Self {
        Self::new(self.urls, true)
    }

    fn is_in_cell(&self) -> bool {
        self.is_in_cell
    }

    fn last_char(&self) -> Option<char> {
        self.inline.last_char()
    }

    #[inline]
    fn size(&self) -> usize {
        let indents = if self.breaks == 0 { 0 } else { self.breaks * (self.indent_len() + 4) };
        self.out.len() + self.inline.size() + indents
    }

    fn finish(mut self) -> String {
        self.end_block();
        self.out
    }
}

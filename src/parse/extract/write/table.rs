//! Tells tables of data from tables that lay a page out, and puts each cell in its column.

use std::ops::Range;

use super::{Gap, code};
use crate::parse::extract::budget::GROWTH;
use crate::parse::extract::tree::{Attr, Node, Tag, category};
use crate::parse::extract::{Budget, Limit};

/// The HTML standard's limit.
const MAX_COLSPAN: u32 = 1000;
/// A longer value stands only in the first of the columns that it spans.
const MAX_REPEATED_CHARS: usize = 200;
/// In a table without headings, a cell with more than this is a part of the page's layout.
const MAX_CELL_BYTES: usize = 2000;
const MAX_CELL_BLOCKS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Data,
    Layout,
    /// A block of code with a column of line numbers.
    Code,
}

fn sections(table: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let tagged = move |tag| table.shown_elements().filter(move |it| it.tag() == tag);
    [Tag::Thead, Tag::Tbody, Tag::Tfoot].into_iter().flat_map(tagged)
}

fn rows(section: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    section.shown_elements().filter(|it| it.tag() == Tag::Tr)
}

fn cells(row: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    row.shown_elements().filter(|it| matches!(it.tag(), Tag::Td | Tag::Th))
}

pub fn kind(table: Node<'_>) -> Kind {
    let all_rows = || sections(table).flat_map(rows);
    let (mut height, mut width, mut has_headings) = (0, 0, false);
    for row in all_rows() {
        let count = cells(row).inspect(|cell| has_headings |= cell.tag() == Tag::Th).count();
        (height, width) = (height + 1, width.max(count));
    }
    let is_numbered = |row| cells(row).next().is_some_and(code::is_gutter);
    has_headings |= table.shown_elements().any(|it| matches!(it.tag(), Tag::Thead | Tag::Caption));
    let holds_layout = |cell: Node| {
        let (mut bytes, mut blocks) = (0, 0);
        cell.shown().any(|node| {
            bytes += node.text().len();
            blocks += usize::from(Gap::around(node.tag()) >= Gap::Line || node.tag() == Tag::Br);
            let is_large = bytes > MAX_CELL_BYTES || blocks > MAX_CELL_BLOCKS;
            match node.tag() {
                Tag::H1 => true,
                _ if has_headings && height > 1 => false,
                Tag::Table | Tag::Form | Tag::Pre => true,
                tag => is_large || height == 1 && tag.is(category::LINE | category::PARAGRAPH),
            }
        })
    };
    match table.attr(Attr::Role) {
        _ if width == 2 && !has_headings && all_rows().all(is_numbered) => Kind::Code,
        Some("presentation" | "none") if !has_headings => Kind::Layout,
        _ if width < 2 || all_rows().flat_map(cells).any(holds_layout) => Kind::Layout,
        _ => Kind::Data,
    }
}

struct Cell {
    text: Range<u32>,
    rows: Range<u32>,
    columns: Range<u32>,
    is_long: bool,
}

/// A table's cells as a rectangle. A cell that spans rows or columns stands in each.
pub struct Grid {
    /// The text of every cell.
    text: String,
    cells: Vec<Cell>,
    /// Row by row, an index of `cells`, or one past them for an empty place.
    places: Vec<u32>,
    width: usize,
    /// The first rows, which hold the columns' headings.
    heading_rows: usize,
}

impl Grid {
    pub fn new(
        table: Node<'_>,
        budget: &Budget,
        mut write: impl FnMut(Node<'_>) -> Result<String, Limit>,
    ) -> Result<Self, Limit> {
        let mut grid = Self {
            text: String::new(),
            cells: Vec::new(),
            places: Vec::new(),
            width: 0,
            heading_rows: 0,
        };
        // For each column, the first row in which it is free.
        let mut free_from: Vec<u32> = Vec::new();
        let mut y = 0;
        for section in sections(table) {
            let section_end = y + rows(section).count() as u32;
            for row in rows(section) {
                if grid.heading_rows == y as usize && is_heading_row(row, section, y) {
                    grid.heading_rows += 1;
                }
                let mut x = 0;
                for cell in cells(row) {
                    let first = x;
                    while free_from.get(x as usize).is_some_and(|&free| free > y) {
                        x += 1;
                    }
                    let columns = x..x + span(cell, Attr::Colspan).clamp(1, MAX_COLSPAN);
                    let rows = match span(cell, Attr::Rowspan) {
                        0 => y..section_end,
                        count => y..y.saturating_add(count).min(section_end),
                    };
                    x = columns.end;
                    budget.take_steps((x - first) as usize)?;
                    let added = (x as usize).saturating_sub(free_from.len());
                    let written = write(cell)?;
                    budget.spend(GROWTH * (written.len() + size_of::<Cell>() + 4 * added))?;
                    free_from.resize(free_from.len() + added, 0);
                    free_from[columns.start as usize..x as usize].fill(rows.end);
                    let start = grid.text.len() as u32;
                    grid.text.push_str(&written);
                    let is_long = columns.len() > 1
                        && cell
                            .chars()
                            .filter(|c| !c.is_whitespace())
                            .nth(MAX_REPEATED_CHARS)
                            .is_some();
                    grid.cells.push(Cell {
                        text: start..grid.text.len() as u32,
                        rows,
                        columns,
                        is_long,
                    });
                }
                y += 1;
            }
        }
        if grid.heading_rows == y as usize {
            grid.heading_rows = 1;
        }
        grid.place(y as usize, free_from, budget).map(|()| grid)
    }

    /// Leaves out the columns in which no cell begins. `before` has an entry for each column.
    fn place(&mut self, height: usize, mut before: Vec<u32>, budget: &Budget) -> Result<(), Limit> {
        before.fill(0);
        self.cells.iter().for_each(|cell| before[cell.columns.start as usize] = 1);
        before.push(0);
        let mut kept = 0;
        before.iter_mut().for_each(|count| kept += std::mem::replace(count, kept));
        self.width = kept as usize;
        budget.spend(self.width.saturating_mul(height).saturating_mul(size_of::<u32>()))?;
        self.places = vec![self.cells.len() as u32; self.width * height];
        for (cell, index) in self.cells.iter_mut().zip(0..) {
            cell.columns = before[cell.columns.start as usize]..before[cell.columns.end as usize];
            let is_note = cell.columns.len() == self.width || cell.is_long;
            let width = if is_note { 1 } else { cell.columns.len() };
            budget.take_steps(width * cell.rows.len())?;
            for y in cell.rows.clone() {
                self.places[y as usize * self.width + cell.columns.start as usize..][..width]
                    .fill(index);
            }
        }
        Ok(())
    }

    fn text_at(&self, place: u32) -> &str {
        let text = self.cells.get(place as usize).map_or(0..0, |cell| cell.text.clone());
        &self.text[text.start as usize..text.end as usize]
    }

    /// The most bytes that it takes with `separator` bytes for each place.
    pub fn written_len(&self, separator: usize) -> usize {
        let text: usize = self.places.iter().map(|&place| self.text_at(place).len()).sum();
        text + (self.places.len() + 2 * self.width) * separator
    }

    fn rows_from(&self, first: usize) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        let rows = self.places.chunks(self.width.max(1)).skip(first);
        let rows = rows.map(|row| row.iter().map(|&place| self.text_at(place)));
        rows.filter(|row| row.clone().any(|text| !text.is_empty()))
    }

    /// Every row that is not empty.
    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        self.rows_from(0)
    }

    /// Those of them that are below the headings.
    pub fn body(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        self.rows_from(self.heading_rows)
    }

    /// A heading that fills the first row.
    pub fn title(&self) -> Option<&str> {
        let first =
            self.cells.first().filter(|cell| cell.rows == (0..1) && self.heading_rows > 0)?;
        (first.columns.len() == self.width).then(|| self.text_at(0))
    }

    /// For each column, its headings below the title.
    pub fn headings(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        let rows = usize::from(self.title().is_some())..self.heading_rows;
        (0..self.width).map(move |x| {
            let place = move |y: usize| self.places[y * self.width + x];
            let begins = rows.clone().filter(move |&y| y == 0 || place(y) != place(y - 1));
            begins.map(move |y| self.text_at(place(y))).filter(|text| !text.is_empty())
        })
    }
}

fn span(cell: Node<'_>, kind: Attr) -> u32 {
    let value = cell.attr(kind).unwrap_or_default().trim_ascii_start();
    value[..value.bytes().take_while(u8::is_ascii_digit).count()].parse().unwrap_or(1)
}

fn is_heading_row(row: Node<'_>, section: Node<'_>, y: u32) -> bool {
    let is_blank = |cell: Node| cell.chars().all(char::is_whitespace);
    let is_bold = |cell: Node| {
        let bold = cell.shown().find(|it| matches!(it.tag(), Tag::B | Tag::Strong));
        let letters = |node: Node| node.chars().filter(|c| !c.is_whitespace()).count();
        y == 0 && bold.is_some_and(|bold| letters(bold) == letters(cell))
    };
    let is_heading = |cell: Node| cell.tag() == Tag::Th || is_bold(cell);
    // Only the corner may be empty: a label beside an empty value heads a row.
    let is_corner = |x: usize, cell: Node| x == 0 && is_blank(cell);
    let is_divider = y > 0 && cells(row).nth(1).is_none();
    section.tag() == Tag::Thead
        || !is_divider
            && cells(row).any(is_heading)
            && cells(row).enumerate().all(|(x, cell)| is_heading(cell) || is_corner(x, cell))
}

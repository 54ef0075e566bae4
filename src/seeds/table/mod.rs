//! Seeds from one column of a table with commas, semicolons or tabs.

mod column;
mod layout;

use std::io::{self, Cursor, Read, Take};

use csv::ByteRecord;

pub use column::Column;
pub(super) use layout::Layout;
pub use layout::SeveralColumns;

use super::list::parse_line;
use super::skipped::Skipped;
use crate::crawl::Seed;
use crate::lines::{Block, Reader};

/// A longer row is an error, so that a quote left open cannot take in the whole file.
const MAX_ROW_BYTES: u64 = 1 << 20;

fn csv_reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

/// A comment starts with `#`, but so may a first cell, such as `#1` or `#N/A`.
fn is_comment(row: &ByteRecord) -> bool {
    let first = row.get(0).unwrap_or_default().trim_ascii_start();
    first.strip_prefix(b"#").is_some_and(|rest| {
        row.len() == 1
            || rest.first().is_none_or(|&next| next == b'#' || next.is_ascii_whitespace())
            || matches!(parse_line(rest), Ok(Some(_)))
    })
}

fn is_blank(row: &ByteRecord) -> bool {
    row.iter().all(|cell| matches!(parse_line(cell), Ok(None)))
}

pub(super) struct Table {
    rows: csv::Reader<Take<Lines>>,
    row: ByteRecord,
    layout: Layout,
    skipped: Skipped,
    has_warned_of_width: bool,
    has_ended: bool,
}

impl Table {
    pub fn new(reader: Reader, layout: Layout) -> Self {
        let skipped = Skipped::new(reader.name(), "row");
        let lines =
            Lines { reader, block: Block::default(), text: Cursor::default(), has_ended: false };
        Self {
            rows: csv_reader(lines.take(0), layout.delimiter),
            row: ByteRecord::new(),
            layout,
            skipped,
            has_warned_of_width: false,
            has_ended: false,
        }
    }

    fn next_seed(&mut self) -> io::Result<Option<Seed>> {
        while let Some(line) = self.read_row()? {
            if self.rows.position().record() <= self.layout.rows_above || is_comment(&self.row) {
                continue;
            }
            match parse_line(self.row.get(self.layout.column).unwrap_or_default()) {
                Ok(Some(seed)) => {
                    self.check_width(line);
                    return Ok(Some(seed));
                }
                Ok(None) if is_blank(&self.row) => {}
                Ok(None) => self.skipped.line(line, "its URL is missing"),
                Err(problem) => self.skipped.line(line, problem),
            }
        }
        self.skipped.finish();
        Ok(None)
    }

    /// Returns the number of the row's first line, or `None` at the end.
    fn read_row(&mut self) -> io::Result<Option<u64>> {
        self.rows.get_mut().set_limit(MAX_ROW_BYTES);
        if !self.rows.read_byte_record(&mut self.row)? {
            return Ok(None);
        }
        let breaks = memchr::memchr_iter(b'\n', self.row.as_slice()).count() as u64;
        let text = self.rows.get_ref();
        let is_too_long = text.limit() == 0;
        let own_end = u64::from(!is_too_long && !text.get_ref().has_ended);
        let line = self.rows.position().line().saturating_sub(breaks + own_end);
        let problem = if is_too_long {
            "the row is longer than 1 MiB; is a quote left open?"
        } else if breaks > 0 && self.holds_other_rows() {
            "a quote is left open, and takes in the rows below; close it or remove it"
        } else {
            return Ok(Some(line));
        };
        let message = format!("{}:{line}: {problem}", self.skipped.file());
        Err(io::Error::new(io::ErrorKind::InvalidData, message))
    }

    /// Whether a later line of a quoted cell is itself a whole row with a seed.
    fn holds_other_rows(&self) -> bool {
        let Layout { delimiter, column, width, .. } = self.layout;
        let mut lines = self.row.iter().flat_map(|cell| cell.split(|&byte| byte == b'\n').skip(1));
        lines.any(|line| {
            let mut cells = line.split(|&byte| byte == delimiter);
            cells.clone().count() >= width
                && cells.nth(column).is_some_and(|cell| matches!(parse_line(cell), Ok(Some(_))))
        })
    }

    /// A row that is too wide may have had its URL cut at a delimiter.
    fn check_width(&mut self, line: u64) {
        let mut extra = self.row.iter().skip(self.layout.width);
        if !self.has_warned_of_width && extra.any(|cell| !cell.trim_ascii().is_empty()) {
            self.has_warned_of_width = true;
            tracing::warn!(
                "{}:{line}: this row has more cells than the others; a URL that holds {:?} needs \
                 quotes around it",
                self.skipped.file(),
                char::from(self.layout.delimiter),
            );
        }
    }
}

impl Iterator for Table {
    type Item = io::Result<Seed>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let next = self.next_seed().transpose();
        self.has_ended = !matches!(next, Some(Ok(_)));
        next
    }
}

/// A file with each line ended by `\n`, which is what the `csv` crate counts lines by.
struct Lines {
    reader: Reader,
    block: Block,
    text: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            self.has_ended = !self.reader.read_block(&mut self.block)?;
            self.text.set_position(0);
            let text = self.text.get_mut();
            text.clear();
            for (_, line) in self.block.lines() {
                text.extend_from_slice(line);
                text.push(b'\n');
            }
        }
        self.text.read(buffer)
    }
}

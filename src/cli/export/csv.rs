//! CSV that a spreadsheet takes as text.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::Value;

use crate::cli::text::printable;

/// How much of a text a cell keeps as it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cells {
    /// Every control character is escaped, so each row is one line.
    OneLine,
    /// Line breaks, tabs and negative numbers stay.
    Verbatim,
}

/// Text as it is, nothing for null, and all else as JSON.
pub fn cell(value: Option<&Value>) -> Cow<'_, str> {
    match value {
        None | Some(Value::Null) => "".into(),
        Some(Value::String(text)) => text.into(),
        Some(other) => other.to_string().into(),
    }
}

/// A cell that a spreadsheet would take for a formula gets an apostrophe in front.
pub fn write_line<'a>(
    out: &mut impl Write,
    cells: impl Iterator<Item = Cow<'a, str>>,
    style: Cells,
) -> io::Result<()> {
    for (column, cell) in cells.enumerate() {
        if column > 0 {
            out.write_all(b",")?;
        }
        let has_breaks = style == Cells::Verbatim && cell.contains(['\n', '\t']);
        let cell = if has_breaks { printable_lines(&cell).into() } else { printable(&cell) };
        let is_number =
            || style == Cells::Verbatim && cell.parse::<f64>().is_ok_and(f64::is_finite);
        let is_formula =
            cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
                && !is_number();
        if is_formula || has_breaks || memchr::memchr3(b',', b';', b'"', cell.as_bytes()).is_some()
        {
            write!(out, "\"{}{}\"", if is_formula { "'" } else { "" }, cell.replace('"', "\"\""))?;
        } else {
            out.write_all(cell.as_bytes())?;
        }
    }
    out.write_all(b"\n")
}

fn printable_lines(text: &str) -> String {
    let mut lines = String::with_capacity(text.len());
    for piece in text.split_inclusive(['\n', '\t']) {
        let words = piece.trim_end_matches(['\n', '\t']);
        lines.extend([&printable(words), &piece[words.len()..]]);
    }
    lines
}

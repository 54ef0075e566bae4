//! Tells a table from a plain list by the start of the file, and finds its column of seeds.

use std::io;

use csv::ByteRecord;
use url::Host;

use super::{Column, csv_reader, is_comment};
use crate::seeds::address::has_scheme;
use crate::seeds::list::parse_line;

/// Of two that fit alike, the later wins.
const DELIMITERS: [u8; 3] = *b",;\t";
const SAMPLE_ROWS: usize = 1000;
/// No spreadsheet has more.
const MAX_COLUMNS: usize = 16_384;
const URL_HEADINGS: [&str; 7] = ["url", "link", "address", "domain", "host", "site", "website"];
const PAGE_EXTENSIONS: [&str; 7] = ["html", "htm", "php", "asp", "aspx", "jsp", "pdf"];

#[derive(Clone, Copy)]
pub(in crate::seeds) struct Layout {
    pub delimiter: u8,
    /// Counted from 0.
    pub column: usize,
    /// The cells of a whole row.
    pub width: usize,
    /// The titles and headers before the first seed.
    pub rows_above: u64,
}

impl Layout {
    /// The layout of the file `name`, which starts with the lines in `head`. `None` for a list.
    pub fn detect(name: &str, head: &[u8], wanted: Option<&Column>) -> io::Result<Option<Self>> {
        let is_expected = wanted.is_some() || name.to_ascii_lowercase().contains(".csv");
        let best = DELIMITERS
            .into_iter()
            .filter(|&delimiter| memchr::memchr(delimiter, head).is_some())
            .map(|delimiter| Sample::read(head, delimiter))
            .map(|sample| (sample.verdict(), sample))
            .max_by_key(|(verdict, sample)| (*verdict, sample.data().count()));
        let sample = match best {
            None | Some((Verdict::List, _)) => return Ok(None),
            Some((Verdict::Either, sample)) => {
                let sign = char::from(sample.delimiter);
                if !is_expected {
                    tracing::warn!(
                        "{name}: each line's {sign:?} is read as part of its URL; if this is a \
                         table, set seed_column to 1"
                    );
                    return Ok(None);
                } else if wanted.is_none() {
                    tracing::warn!(
                        "{name}: read as a table, so a URL ends at the first {sign:?}; if it does \
                         not, name the file .txt"
                    );
                } else if matches!(wanted, Some(Column::Name(_))) {
                    return Ok(None);
                }
                sample
            }
            Some((_, sample)) => sample,
        };
        let invalid = |fault| match fault {
            Fault::SeveralColumns(which) => io::Error::new(
                io::ErrorKind::InvalidData,
                SeveralColumns(format!("{name}: {which}")),
            ),
            Fault::Other(why) => {
                io::Error::new(io::ErrorKind::InvalidData, format!("{name}: {why}"))
            }
        };
        sample.layout(wanted).map(Some).map_err(invalid)
    }
}

/// Inside the `io::Error` for a table in which several columns hold URLs, when none was chosen.
#[derive(Debug, thiserror::Error)]
#[error("{0}; choose one")]
pub struct SeveralColumns(String);

enum Fault {
    SeveralColumns(String),
    Other(String),
}

/// What a sample shows its file to be, with the surest table last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    List,
    /// Every line is a URL, and also a row of the same width.
    Either,
    Table,
    TableWithHeader,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Empty,
    Text,
    /// It parses as a host, as `report.pdf` does too.
    MaybeHost,
    /// A URL, or a host with a public suffix, a port or an IP address.
    Seed,
}

impl Cell {
    fn of(text: &[u8]) -> Self {
        let url = match parse_line(text) {
            Ok(Some(seed)) => seed.url,
            Ok(None) => return Self::Empty,
            Err(_) => return Self::Text,
        };
        let is_public = |name: &str| psl::suffix(name.as_bytes()).is_some_and(|it| it.is_known());
        let is_sure = match url.host() {
            Some(Host::Domain(name)) => name == "localhost" || is_public(name),
            _ => true,
        };
        let has_port = url.port().is_some();
        if is_sure || has_port || memchr::memmem::find(text, b"://").is_some() {
            Self::Seed
        } else {
            Self::MaybeHost
        }
    }
}

struct Row {
    record: ByteRecord,
    cells: Vec<Cell>,
    /// Whether it is evidently no single URL.
    is_plainly_split: bool,
}

impl Row {
    fn cell(&self, column: usize) -> Cell {
        self.cells.get(column).copied().unwrap_or(Cell::Empty)
    }

    fn text(&self, column: usize) -> String {
        let text = String::from_utf8_lossy(self.record.get(column).unwrap_or_default());
        text.trim().trim_matches(['"', '\'']).to_owned()
    }

    fn position(&self, is_wanted: impl Fn(&str) -> bool) -> Option<usize> {
        (0..self.cells.len()).find(|&column| is_wanted(&self.text(column).to_lowercase()))
    }
}

/// Whether the first delimiter of a line that parses as one URL stands where URLs do not have it:
/// after a host, a directory or a page's name, or before another URL.
fn splits_after_url(record: &ByteRecord) -> bool {
    let [first, second] =
        [0, 1].map(|at| String::from_utf8_lossy(record.get(at).unwrap_or_default()));
    let rest = first.split_once("://").map_or(&*first, |(_, rest)| rest);
    let is_page = rest.rsplit_once('.').is_some_and(|(_, end)| PAGE_EXTENSIONS.contains(&end));
    // `;name=value` is a path's parameter, and `?a=1,2` a list in a query.
    let may_go_on = rest.contains(['?', '#']) || second.contains('=') && !has_scheme(&second);
    !may_go_on && (!rest.contains('/') || rest.ends_with('/') || is_page || has_scheme(&second))
}

/// Which of the rows `above` the first seed is the header: the last that calls `column` by a word
/// for URLs, or else the first that has text both there and in another cell.
fn header_among(above: &[Row], column: usize) -> Option<usize> {
    let heading = |row: &Row| Some(row.text(column).to_lowercase()).filter(|it| !it.contains('/'));
    let names_urls = |text: String| URL_HEADINGS.iter().any(|word| text.contains(word));
    let is_full = |row: &Row| {
        heading(row).is_some_and(|text| !text.is_empty())
            && row.cells.iter().filter(|&&cell| cell != Cell::Empty).count() > 1
    };
    let named = above.iter().rposition(|row| heading(row).is_some_and(names_urls));
    named.or_else(|| above.iter().position(is_full))
}

/// The first rows of a file, split at one delimiter.
struct Sample {
    delimiter: u8,
    rows: Vec<Row>,
    /// The surest kind of seed in any cell. Cells of a lesser kind are taken for text.
    kind: Cell,
}

impl Sample {
    fn read(head: &[u8], delimiter: u8) -> Self {
        let (mut reader, mut rows) = (csv_reader(head, delimiter), Vec::new());
        let (mut record, mut start) = (ByteRecord::new(), 0);
        while rows.len() < SAMPLE_ROWS && reader.read_byte_record(&mut record).unwrap_or(false) {
            let end = reader.position().byte() as usize;
            let line = head.get(start..end).unwrap_or_default().trim_ascii();
            start = end;
            record.truncate(MAX_COLUMNS);
            let is_comment = is_comment(&record);
            let cell = |text| if is_comment { Cell::Empty } else { Cell::of(text) };
            let is_plainly_split = record.len() > 1
                && (!matches!(parse_line(line), Ok(Some(_)))
                    || line.starts_with(b"\"")
                    || delimiter != b'\t' && splits_after_url(&record));
            let cells = record.iter().map(cell).collect();
            rows.push(Row { record: std::mem::take(&mut record), cells, is_plainly_split });
        }
        let kinds = rows.iter().flat_map(|row| row.cells.iter().copied());
        Self { delimiter, kind: kinds.fold(Cell::MaybeHost, Cell::max), rows }
    }

    fn is_data(&self, row: &Row) -> bool {
        row.cells.contains(&self.kind)
    }

    /// The rows that hold a seed.
    fn data(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().filter(|row| self.is_data(row))
    }

    /// The median width of the rows that hold a seed.
    fn width(&self) -> usize {
        let mut widths: Vec<usize> = self.data().map(|row| row.cells.len()).collect();
        widths.sort_unstable();
        widths.get(widths.len() / 2).copied().unwrap_or(0)
    }

    fn verdict(&self) -> Verdict {
        let (all, width) = (self.data().count(), self.width());
        let split = self.data().filter(|row| row.cells.len() > 1).count();
        let plainly = self.data().filter(|row| row.is_plainly_split).count();
        let is_even = width > 1 && self.data().all(|row| row.cells.len() == width);
        let is_header = |row: &Row| {
            let names_urls = || row.position(|name| URL_HEADINGS.contains(&name)).is_some();
            row.cells.len() > 1
                && !row.text(0).starts_with('#')
                && (row.cells.len() == width && 2 * split > all || split > 0 && names_urls())
        };
        if self.rows.iter().take_while(|row| !self.is_data(row)).any(is_header) {
            Verdict::TableWithHeader
        } else if is_even && plainly > 0 || 2 * split > all && 2 * plainly >= split {
            Verdict::Table
        } else if is_even && self.delimiter != b'\t' {
            Verdict::Either
        } else {
            Verdict::List
        }
    }

    fn layout(&self, wanted: Option<&Column>) -> Result<Layout, Fault> {
        let found = self.seed_columns();
        let choices = || {
            let shown: Vec<String> = found.iter().map(|&column| self.describe(column)).collect();
            format!("URLs or hosts are in column {}", shown.join(" and "))
        };
        let (column, header) = match (wanted, &found[..]) {
            (Some(Column::Number(number)), _) => (number.get() - 1, None),
            (Some(Column::Name(name)), _) => {
                let lower = name.to_lowercase();
                let find = |(at, row): (usize, &Row)| {
                    Some((row.position(|text| text == lower)?, Some(at)))
                };
                let named = self.rows.iter().enumerate().find_map(find);
                named.ok_or_else(|| {
                    Fault::Other(format!("there is no column {name:?}; {}", choices()))
                })?
            }
            (None, &[column]) => (column, None),
            (None, _) => return Err(Fault::SeveralColumns(choices())),
        };
        let Some(first) = self.first_seed(column, header.map_or(0, |at| at + 1)) else {
            return Err(Fault::Other(format!(
                "column {} holds no URL; {}",
                self.describe(column),
                choices()
            )));
        };
        let header = header.or_else(|| header_among(&self.rows[..first], column));
        let width = self.width().max(header.map_or(0, |at| self.rows[at].cells.len()));
        // What stands between the header and the first seed is a bad row, and gets its warning.
        let is_bad_url = |row: &Row| row.text(column).contains("://");
        let rows_above = match header {
            Some(at) => at + 1,
            None => self.rows[..first].iter().position(is_bad_url).unwrap_or(first),
        };
        Ok(Layout { delimiter: self.delimiter, column, width, rows_above: rows_above as u64 })
    }

    /// The columns that mostly hold seeds or, if there is none, any seed.
    fn seed_columns(&self) -> Vec<usize> {
        let mut counts = Vec::<(usize, usize)>::new();
        for row in self.data() {
            counts.resize(counts.len().max(row.cells.len()), (0, 0));
            for (&cell, (seeds, others)) in row.cells.iter().zip(&mut counts) {
                *seeds += usize::from(cell == self.kind);
                *others += usize::from(cell == Cell::Text);
            }
        }
        let with_any = (0..counts.len()).filter(|&column| counts[column].0 > 0);
        let mostly: Vec<usize> =
            with_any.clone().filter(|&column| counts[column].0 >= counts[column].1).collect();
        if mostly.is_empty() { with_any.collect() } else { mostly }
    }

    /// The first row from `start` on with a seed in `column`. The column's first text is no seed
    /// if it is a heading that looks like a host, as `page.url` does.
    fn first_seed(&self, column: usize, start: usize) -> Option<usize> {
        let cell = |at: usize| self.rows[at].cell(column);
        let mut seeds = (start..self.rows.len()).filter(|&at| cell(at) >= Cell::MaybeHost);
        let first = seeds.next()?;
        let text = self.rows[first].text(column).to_lowercase();
        let is_heading = (0..first).all(|at| cell(at) == Cell::Empty)
            && !text.contains(['/', ':'])
            && text.rsplit('.').next().is_some_and(|end| URL_HEADINGS.contains(&end))
            && (cell(first) == Cell::MaybeHost
                || seeds.clone().all(|at| has_scheme(&self.rows[at].text(column))));
        seeds.next().filter(|_| is_heading).or(Some(first))
    }

    /// A column's number, and its heading if it has one.
    fn describe(&self, column: usize) -> String {
        let above = self.rows.iter().take_while(|row| !self.is_data(row));
        let headings = above.map(|row| row.text(column));
        // Text with an `@` may hold a password.
        match headings.filter(|text| !text.is_empty() && !text.contains('@')).last() {
            Some(heading) => format!("{} ({heading:?})", column + 1),
            None => (column + 1).to_string(),
        }
    }
}

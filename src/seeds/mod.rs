//! Turns seed arguments and seed files into a crawl's [`Seeds`].

mod address;
mod list;
mod markup;
mod skipped;
mod table;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{fmt, io, iter};

use url::Url;

pub use address::{BadSeed, authority, has_login, parse_url, without_login};
pub use table::{Column, SeveralColumns};

use crate::crawl::{MIN_MEMORY_LIMIT, Seed, Seeds};
use crate::lines::{BLOCK_BYTES, Reader};
use list::List;
use markup::{Markup, Scanner};
use table::{Layout, Table};

/// A first path segment that ends in one of these is a file's name, not a host's.
const LIST_EXTENSIONS: [&str; 17] = [
    "txt", "gz", "zst", "csv", "tsv", "list", "lst", "urls", "text", "dat", "log", "xml", "json",
    "toml", "html", "htm", "xlsx",
];

/// One seed argument, or one entry of `seeds` in the configuration.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    Url(Url),
    /// An absolute path.
    File(PathBuf),
    Stdin,
}

impl Source {
    /// Reads a URL, a `host[:port][/path]`, a path relative to `base`, or `-`.
    ///
    /// What looks like a path is a file even if there is none, so that a mistyped `seeds.txt` is
    /// never looked up as a host.
    pub fn parse(text: &str, base: &Path) -> Result<Self, BadSeed> {
        let text = text.trim();
        if text == "-" {
            return Ok(Self::Stdin);
        }
        let path = base.join(text);
        let is_file = path.metadata().is_ok_and(|metadata| !metadata.is_dir());
        if is_file || looks_like_a_path(text) {
            return Ok(Self::File(std::path::absolute(&path).unwrap_or(path)));
        }
        parse_url(text).map(Self::Url)
    }

    fn seeds(self, column: Option<&Column>, memory_limit: u64) -> Seeds {
        let reader = match self {
            Self::Url(url) => return Box::new(iter::once(Ok(Seed { url, trusted: true }))),
            Self::File(path) => Reader::open(&path),
            Self::Stdin => Reader::stdin(),
        };
        reader
            .and_then(|reader| check_window(reader, memory_limit))
            .and_then(|reader| read_file(reader, column))
            .unwrap_or_else(|error| Box::new(iter::once(Err(error))))
    }
}

/// Shows no user name or password. [`Source::parse`] reads it back.
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => without_login(url).fmt(formatter),
            Self::File(path) => path.display().fmt(formatter),
            Self::Stdin => formatter.write_str("-"),
        }
    }
}

/// The seeds of all `sources` in order. A list is opened when its turn comes and is never held
/// whole; a line that is no URL is logged as a warning and passed over.
pub fn read(sources: Vec<Source>) -> Seeds {
    read_with_column(sources, None)
}

/// As [`read`], with the column to take from each file that is a table.
pub fn read_with_column(sources: Vec<Source>, column: Option<Column>) -> Seeds {
    read_within(sources, column, crate::memory::default_limit())
}

/// As [`read_with_column`], for a crawl with this `memory_limit`. A compressed list that would
/// take more than a quarter of it to read is an error.
pub fn read_within(sources: Vec<Source>, column: Option<Column>, memory_limit: u64) -> Seeds {
    Box::new(
        sources.into_iter().flat_map(move |source| source.seeds(column.as_ref(), memory_limit)),
    )
}

/// Nothing is fetched while seeds are read, so the requests' share of the limit is free.
fn check_window(reader: Reader, memory_limit: u64) -> io::Result<Reader> {
    let least = reader.window().saturating_mul(4);
    if least > memory_limit.max(MIN_MEMORY_LIMIT) {
        let message = format!(
            "{} was compressed with a long window and needs a memory_limit of {} MiB; raise the limit, or decompress it first",
            reader.name(),
            least.div_ceil(1 << 20)
        );
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok(reader)
}

/// The seeds of one list, table, sitemap or HTML file, which is known by how it starts.
/// Without `column`, a table in which several columns hold URLs is an error.
pub fn read_file(mut reader: Reader, column: Option<&Column>) -> io::Result<Seeds> {
    let mut head = reader.peek()?;
    if head.starts_with(b"PK\x03\x04") {
        let message = format!(
            "{} is a workbook or a zip archive; save it as CSV, or unpack it",
            reader.name()
        );
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    if let Some(scanner) = Scanner::for_head(&head) {
        return Ok(Box::new(Markup::new(reader, scanner)));
    }
    if head.len() == BLOCK_BYTES {
        head.truncate(memchr::memrchr2(b'\n', b'\r', &head).unwrap_or(BLOCK_BYTES));
    }
    Ok(match Layout::detect(reader.name(), &head, column)? {
        Some(layout) => Box::new(Table::new(reader, layout)),
        None => Box::new(List::new(reader)),
    })
}

fn looks_like_a_path(text: &str) -> bool {
    let first = text.split('/').next().unwrap_or_default().to_ascii_lowercase();
    if text.is_empty() || first.contains([':', '@']) || first == "localhost" {
        return false;
    }
    first.starts_with('.')
        || first.rsplit_once('.').is_none_or(|(_, end)| LIST_EXTENSIONS.contains(&end))
}

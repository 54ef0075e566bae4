//! What the commands that read a stored crawl share.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::PathBuf;

use serde::Serialize;

use super::exit::Failure;
use super::text::printable;
use crate::inspect::StoredCrawl;

/// The crawl that a command is about.
#[derive(clap::Args)]
pub(super) struct Stored {
    /// The crawl's directory
    #[arg(value_name = "DIR")]
    pub directory: PathBuf,
}

impl Stored {
    pub fn open(&self) -> Result<StoredCrawl, Failure> {
        Ok(StoredCrawl::open(&self.directory)?)
    }
}

/// Stdout for many lines. Flush it, or a failed last write goes unnoticed.
pub(super) fn buffered_stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// `value` as JSON on one line that is safe to show in a terminal.
pub(super) fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    out.write_all(printable(&serde_json::to_string(value)?).as_bytes())
}

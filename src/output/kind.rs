use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};

use serde::{Deserialize, Serialize};

use super::options::OutputOptions;
use crate::layout::CrawlDir;
use crate::process::PageResult;
use crate::store::{Error, FileSet, Position, Unsynced};
use crate::urldb::JournalOffset;

/// Appends its part of each result to files that only grow.
pub trait Output: Send {
    /// Takes the result that is a URL's record. `source` is the URL's entry in the journal.
    fn write(&mut self, result: &PageResult, source: JournalOffset) -> Result<(), Error>;

    /// Takes a redirect that is followed in place, and so has no record.
    fn write_hop(&mut self, _result: &PageResult) -> Result<(), Error> {
        Ok(())
    }

    /// Notes what a checkpoint must sync, and returns where the files then end.
    fn mark(&mut self, unsynced: &mut Unsynced) -> Result<Position, Error>;
}

/// Opens an output's files, cut back to a position.
type Open = fn(&CrawlDir, Position, &OutputOptions) -> Result<Box<dyn Output>, Error>;

/// All that a crawl, a resume and a cluster need to know of one output.
pub struct OutputKind {
    /// Its key in the manifest.
    pub name: &'static str,
    /// Its number in a cluster's streams, or `None` if its files stay on each node.
    pub stream_id: Option<u8>,
    pub is_wanted: fn(&OutputOptions) -> bool,
    pub files: fn(&CrawlDir) -> FileSet,
    pub open: Open,
    /// Whether the rest of a file is what this output appends, possibly torn.
    pub is_own_tail: fn(&mut BufReader<File>) -> io::Result<bool>,
}

/// How much of each output a checkpoint holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputMark(BTreeMap<String, Position>);

impl OutputMark {
    pub fn end(&self, kind: &OutputKind) -> Position {
        self.0.get(kind.name).copied().unwrap_or_default()
    }

    pub fn set(&mut self, kind: &OutputKind, end: Position) {
        self.0.insert(kind.name.to_owned(), end);
    }
}

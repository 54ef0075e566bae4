use serde::{Deserialize, Serialize};

use super::tail::{self, IsOwn};
use super::{Access, AppendFile, Error, Unsynced, create_dir, remove_if_present};
use crate::disk::PinnedPath;

/// Numbered files in one directory, such as `warc/00000.warc.gz`.
#[derive(Clone, Debug)]
pub struct Series {
    pub dir: PinnedPath,
    pub extension: &'static str,
}

impl Series {
    pub fn name(&self, file: u32) -> String {
        format!("{file:05}.{}", self.extension)
    }

    pub fn path(&self, file: u32) -> PinnedPath {
        self.dir.join(self.name(file))
    }

    /// The files that hold nothing up to `committed`.
    fn unsaved(&self, committed: Position) -> Vec<PinnedPath> {
        let first = committed.file + u32::from(committed.bytes > 0);
        (first..).map(|file| self.path(file)).take_while(PinnedPath::exists).collect()
    }
}

/// One file, or a series of them.
#[derive(Clone, Debug)]
pub enum FileSet {
    Single(PinnedPath),
    Series(Series),
}

impl FileSet {
    /// File number `file` of the set.
    pub fn file(&self, file: u32) -> PinnedPath {
        match self {
            Self::Single(path) => path.clone(),
            Self::Series(series) => series.path(file),
        }
    }

    /// The one file or directory that holds them all.
    pub fn path(&self) -> &PinnedPath {
        match self {
            Self::Single(path) => path,
            Self::Series(series) => &series.dir,
        }
    }

    /// [`tail::check`] for all that opening the files at `committed` would cut or remove.
    pub fn check_tail(&self, committed: Position, is_own: IsOwn<'_>) -> Result<(), Error> {
        tail::check(&self.file(committed.file), committed, is_own)?;
        let Self::Series(series) = self else { return Ok(()) };
        let whole = |path| tail::check(path, Position::default(), is_own);
        series.unsaved(committed).iter().try_for_each(whole)
    }
}

/// The end of a series: earlier files are whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub file: u32,
    pub bytes: u64,
    /// See [`AppendFile::end_hash`]. Format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_hash: Option<u64>,
}

impl Position {
    /// The end of a single file.
    pub fn at(bytes: u64) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Marks `last`, which is file number `file`. See [`AppendFile::mark`].
    pub fn mark(file: u32, last: &mut AppendFile, unsynced: &mut Unsynced) -> Result<Self, Error> {
        Ok(Self { file, bytes: last.mark(unsynced)?, end_hash: Some(last.end_hash()?) })
    }
}

/// Appends to the last file of a series.
#[derive(Debug)]
pub struct Rotating {
    series: Series,
    number: u32,
    current: AppendFile,
    /// Files closed since the last mark.
    closed: Vec<PinnedPath>,
}

impl Rotating {
    /// Cuts the series back to `committed`.
    pub fn open(series: Series, committed: Position) -> Result<Self, Error> {
        create_dir(&series.dir)?;
        // Last to first, so that a stop half way leaves no gap to hide the rest.
        series.unsaved(committed).iter().rev().try_for_each(remove_if_present)?;
        let current =
            AppendFile::open(series.path(committed.file), committed.bytes, Access::Write)?;
        Ok(Self { series, number: committed.file, current, closed: Vec::new() })
    }

    pub fn current(&mut self) -> &mut AppendFile {
        &mut self.current
    }

    pub fn current_name(&self) -> String {
        self.series.name(self.number)
    }

    /// Closes the current file; the next appears when it is first written to.
    pub fn rotate(&mut self) -> Result<(), Error> {
        self.current.flush()?;
        self.closed.push(self.current.path().clone());
        self.number += 1;
        self.current = AppendFile::open(self.series.path(self.number), 0, Access::Write)?;
        Ok(())
    }

    /// See [`AppendFile::mark`].
    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<Position, Error> {
        for path in self.closed.drain(..) {
            unsynced.add(&path);
            unsynced.add(&self.series.dir);
        }
        Position::mark(self.number, &mut self.current, unsynced)
    }
}

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Access, AppendFile, Error, Unsynced, create_dir, remove_if_present};

/// Numbered files in one directory, such as `warc/00000.warc.gz`.
#[derive(Clone, Debug)]
pub struct Series {
    pub dir: PathBuf,
    pub extension: &'static str,
}

impl Series {
    pub fn name(&self, file: u32) -> String {
        format!("{file:05}.{}", self.extension)
    }

    pub fn path(&self, file: u32) -> PathBuf {
        self.dir.join(self.name(file))
    }
}

/// The end of a series: earlier files are whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub file: u32,
    pub bytes: u64,
}

/// Appends to the last file of a series.
#[derive(Debug)]
pub struct Rotating {
    series: Series,
    number: u32,
    current: AppendFile,
    /// Files closed since the last mark.
    closed: Vec<PathBuf>,
}

impl Rotating {
    /// Cuts the series back to `committed`.
    pub fn open(series: Series, committed: Position) -> Result<Self, Error> {
        create_dir(&series.dir)?;
        let first_unsaved = committed.file + u32::from(committed.bytes > 0);
        let unsaved = (first_unsaved..).take_while(|&file| series.path(file).exists());
        // Last to first, so that a stop half way leaves no gap to hide the rest.
        for file in unsaved.collect::<Vec<_>>().into_iter().rev() {
            remove_if_present(&series.path(file))?;
        }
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
        self.closed.push(self.current.path().to_owned());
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
        Ok(Position { file: self.number, bytes: self.current.mark(unsynced)? })
    }
}

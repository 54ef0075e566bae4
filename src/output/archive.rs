//! The files `warc/NNNNN.warc.gz`, each of which begins with a warcinfo record.

use std::path::PathBuf;

use flate2::bufread::GzDecoder;

use super::capture::warcinfo;
use super::kind::{Output, OutputKind, OutputMark};
use super::torn;
use crate::layout::CrawlDir;
use crate::process::PageResult;
use crate::store::{Error, FileSet, OnPath, Position, Rotating, Series, Unsynced};
use crate::urldb::JournalOffset;

pub const WARC: OutputKind = OutputKind {
    name: "warc",
    stream_id: None,
    is_wanted: |options| options.warc,
    files: |dir| FileSet::Series(series(dir)),
    open: |dir, end, options| {
        let files = Rotating::open(series(dir), end)?;
        Ok(Box::new(Archive { files, rotate_size: options.rotate_size }))
    },
    is_own_tail: |tail| {
        let record = b"WARC/1.1\r\nWARC-Type: ";
        Ok(torn::is_zeros(tail)?
            || torn::has_magic(tail, b"\x1f\x8b")? && torn::begins_as(GzDecoder::new(tail), record))
    },
};

fn series(dir: &CrawlDir) -> Series {
    Series { dir: dir.root().join("warc"), extension: "warc.gz" }
}

/// Each file of the archive that ends at `mark`, with its length there.
pub fn committed_archives(dir: &CrawlDir, mark: &OutputMark) -> Result<Vec<(PathBuf, u64)>, Error> {
    let (series, end) = (series(dir), mark.end(&WARC));
    let mut files = Vec::new();
    for number in 0..=end.file {
        let path = series.path(number);
        let length = if number == end.file { end.bytes } else { path.len().on("read", &path)? };
        files.extend((length > 0).then(|| (path.shown().into(), length)));
    }
    Ok(files)
}

struct Archive {
    files: Rotating,
    rotate_size: u64,
}

impl Output for Archive {
    fn write(&mut self, result: &PageResult, _: JournalOffset) -> Result<(), Error> {
        self.write_hop(result)
    }

    /// The records of one exchange all go to one file.
    fn write_hop(&mut self, result: &PageResult) -> Result<(), Error> {
        let Some(records) = &result.warc_records else { return Ok(()) };
        if self.files.current().len() == 0 {
            let name = self.files.current_name();
            warcinfo(&name, &mut |bytes| self.files.current().append(bytes))?;
        }
        let file = self.files.current();
        records.for_each(|block| file.append(block))?;
        if file.len() >= self.rotate_size { self.files.rotate() } else { Ok(()) }
    }

    fn mark(&mut self, unsynced: &mut Unsynced) -> Result<Position, Error> {
        self.files.mark(unsynced)
    }
}

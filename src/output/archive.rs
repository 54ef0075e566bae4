use std::io::{self, BufRead};

use flate2::bufread::GzDecoder;

use super::capture::warcinfo;
use super::torn;
use crate::disk::PinnedPath;
use crate::store::{Error, Position, Rotating, Series, Spool, Unsynced};

pub fn warc_series(dir: &PinnedPath) -> Series {
    Series { dir: dir.join("warc"), extension: "warc.gz" }
}

/// Whether `tail` begins as a record of this archive does.
pub(super) fn is_own_tail(tail: &mut impl BufRead) -> io::Result<bool> {
    let expected = b"WARC/1.1\r\nWARC-Type: ";
    Ok(torn::is_zeros(tail)?
        || torn::has_magic(tail, b"\x1f\x8b")? && torn::begins_as(GzDecoder::new(tail), expected))
}

/// The files `warc/NNNNN.warc.gz`, each of which begins with a warcinfo record.
#[derive(Debug)]
pub struct Archive {
    files: Rotating,
    rotate_size: u64,
}

impl Archive {
    pub fn open(dir: &PinnedPath, end: Position, rotate_size: u64) -> Result<Self, Error> {
        Ok(Self { files: Rotating::open(warc_series(dir), end)?, rotate_size })
    }

    /// Appends finished records, all to one file.
    pub fn append(&mut self, records: &Spool) -> Result<(), Error> {
        let name = self.files.current_name();
        let file = self.files.current();
        if file.len() == 0 {
            warcinfo(&name, &mut |bytes| file.append(bytes))?;
        }
        records.for_each(|block| file.append(block))?;
        if file.len() >= self.rotate_size { self.files.rotate() } else { Ok(()) }
    }

    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<Position, Error> {
        self.files.mark(unsynced)
    }
}

//! Checks that what lies past a file's saved length is the crawl's own uncommitted work, before a
//! resume cuts it off.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use twox_hash::XxHash3_64;

use super::{Error, OnPath, Position};
use crate::disk::{Open, PinnedPath};

/// How much of the end of a file's saved part is hashed.
const HASHED: u64 = 4096;

/// Says whether the bytes from here to the end of a file are what its writer appends, possibly torn.
pub type IsOwn<'a> = &'a dyn Fn(&mut BufReader<File>) -> io::Result<bool>;

pub(super) fn end_hash<E>(
    length: u64,
    read_at: impl FnOnce(u64, &mut [u8]) -> Result<(), E>,
) -> Result<u64, E> {
    let mut end = vec![0; length.min(HASHED) as usize];
    read_at(length - end.len() as u64, &mut end).map(|()| XxHash3_64::oneshot(&end))
}

/// The length of a file, which must be at least `saved`.
pub fn require_length(path: &PinnedPath, saved: u64) -> Result<u64, Error> {
    let found = path.len().on("read", path)?;
    if found < saved {
        let detail = format!("it has {found} of the {saved} bytes that were saved");
        return Err(Error::Damaged { path: path.shown().into(), detail });
    }
    Ok(found)
}

/// Fails unless cutting `path` back to `saved` removes only bytes that pass `is_own`.
pub fn check(path: &PinnedPath, saved: Position, is_own: IsOwn<'_>) -> Result<(), Error> {
    if require_length(path, saved.bytes)? == saved.bytes {
        return Ok(());
    }
    let has_own_tail = |mut file: File| {
        let hash = end_hash(saved.bytes, |offset, out| file.read_exact_at(out, offset))?;
        file.seek(SeekFrom::Start(saved.bytes))?;
        Ok(saved.end_hash.is_none_or(|saved| saved == hash) && is_own(&mut BufReader::new(file))?)
    };
    match path.open(Open::Read).and_then(has_own_tail).on("read", path)? {
        true => Ok(()),
        false => Err(Error::ForeignBytes { path: path.shown().into(), saved: saved.bytes }),
    }
}

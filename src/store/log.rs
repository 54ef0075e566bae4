use twox_hash::XxHash3_64;

use super::{Access, AppendFile, Error, Unsynced};
use crate::disk::PinnedPath;

const HEADER: usize = 8;
/// No payload is longer, so a damaged length cannot ask for much memory.
const MAX_PAYLOAD: usize = 8 << 20;

fn checksum(offset: u64, payload: &[u8]) -> u32 {
    (XxHash3_64::oneshot(payload) ^ offset) as u32
}

/// An append-only file of checksummed records, each known by its offset.
#[derive(Debug)]
pub struct Log {
    file: AppendFile,
}

impl Log {
    pub fn open(path: PinnedPath, committed: u64, access: Access) -> Result<Self, Error> {
        AppendFile::open(path, committed, access).map(|file| Self { file })
    }

    pub fn len(&self) -> u64 {
        self.file.len()
    }

    /// Appends, as one record, what `write` adds to its buffer. Returns the record's offset.
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<u64, Error> {
        let offset = self.len();
        self.file.append_with(|buffer| {
            let start = buffer.len();
            buffer.extend([0; HEADER]);
            write(buffer);
            let (header, payload) = buffer[start..].split_at_mut(HEADER);
            assert!(payload.len() <= MAX_PAYLOAD, "a log record is bounded by its writer");
            header[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
            header[4..].copy_from_slice(&checksum(offset, payload).to_le_bytes());
        })?;
        Ok(offset)
    }

    /// See [`AppendFile::mark`].
    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<u64, Error> {
        self.file.mark(unsynced)
    }

    /// The error for a record that makes no sense.
    pub fn damaged(&self, offset: u64) -> Error {
        let detail = format!("the record at byte {offset} fails its check");
        Error::Damaged { path: self.file.path().shown().into(), detail }
    }
}

/// Reads one log's records through a window, so that neighbours cost one system call.
#[derive(Debug)]
pub struct LogReader {
    window: Vec<u8>,
    start: u64,
    read_ahead: usize,
    next: u64,
}

impl LogReader {
    /// A reader for records here and there.
    pub fn random() -> Self {
        Self { window: Vec::new(), start: 0, read_ahead: 2 << 10, next: 0 }
    }

    /// A reader for every record from `offset` on.
    pub fn sequential(offset: u64) -> Self {
        Self { read_ahead: 128 << 10, next: offset, ..Self::random() }
    }

    /// The payload of the record at `offset`.
    pub fn read(&mut self, log: &Log, offset: u64) -> Result<&[u8], Error> {
        let header = self.bytes(log, offset, HEADER)?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| header[at + index]));
        let (length, expected) = (word(0) as usize, word(4));
        if length > MAX_PAYLOAD {
            return Err(log.damaged(offset));
        }
        self.next = offset + (HEADER + length) as u64;
        let payload = &self.bytes(log, offset, HEADER + length)?[HEADER..];
        if checksum(offset, payload) == expected { Ok(payload) } else { Err(log.damaged(offset)) }
    }

    /// The offset and payload of the record after the last one read.
    pub fn next(&mut self, log: &Log) -> Result<Option<(u64, &[u8])>, Error> {
        let offset = self.next;
        if offset >= log.len() {
            return Ok(None);
        }
        self.read(log, offset).map(|payload| Some((offset, payload)))
    }

    fn bytes(&mut self, log: &Log, offset: u64, length: usize) -> Result<&[u8], Error> {
        let available = log.len().saturating_sub(offset);
        if length as u64 > available {
            return Err(log.damaged(offset));
        }
        if offset < self.start || offset + length as u64 > self.start + self.window.len() as u64 {
            let mut window = std::mem::take(&mut self.window);
            window.resize(available.min(length.max(self.read_ahead) as u64) as usize, 0);
            log.file.read_at(offset, &mut window)?;
            (self.window, self.start) = (window, offset);
        }
        Ok(&self.window[(offset - self.start) as usize..][..length])
    }
}

/// Takes a little-endian number of `width` bytes off the front of a record.
pub fn take_number(bytes: &mut &[u8], width: usize) -> Option<u64> {
    let mut number = [0; 8];
    number[..width].copy_from_slice(bytes.split_off(..width)?);
    Some(u64::from_le_bytes(number))
}

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::{Error, OnPath, Unsynced, tail};
use crate::disk::{Open, PinnedPath};

const BUFFER: usize = 64 << 10;

/// Whether files are opened by the one process that owns the crawl, or only looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// A buffered file that only grows, and that a resume cuts back to its committed length.
#[derive(Debug)]
pub struct AppendFile {
    path: PinnedPath,
    /// `None` until there is something to write.
    file: Option<File>,
    buffer: Vec<u8>,
    written: u64,
    synced: u64,
}

impl AppendFile {
    /// Opens the first `committed` bytes of `path`. A writer discards the rest.
    pub fn open(path: PinnedPath, committed: u64, access: Access) -> Result<Self, Error> {
        let file = match path.open(if access == Access::Write { Open::Update } else { Open::Read })
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened.on("open", &path)?),
        };
        let found = tail::require_length(&path, committed)?;
        if let Some(file) = file.as_ref().filter(|_| access == Access::Write && found > committed) {
            file.set_len(committed).on("cut back", &path)?;
        }
        Ok(Self { path, file, buffer: Vec::new(), written: committed, synced: committed })
    }

    pub fn path(&self) -> &PinnedPath {
        &self.path
    }

    pub fn len(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        bytes.chunks(BUFFER).try_for_each(|piece| self.append_with(|buffer| buffer.extend(piece)))
    }

    /// Appends what `write` adds to the end of the buffer that it is given.
    pub fn append_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<(), Error> {
        write(&mut self.buffer);
        if self.buffer.len() >= BUFFER { self.flush() } else { Ok(()) }
    }

    /// Hands the buffer to the operating system, creating the file if need be. It is an error if
    /// anything else has replaced or resized the file.
    pub fn flush(&mut self) -> Result<(), Error> {
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(self.path.open(Open::Create).on("open", &self.path)?),
        };
        if !self.path.leads_to(file) || self.path.len().on("read", &self.path)? != self.written {
            return Err(Error::Replaced { path: self.path.shown().into() });
        }
        file.write_all_at(&self.buffer, self.written).on("write", &self.path)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        self.buffer.shrink_to(4 * BUFFER);
        Ok(())
    }

    /// Notes in `unsynced` what a checkpoint must sync for the returned length to be durable.
    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<u64, Error> {
        if self.len() > self.synced {
            self.flush()?;
            unsynced.add(&self.path);
            if self.synced == 0 {
                unsynced.add(&self.path.parent());
            }
            self.synced = self.written;
        }
        Ok(self.synced)
    }

    /// The hash by which [`tail::check`] knows that the file still ends here.
    pub fn end_hash(&self) -> Result<u64, Error> {
        tail::end_hash(self.len(), |offset, out| self.read_at(offset, out))
    }

    /// Fills `out` from `offset`, which with its length must lie within [`Self::len`].
    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<(), Error> {
        let on_disk = self.written.saturating_sub(offset).min(out.len() as u64) as usize;
        let (from_file, from_buffer) = out.split_at_mut(on_disk);
        if let Some(file) = &self.file {
            file.read_exact_at(from_file, offset).on("read", &self.path)?;
        }
        let start = offset.saturating_sub(self.written) as usize;
        from_buffer.copy_from_slice(&self.buffer[start..start + from_buffer.len()]);
        Ok(())
    }
}

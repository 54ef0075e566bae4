use std::fs::File;
use std::io::Write;

use super::{BLOCK_BYTES, Block, Run, RunInfo, SLOTS, home, homes};
use crate::disk::{Open, PinnedPath};
use crate::visited::Error;
use crate::visited::entry::Entry;
use crate::visited::fingerprint::random;

/// A durable run is synced as it grows, so that no single sync can hold up an exit.
const SYNC_BLOCKS: u64 = (32 << 20) / BLOCK_BYTES as u64;

/// Whether files must outlast the process and a power cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Durable,
    Scratch,
}

impl Durability {
    pub fn sync_directory(self, dir: &PinnedPath) -> Result<(), Error> {
        match self {
            Self::Durable => dir.sync().map_err(Error::io(dir)),
            Self::Scratch => Ok(()),
        }
    }
}

/// Writes a run from ascending entries. Dropped before [`Self::finish`], it removes its file.
pub struct RunWriter<'a> {
    dir: &'a PinnedPath,
    durability: Durability,
    file: File,
    path: PinnedPath,
    finished: bool,
    /// `blocks` counts those that are sealed, and so is the number of the open one.
    info: RunInfo,
    homes: u64,
    buffer: &'a mut [Block],
    /// The open block's index in `buffer`, and its next free slot.
    open: usize,
    slot: usize,
    synced_blocks: u64,
}

impl<'a> RunWriter<'a> {
    /// Starts a run that will be given exactly `entries`.
    pub fn create(
        dir: &'a PinnedPath,
        durability: Durability,
        entries: u64,
        buffer: &'a mut [Block],
    ) -> Result<Self, Error> {
        let info = RunInfo { id: random(), entries, blocks: 0 };
        let path = info.path(dir);
        let file = path.open(Open::CreateNew).map_err(Error::io(&path))?;
        bytemuck::fill_zeroes(buffer);
        Ok(Self {
            dir,
            durability,
            file,
            path,
            finished: false,
            info,
            homes: homes(entries),
            buffer,
            open: 0,
            slot: 0,
            synced_blocks: 0,
        })
    }

    #[inline]
    pub fn push(&mut self, entry: &Entry) -> Result<(), Error> {
        let home = home(entry.fingerprint(), self.homes);
        while self.slot == SLOTS || self.info.blocks < home {
            self.seal()?;
        }
        self.buffer[self.open].entries[self.slot] = *entry;
        self.slot += 1;
        Ok(())
    }

    /// Completes the file and, if it is durable, syncs it and its name.
    pub fn finish(mut self) -> Result<Run, Error> {
        while self.slot > 0 || self.info.blocks < self.homes {
            self.seal()?;
        }
        self.flush()?;
        self.sync()?;
        self.durability.sync_directory(self.dir)?;
        let run = Run::open(self.dir, self.info)?;
        self.finished = true;
        Ok(run)
    }

    fn seal(&mut self) -> Result<(), Error> {
        let block = &mut self.buffer[self.open];
        block.checksum = block.expected_checksum(self.info.id, self.info.blocks);
        self.info.blocks += 1;
        self.open += 1;
        self.slot = 0;
        if self.open == self.buffer.len() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        let sealed = &mut self.buffer[..std::mem::take(&mut self.open)];
        self.file.write_all(bytemuck::cast_slice(sealed)).map_err(Error::io(&self.path))?;
        bytemuck::fill_zeroes(sealed);
        if self.info.blocks - self.synced_blocks >= SYNC_BLOCKS { self.sync() } else { Ok(()) }
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.synced_blocks = self.info.blocks;
        match self.durability {
            Durability::Durable => self.file.sync_data().map_err(Error::io(&self.path)),
            Durability::Scratch => Ok(()),
        }
    }
}

impl Drop for RunWriter<'_> {
    fn drop(&mut self) {
        if !self.finished {
            // If this fails, the next open removes the file.
            let _ = self.path.remove();
        }
    }
}

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use std::sync::Arc;

use super::{Error, OnPath};
use crate::disk::PinnedPath;

/// Bytes of any amount in bounded memory: past a limit they go to a nameless temporary file.
///
/// They come back in blocks that never split what one `push` added.
#[derive(Debug)]
pub struct Spool {
    dir: Arc<PinnedPath>,
    limit: usize,
    /// Holds the earlier blocks, whose lengths are in `blocks`.
    file: Option<File>,
    blocks: Vec<u32>,
    last: Vec<u8>,
    len: u64,
}

impl Spool {
    pub fn new(dir: Arc<PinnedPath>, limit: usize) -> Self {
        Self { dir, limit, file: None, blocks: Vec::new(), last: Vec::new(), len: 0 }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_in_memory(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Adds `pieces` as one unit.
    #[inline]
    pub fn push(&mut self, pieces: &[&[u8]]) -> Result<(), Error> {
        let added: usize = pieces.iter().map(|piece| piece.len()).sum();
        if self.last.len() + added > self.last.capacity() {
            self.make_room(added).on("write a temporary file in", &self.dir)?;
        }
        pieces.iter().for_each(|piece| self.last.extend_from_slice(piece));
        self.len += added as u64;
        Ok(())
    }

    /// Adds bytes that blocks may split anywhere.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        bytes.chunks(self.limit).try_for_each(|piece| self.push(&[piece]))
    }

    #[cold]
    fn make_room(&mut self, added: usize) -> io::Result<()> {
        if self.last.len() + added > self.limit && !self.last.is_empty() {
            let file = match &mut self.file {
                Some(file) => file,
                absent => absent.insert(self.dir.temp_file()?),
            };
            file.write_all(&self.last)?;
            self.blocks.push(self.last.len() as u32);
            self.last.clear();
        }
        let grown = (self.last.capacity() * 4).max(4096).min(self.limit);
        self.last.reserve_exact(added.max(grown.saturating_sub(self.last.len())));
        Ok(())
    }

    pub fn blocks(&self) -> Blocks<'_> {
        Blocks { spool: self, index: 0, offset: 0, buffer: Vec::new() }
    }

    /// Calls `take` with each block in order.
    pub fn for_each<E: From<Error>>(
        &self,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut blocks = self.blocks();
        while let Some(block) = blocks.next()? {
            take(block)?;
        }
        Ok(())
    }

    /// All the bytes at once; the caller must have the memory.
    pub fn into_vec(self) -> Result<Vec<u8>, Error> {
        if self.is_in_memory() {
            return Ok(self.last);
        }
        let mut all = Vec::with_capacity(self.len as usize);
        self.for_each(|block| all.write_all(block).on("read from", &self.dir))?;
        Ok(all)
    }
}

/// A spool's blocks, first to last.
pub struct Blocks<'a> {
    spool: &'a Spool,
    index: usize,
    offset: u64,
    buffer: Vec<u8>,
}

impl Blocks<'_> {
    pub fn next(&mut self) -> Result<Option<&[u8]>, Error> {
        let Spool { dir, file, blocks, last, .. } = self.spool;
        self.index += 1;
        let (Some(file), Some(&length)) = (file, blocks.get(self.index - 1)) else {
            return Ok((self.index == blocks.len() + 1).then_some(last));
        };
        self.buffer.resize(length as usize, 0);
        file.read_exact_at(&mut self.buffer, self.offset).on("read a temporary file in", dir)?;
        self.offset += u64::from(length);
        Ok(Some(&self.buffer))
    }
}

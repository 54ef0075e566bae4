use std::io;
use std::sync::Arc;

use super::temp_file::TempFile;
use crate::disk::PinnedPath;
use crate::store::Error;

/// Bytes of any amount in bounded memory: past a limit they go to a temporary file.
///
/// They come back in blocks that never split what one `push` added.
#[derive(Debug)]
pub struct Spool {
    limit: usize,
    /// Holds the earlier blocks, whose lengths are in `blocks`.
    file: TempFile,
    blocks: Vec<u32>,
    last: Vec<u8>,
    len: u64,
}

impl Spool {
    pub fn new(dir: Arc<PinnedPath>, limit: usize) -> Self {
        Self { limit, file: TempFile::new(dir), blocks: Vec::new(), last: Vec::new(), len: 0 }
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
            self.make_room(added)?;
        }
        pieces.iter().for_each(|piece| self.last.extend_from_slice(piece));
        self.len += added as u64;
        Ok(())
    }

    /// Adds bytes that blocks may split anywhere.
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        bytes.chunks(self.limit).try_for_each(|piece| self.push(&[piece]))
    }

    /// Moves its bytes to the file if they take more memory than `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) -> Result<(), Error> {
        if self.last.len() > bytes {
            self.end_block()?;
        }
        self.last.shrink_to(bytes);
        Ok(())
    }

    fn end_block(&mut self) -> Result<(), Error> {
        self.file.append(&self.last)?;
        self.blocks.push(self.last.len() as u32);
        self.last.clear();
        Ok(())
    }

    #[cold]
    fn make_room(&mut self, added: usize) -> Result<(), Error> {
        if self.last.len() + added > self.limit && !self.last.is_empty() {
            self.end_block()?;
        }
        let grown = (self.last.capacity() * 4).max(1024).min(self.limit);
        self.last.reserve_exact(added.max(grown.saturating_sub(self.last.len())));
        Ok(())
    }

    /// Calls `take` with each block in order.
    pub fn for_each<E: From<Error>>(
        &self,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut offset, mut block) = (0, Vec::new());
        for &length in &self.blocks {
            block.resize(length as usize, 0);
            self.file.read_at(offset, &mut block)?;
            offset += u64::from(length);
            take(&block)?;
        }
        take(&self.last)
    }

    /// Copies the next block into `block`. `read` counts the blocks and bytes before it. Returns
    /// false after the last.
    pub fn next_block(&self, read: &mut (usize, u64), block: &mut Vec<u8>) -> Result<bool, Error> {
        match self.blocks.get(read.0) {
            Some(&length) => {
                block.resize(length as usize, 0);
                self.file.read_at(read.1, block)?;
            }
            None if read.0 == self.blocks.len() => block.clone_from(&self.last),
            None => return Ok(false),
        }
        *read = (read.0 + 1, read.1 + block.len() as u64);
        Ok(true)
    }

    /// All the bytes at once; the caller must have the memory.
    pub fn into_vec(self) -> Result<Vec<u8>, Error> {
        if self.is_in_memory() {
            return Ok(self.last);
        }
        let mut all = Vec::with_capacity(self.len as usize);
        all.resize(self.len as usize - self.last.len(), 0);
        self.file.read_at(0, &mut all)?;
        all.extend_from_slice(&self.last);
        Ok(all)
    }
}

/// An error holds the spool's own.
impl io::Write for Spool {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.append(bytes).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_come_back_whole_and_in_order_from_disk() {
        let mut spool = Spool::new(Arc::new((&std::env::temp_dir()).into()), 100);
        let units: Vec<String> = (0..200).map(|n| format!("{}\n", "x".repeat(n % 130))).collect();
        units.iter().for_each(|unit| spool.push(&[unit.as_bytes()]).unwrap());
        assert!(!spool.is_in_memory());
        let mut read = Vec::new();
        let take = |block: &[u8]| {
            assert!(block.ends_with(b"\n") && block.len() <= 130);
            read.extend_from_slice(block);
            Ok::<_, Error>(())
        };
        spool.for_each(take).unwrap();
        assert!(read == units.concat().as_bytes() && read == spool.into_vec().unwrap());
    }
}

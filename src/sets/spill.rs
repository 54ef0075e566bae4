//! Chains of blocks. Many share one temporary file, and a chain takes no memory.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};

use super::Error;
use crate::disk::will_read;
use crate::spill::TempFile;

/// `TMPDIR` if it is set, else `/var/tmp`, because `/tmp` is often kept in memory.
pub fn default_temp_dir() -> PathBuf {
    let on_disk = Path::new("/var/tmp");
    let is_writable = rustix::fs::access(on_disk, rustix::fs::Access::WRITE_OK).is_ok();
    if is_writable && std::env::var_os("TMPDIR").is_none() {
        on_disk.to_owned()
    } else {
        std::env::temp_dir()
    }
}

/// A file for chains in `dir`. It goes away with its last chain.
pub(super) fn spill_file(dir: &Path) -> Arc<TempFile> {
    Arc::new(TempFile::new(Arc::new(dir.into())))
}

/// A block is stored in pieces of this size, and a shorter one ends it.
const PIECE_BYTES: usize = 256 << 10;
/// A long chain takes this much of the file at a time, so that reading it back takes few seeks.
const EXTENT_BYTES: u64 = 1 << 20;

/// Where a piece is. In the file, each piece is followed by the link to the next of its chain.
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Link {
    offset: u64,
    /// Less than `len` if the piece is compressed.
    stored: u32,
    len: u32,
}

const LINK_BYTES: usize = size_of::<Link>();

impl Link {
    /// Where the link to the next piece is.
    fn end(self) -> u64 {
        self.offset + u64::from(self.stored)
    }
}

thread_local! {
    /// A piece as it is stored.
    static STORED: RefCell<Vec<u8>> =
        RefCell::new(vec![0; get_maximum_output_size(PIECE_BYTES) + LINK_BYTES]);
}

/// Blocks on disk, which come back whole and in order.
#[derive(Clone)]
pub(super) struct Chain {
    file: Arc<TempFile>,
    first_and_last: Option<(Link, Link)>,
    /// What is left of its latest extent.
    room: Range<u64>,
    bytes: u64,
}

impl Chain {
    pub fn new(file: &Arc<TempFile>) -> Self {
        Self { file: Arc::clone(file), first_and_last: None, room: 0..0, bytes: 0 }
    }

    /// The length of its blocks, before compression.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Adds a block of text. LZ4 leaves about a quarter of a list of URLs, and is quicker than a disk.
    pub fn append(&mut self, block: &[u8]) -> Result<(), Error> {
        STORED.with_borrow_mut(|packed| {
            pieces(block).try_for_each(|piece| match compress_into(piece, packed) {
                Ok(len) if len < piece.len() => self.write(&packed[..len], piece.len()),
                _ => self.write(piece, piece.len()),
            })
        })
    }

    /// Adds a block that is not worth compressing.
    pub fn append_plain(&mut self, block: &[u8]) -> Result<(), Error> {
        pieces(block).try_for_each(|piece| self.write(piece, piece.len()))
    }

    fn with_file<T>(&self, action: impl FnOnce(&File) -> io::Result<T>) -> Result<T, Error> {
        self.file
            .with(action)
            .map_err(|source| Error::Spill { dir: self.file.dir().shown().into(), source })
    }

    fn write(&mut self, stored: &[u8], len: usize) -> Result<(), Error> {
        let needed = (stored.len() + LINK_BYTES) as u64;
        if self.room.start + needed > self.room.end {
            let extent = (self.bytes / 16).min(EXTENT_BYTES).max(needed);
            let start = self.file.reserve(extent);
            self.room = start..start + extent;
        }
        let offset = self.room.start;
        self.room.start += needed;
        let link = Link { offset, stored: stored.len() as u32, len: len as u32 };
        self.with_file(|file| {
            if let Some((_, last)) = self.first_and_last {
                file.write_all_at(bytemuck::bytes_of(&link), last.end())?;
            }
            file.write_all_at(stored, offset)
        })?;
        self.first_and_last.get_or_insert((link, link)).1 = link;
        self.bytes += len as u64;
        Ok(())
    }

    /// Takes the first block off the chain and puts it in `block`. False if there is none.
    /// A clone of the chain still has it.
    pub fn pop(&mut self, block: &mut Vec<u8>) -> Result<bool, Error> {
        let mut end = 0;
        while let Some((first, last)) = self.first_and_last {
            let start = end;
            end += first.len as usize;
            block.resize(end, 0);
            let next =
                self.with_file(|file| read(file, first, first != last, &mut block[start..]))?;
            self.first_and_last = next.map(|next| (next, last));
            self.bytes -= u64::from(first.len);
            if end - start < PIECE_BYTES {
                break;
            }
        }
        Ok(end > 0)
    }
}

/// None for an empty block. The last is short, and so may be empty.
fn pieces(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (whole, last) = block.as_chunks::<PIECE_BYTES>();
    whole.iter().map(|piece| &piece[..]).chain((!block.is_empty()).then_some(last))
}

/// Fills `piece`, and returns the link that follows it.
fn read(file: &File, link: Link, has_next: bool, piece: &mut [u8]) -> io::Result<Option<Link>> {
    STORED.with_borrow_mut(|buffer| {
        let bytes = &mut buffer[..link.stored as usize + usize::from(has_next) * LINK_BYTES];
        file.read_exact_at(bytes, link.offset)?;
        let (stored, next) = bytes.split_at(link.stored as usize);
        let next = has_next.then(|| bytemuck::pod_read_unaligned::<Link>(next));
        if let Some(next) = next.filter(|next| next.offset != link.end() + LINK_BYTES as u64) {
            will_read(file, next.offset, EXTENT_BYTES);
        }
        if link.stored == link.len {
            piece.copy_from_slice(stored);
        } else {
            decompress_into(stored, piece).map_err(io::Error::other)?;
        }
        Ok(next)
    })
}

#[cfg(test)]
mod tests {
    use twox_hash::XxHash3_64;

    use super::*;

    #[test]
    fn blocks_of_any_size_come_back_whole_and_text_shrinks() {
        let text = |len| b"https://example.com/".iter().copied().cycle().take(len).collect();
        let noise =
            |len| (0..len).map(|n: usize| XxHash3_64::oneshot(&n.to_le_bytes()) as u8).collect();
        let lens = [1, PIECE_BYTES - 1, PIECE_BYTES, PIECE_BYTES + 1, 2 * PIECE_BYTES];
        for (blocks, shrinks) in [(lens.map(text), true), (lens.map(noise), false)] {
            let blocks: [Vec<u8>; 5] = blocks;
            let file = spill_file(&std::env::temp_dir());
            let mut chains = [Chain::new(&file), Chain::new(&file)];
            for block in &blocks {
                chains.iter_mut().for_each(|chain| chain.append(block).unwrap());
            }
            assert_eq!(file.reserve(0) < chains[0].bytes() / 2, shrinks);
            let mut read = Vec::new();
            for mut chain in chains {
                for block in &blocks {
                    assert!(chain.pop(&mut read).unwrap() && read == *block);
                }
                assert!(!chain.pop(&mut read).unwrap() && chain.bytes() == 0);
            }
        }
    }
}

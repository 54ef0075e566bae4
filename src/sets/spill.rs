//! Temporary files. Many chains of blocks share one file, and a chain takes no memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::Error;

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

/// A file that is made on the first write. It has no name, so it goes away with its last chain or
/// with the process, however that ends.
pub(super) struct SpillFile {
    dir: PathBuf,
    file: OnceLock<File>,
    len: AtomicU64,
}

impl SpillFile {
    pub fn new(dir: &Path) -> Arc<Self> {
        Arc::new(Self { dir: dir.to_owned(), file: OnceLock::new(), len: AtomicU64::new(0) })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn with<T>(&self, action: impl FnOnce(&File) -> io::Result<T>) -> Result<T, Error> {
        let file = match self.file.get() {
            Some(file) => Ok(file),
            None => tempfile::tempfile_in(&self.dir).map(|file| self.file.get_or_init(|| file)),
        };
        file.and_then(action).map_err(|source| Error::Spill { dir: self.dir.clone(), source })
    }
}

/// Where a block is. In the file, each block is followed by the link to the next of its chain.
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Link {
    offset: u64,
    len: u64,
}

const LINK_BYTES: usize = size_of::<Link>();

/// Blocks on disk, which come back whole and in order.
#[derive(Clone)]
pub(super) struct Chain {
    file: Arc<SpillFile>,
    first_and_last: Option<(Link, Link)>,
    bytes: u64,
}

impl Chain {
    pub fn new(file: &Arc<SpillFile>) -> Self {
        Self { file: Arc::clone(file), first_and_last: None, bytes: 0 }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn append(&mut self, block: &[u8]) -> Result<(), Error> {
        if block.is_empty() {
            return Ok(());
        }
        let len = block.len() as u64;
        let offset = self.file.len.fetch_add(len + LINK_BYTES as u64, Ordering::Relaxed);
        let link = Link { offset, len };
        self.file.with(|file| {
            if let Some((_, last)) = self.first_and_last {
                file.write_all_at(bytemuck::bytes_of(&link), last.offset + last.len)?;
            }
            file.write_all_at(block, offset)
        })?;
        self.first_and_last.get_or_insert((link, link)).1 = link;
        self.bytes += len;
        Ok(())
    }

    /// Takes the first block off the chain and puts it in `block`. False if there is none.
    /// A clone of the chain still has it.
    pub fn pop(&mut self, block: &mut Vec<u8>) -> Result<bool, Error> {
        let Some((first, last)) = self.first_and_last else { return Ok(false) };
        let len = first.len as usize;
        block.resize(if first == last { len } else { len + LINK_BYTES }, 0);
        self.file.with(|file| file.read_exact_at(block, first.offset))?;
        self.first_and_last =
            (first != last).then(|| (bytemuck::pod_read_unaligned(&block[len..]), last));
        self.bytes -= first.len;
        block.truncate(len);
        Ok(true)
    }
}

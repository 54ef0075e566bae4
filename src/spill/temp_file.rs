use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::disk::PinnedPath;
use crate::store::{Error, OnPath};

/// Freeing a larger file can wait on the disk for a second, so a thread of its own does it.
const SLOW_TO_CLOSE: u64 = 32 << 20;

/// A temporary file that is made on the first write. Threads may share it.
#[derive(Debug)]
pub struct TempFile {
    dir: Arc<PinnedPath>,
    file: OnceLock<File>,
    reserved: AtomicU64,
}

impl TempFile {
    pub fn new(dir: Arc<PinnedPath>) -> Self {
        Self { dir, file: OnceLock::new(), reserved: AtomicU64::new(0) }
    }

    pub fn dir(&self) -> &Arc<PinnedPath> {
        &self.dir
    }

    /// Sets `bytes` aside at the end, and returns their offset.
    pub fn reserve(&self, bytes: u64) -> u64 {
        self.reserved.fetch_add(bytes, Ordering::Relaxed)
    }

    pub fn with<T>(&self, action: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        match self.file.get() {
            Some(file) => action(file),
            None => self.dir.temp_file().and_then(|file| action(self.file.get_or_init(|| file))),
        }
    }

    /// Writes `bytes` at the end, and returns their offset.
    pub fn append(&self, bytes: &[u8]) -> Result<u64, Error> {
        let offset = self.reserve(bytes.len() as u64);
        self.write_at(offset, bytes).map(|()| offset)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.with(|file| file.write_all_at(bytes, offset))
            .on("write a temporary file in", &self.dir)
    }

    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<(), Error> {
        self.with(|file| file.read_exact_at(out, offset)).on("read a temporary file in", &self.dir)
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        if let Some(file) = self.file.take().filter(|_| *self.reserved.get_mut() > SLOW_TO_CLOSE) {
            _ = std::thread::Builder::new().name("close".into()).spawn(|| drop(file));
        }
    }
}

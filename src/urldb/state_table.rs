use std::fs::File;
use std::os::unix::fs::FileExt;

use std::sync::Arc;
use std::{io, mem};

use foldhash::HashMap;

use super::ids::UrlId;
use super::status::UrlStatus;
use crate::disk::{Open, PinnedPath};
use crate::store::{Error, OnPath};

/// Statuses that the file does not hold yet.
#[derive(Debug, Default)]
pub struct Changes {
    /// The number of the first appended status.
    base: u64,
    appended: Vec<UrlStatus>,
    replaced: HashMap<u64, UrlStatus>,
}

impl Changes {
    fn after(base: u64) -> Self {
        Self { base, ..Self::default() }
    }

    fn end(&self) -> u64 {
        self.base + self.appended.len() as u64
    }

    fn get(&self, number: u64) -> Option<UrlStatus> {
        match number.checked_sub(self.base) {
            Some(index) => self.appended.get(index as usize).copied(),
            None => self.replaced.get(&number).copied(),
        }
    }

    /// Writes the statuses in place, a system call for each run of neighbours.
    pub fn write(&self, path: &PinnedPath) -> Result<(), Error> {
        let file = path.open(Open::Create).on("open", path)?;
        let mut replaced: Vec<u64> = self.replaced.keys().copied().collect();
        replaced.sort_unstable();
        let mut numbers = replaced.into_iter().chain(self.base..self.end()).peekable();
        let mut run = Vec::new();
        while let Some(number) = numbers.next() {
            self.get(number).inspect(|status| status.write_checked(UrlId(number), &mut run));
            if numbers.peek() != Some(&(number + 1)) || run.len() >= 64 << 10 {
                let offset = (number + 1) * UrlStatus::CHECKED as u64 - run.len() as u64;
                file.write_all_at(&run, offset).on("write", path)?;
                run.clear();
            }
        }
        Ok(())
    }
}

/// Each URL's status, by number.
///
/// The file is changed only after the journal records behind the change have been committed, so
/// replaying the journal's tail always mends it. Until then changes wait in memory.
#[derive(Debug)]
pub struct StateTable {
    path: PinnedPath,
    /// Opened on the first read.
    file: Option<File>,
    pending: Changes,
    /// Handed to a checkpoint, which may be writing them now.
    writing: Arc<Changes>,
    /// Bytes of the file from status `window_start` on.
    window: Vec<u8>,
    window_start: u64,
}

impl StateTable {
    /// A table whose file holds `count` statuses.
    pub fn new(path: PinnedPath, count: u64) -> Self {
        let (pending, writing) = (Changes::after(count), Arc::new(Changes::after(count)));
        Self { path, file: None, pending, writing, window: Vec::new(), window_start: 0 }
    }

    pub fn path(&self) -> &PinnedPath {
        &self.path
    }

    pub fn len(&self) -> u64 {
        self.pending.end()
    }

    /// How many statuses wait for the next checkpoint.
    pub fn pending(&self) -> usize {
        self.pending.appended.len() + self.pending.replaced.len()
    }

    /// Sets the status of a known number, or of the next one.
    pub fn set(&mut self, UrlId(number): UrlId, status: UrlStatus) {
        match number.checked_sub(self.pending.base) {
            Some(_) if number == self.len() => self.pending.appended.push(status),
            Some(index) => self.pending.appended[index as usize] = status,
            None => _ = self.pending.replaced.insert(number, status),
        }
    }

    pub fn get(&mut self, UrlId(number): UrlId) -> Result<UrlStatus, Error> {
        if let Some(status) = self.pending.get(number).or_else(|| self.writing.get(number)) {
            return Ok(status);
        }
        // A reader beside a running crawl can catch a status half written, so it looks again.
        for _ in 0..3 {
            if let Some(status) = self.in_window(number) {
                return Ok(status);
            }
            self.move_window(number)?;
        }
        Err(Error::DerivedDamaged { path: self.path.shown().into() })
    }

    fn in_window(&self, number: u64) -> Option<UrlStatus> {
        let index = usize::try_from(number.checked_sub(self.window_start)?).ok()?;
        UrlStatus::from_checked(
            UrlId(number),
            self.window.get(index * UrlStatus::CHECKED..)?.get(..UrlStatus::CHECKED)?,
        )
    }

    /// Reads from `number` on, and further ahead the longer reads stay in order.
    fn move_window(&mut self, number: u64) -> Result<(), Error> {
        let held = (self.window.len() / UrlStatus::CHECKED) as u64;
        let in_order = number.wrapping_sub(self.window_start + held) < 16;
        let wanted = if in_order { (held * 4).clamp(16, 4096) } else { 16 };
        let statuses = wanted.min(self.writing.base.saturating_sub(number));
        self.window_start = number;
        self.window.resize(statuses as usize * UrlStatus::CHECKED, 0);
        self.read_window().or_else(|error| {
            self.window.clear();
            match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => Ok(()),
                _ => Err(error).on("read", &self.path),
            }
        })
    }

    fn read_window(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(self.path.open(Open::Read)?),
        };
        file.read_exact_at(&mut self.window, self.window_start * UrlStatus::CHECKED as u64)
    }

    /// Hands over the pending changes to be written. Those handed over before must be in the file.
    pub fn take_changes(&mut self) -> Arc<Changes> {
        let next = Changes::after(self.len());
        self.writing = Arc::new(mem::replace(&mut self.pending, next));
        self.window.clear();
        Arc::clone(&self.writing)
    }
}

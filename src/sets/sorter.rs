//! External merge sort.

use std::cmp::Ordering;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::Error;
use super::run::{LENGTH_BYTES, Run, append_record};
use super::spill::{Chain, spill_file};
use crate::spill::TempFile;

/// Sorts any number of records by their bytes, within a given memory.
pub struct Sorter {
    run: Run,
    is_sorted: bool,
    file: Arc<TempFile>,
    spilled: Vec<Chain>,
    /// The share of the memory that holds a block of each run in a merge.
    merge_bytes: usize,
    block_bytes: usize,
    longest_record: usize,
}

impl Sorter {
    /// Memory is taken as records come, and a file in `temp_dir` only once it is full.
    pub fn new(memory: u64, temp_dir: &Path) -> Self {
        let merge_bytes = memory / 8;
        Self {
            run: Run::new(memory - merge_bytes),
            is_sorted: true,
            file: spill_file(temp_dir),
            spilled: Vec::new(),
            merge_bytes: merge_bytes as usize,
            block_bytes: (merge_bytes as usize / 64).clamp(64, 64 << 10),
            longest_record: 0,
        }
    }

    pub fn push(&mut self, record: &[u8]) -> Result<(), Error> {
        self.longest_record = self.longest_record.max(record.len());
        if !self.run.push(record) {
            self.spill()?;
            if !self.run.push(record) {
                let (mut alone, mut block) = (Chain::new(&self.file), Vec::new());
                append_record(&mut block, record);
                alone.append(&block)?;
                self.spilled.push(alone);
            }
        }
        self.is_sorted = false;
        Ok(())
    }

    /// Calls `take` with every record, in ascending order.
    pub fn for_each<E: From<Error>>(
        self,
        take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        Self::merge(vec![self], take)
    }

    /// Calls `take` with the records of all `sorters`, in ascending order.
    pub(super) fn merge<E: From<Error>>(
        sorters: Vec<Self>,
        take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut sources = Vec::new();
        for mut sorter in sorters {
            sorter.prepare()?;
            sources.extend(sorter.spilled.into_iter().map(Source::Disk));
            sources.push(Source::Memory(sorter.run, sorter.block_bytes));
        }
        merge_sources(sources, take)
    }

    /// Does all the work that comes before the last merge, which each thread can do on its own.
    pub(super) fn prepare(&mut self) -> Result<(), Error> {
        self.sort();
        let fan_in = (self.merge_bytes / (self.block_bytes + self.longest_record)).max(2);
        while self.spilled.len() > fan_in {
            // A new file for each pass, so that the last one's space is given back.
            self.file = spill_file(self.file.dir().shown());
            for runs in std::mem::take(&mut self.spilled).chunks(fan_in) {
                let (mut merged, mut block) = (Chain::new(&self.file), Vec::new());
                merge_sources(runs.iter().cloned().map(Source::Disk).collect(), |record| {
                    append_record(&mut block, record);
                    if block.len() >= self.block_bytes {
                        merged.append(&block)?;
                        block.clear();
                    }
                    Ok::<_, Error>(())
                })?;
                merged.append(&block)?;
                self.spilled.push(merged);
            }
        }
        Ok(())
    }

    fn sort(&mut self) {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.run.sort();
        }
    }

    fn spill(&mut self) -> Result<(), Error> {
        self.sort();
        let (mut chain, mut block) = (Chain::new(&self.file), Vec::new());
        while self.run.pop(&mut block, self.block_bytes) {
            chain.append(&block)?;
        }
        self.spilled.push(chain);
        Ok(())
    }
}

/// A sorted run.
enum Source {
    Disk(Chain),
    /// With the size of its blocks.
    Memory(Run, usize),
}

fn merge_sources<E: From<Error>>(
    sources: Vec<Source>,
    mut take: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut heap = BinaryHeap::new();
    for source in sources {
        let mut cursor = Box::new(Cursor { source, block: Vec::new(), record: 0..0 });
        if cursor.advance()? {
            heap.push(cursor);
        }
    }
    while let Some(mut least) = heap.peek_mut() {
        take(least.record())?;
        if !least.advance()? {
            PeekMut::pop(least);
        }
    }
    Ok(())
}

/// A place in a run. The cursor with the least record is the greatest.
struct Cursor {
    source: Source,
    block: Vec<u8>,
    record: Range<usize>,
}

impl Cursor {
    #[inline]
    fn record(&self) -> &[u8] {
        &self.block[self.record.clone()]
    }

    #[inline]
    fn advance(&mut self) -> Result<bool, Error> {
        let mut start = self.record.end;
        if start == self.block.len() {
            let has_more = match &mut self.source {
                Source::Disk(chain) => chain.pop(&mut self.block)?,
                Source::Memory(run, size) => run.pop(&mut self.block, *size),
            };
            if !has_more {
                return Ok(false);
            }
            start = 0;
        }
        let len = self.block[start..].first_chunk().expect("a block holds whole records");
        start += LENGTH_BYTES;
        self.record = start..start + u32::from_le_bytes(*len) as usize;
        Ok(true)
    }
}

impl Ord for Cursor {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.record().cmp(self.record())
    }
}

impl PartialOrd for Cursor {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.record() == other.record()
    }
}

impl Eq for Cursor {}

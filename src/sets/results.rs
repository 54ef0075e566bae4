//! From partitions to printed lines, in the order asked for.

use std::collections::BinaryHeap;
use std::sync::Mutex;

use super::key_counter::{CountMerger, Partition};
use super::printer::{Output, Printer};
use super::select::Select;
use super::table::Record;
use super::threads::{lock, on_threads};
use super::{Error, Options, Sorter};

/// A result up to this size is sorted by key, so that it looks the same on every run.
const TIDY_BYTES: usize = 1 << 20;
/// What a record costs in a heap, beside its bytes.
const HEAP_OVERHEAD: usize = 80;

/// What is printed of the keys.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    pub select: Select,
    pub counts: bool,
    /// Print only the first so many lines.
    pub limit: Option<usize>,
}

pub(super) fn print(
    partitions: Vec<Partition>,
    listing: Listing,
    output: &Output,
) -> Result<(), Error> {
    let options = output.options;
    let bytes = partitions.iter().map(|partition| match partition {
        Partition::Memory(table) => table.block().len(),
        Partition::Disk(_) => TIDY_BYTES + 1,
    });
    let sorts = listing.counts || options.keep_order || bytes.sum::<usize>() <= TIDY_BYTES;
    // Partitions in memory are freed as fast as the sorters fill.
    let memory = options.thread_memory() / if sorts { 2 } else { 1 };
    let waiting = Mutex::new(partitions.into_iter());
    let work = || {
        let mut merger = CountMerger::new(options, output.progress, memory);
        let mut ranking = sorts.then(|| Ranking::new(options, listing, memory));
        let mut printer = Printer::new(output);
        let mut take = |record: Record| match &mut ranking {
            _ if !listing.select.keeps(record.tally.count(), record.tally.in_second()) => Ok(()),
            Some(ranking) => ranking.push(&record),
            None => printer.key(None, record.key),
        };
        let next = || lock(&waiting).next();
        while let Some(partition) = next() {
            merger.sum(partition, &mut take)?;
        }
        printer.flush()?;
        ranking.map(Ranking::into_sorter).transpose()
    };
    let sorters = on_threads(options.threads.get(), || {
        work().inspect_err(|_| *lock(&waiting) = Default::default())
    });
    let sorters = sorters.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;

    let (mut printer, mut left) = (Printer::new(output), listing.limit.unwrap_or(usize::MAX));
    Sorter::merge(sorters, |record| {
        if left == 0 {
            return Ok(());
        }
        left -= 1;
        let record = &record[if options.keep_order { 8 } else { 0 }..];
        match record.split_first_chunk() {
            Some((count, key)) if listing.counts => {
                printer.key(Some(!u64::from_be_bytes(*count)), key)
            }
            _ => printer.key(None, record),
        }
    })?;
    printer.flush()
}

/// One thread's lines, as records that sort in the order of printing: the position if order is
/// kept, the inverted count if counts are printed, and the key.
struct Ranking {
    listing: Listing,
    keep_order: bool,
    sorter: Sorter,
    record: Vec<u8>,
    /// With a limit, the best records so far, the worst on top.
    best: BinaryHeap<Box<[u8]>>,
    best_bytes: usize,
    /// For the heap. Once it outgrows this, it moves to the sorter and starts again.
    memory: usize,
}

impl Ranking {
    fn new(options: &Options, listing: Listing, memory: u64) -> Self {
        let for_heap = if listing.limit.is_some() { memory / 4 } else { 0 };
        Self {
            listing,
            keep_order: options.keep_order,
            sorter: Sorter::new(memory - for_heap, &options.temp_dir),
            record: Vec::new(),
            best: BinaryHeap::new(),
            best_bytes: 0,
            memory: for_heap as usize,
        }
    }

    #[inline]
    fn push(&mut self, record: &Record) -> Result<(), Error> {
        self.record.clear();
        if self.keep_order {
            self.record.extend_from_slice(&record.position.to_be_bytes());
        }
        if self.listing.counts {
            self.record.extend_from_slice(&(!record.tally.count()).to_be_bytes());
        }
        self.record.extend_from_slice(record.key);
        let Some(limit) = self.listing.limit else { return self.sorter.push(&self.record) };
        if self.best.len() == limit {
            if self.best.peek().is_none_or(|worst| **worst < *self.record) {
                return Ok(());
            }
            self.best_bytes -= self.best.pop().map_or(0, |worst| worst.len() + HEAP_OVERHEAD);
        }
        self.best.push(self.record[..].into());
        self.best_bytes += self.record.len() + HEAP_OVERHEAD;
        if self.best_bytes > self.memory { self.empty_heap() } else { Ok(()) }
    }

    fn empty_heap(&mut self) -> Result<(), Error> {
        self.best_bytes = 0;
        self.best.drain().try_for_each(|record| self.sorter.push(&record))
    }

    fn into_sorter(mut self) -> Result<Sorter, Error> {
        self.empty_heap()?;
        self.sorter.prepare()?;
        Ok(self.sorter)
    }
}

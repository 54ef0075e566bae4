//! The directory of runs: which exist, when they are merged, and when a file may go.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::merge::Merge;
use super::run::{self, Block, Cursor, Durability, Run, RunInfo, RunWriter};
use super::snapshot::Counters;
use super::table::Tables;
use super::{Error, Fingerprint, Snapshot};
use crate::disk::PinnedPath;

/// At this many runs a spill waits for a merge, which bounds descriptors and reads a lookup.
pub const MAX_RUNS: usize = 24;
/// A second merge keeps the new runs few while a long one is at work on the old.
pub const MAX_MERGES: usize = 2;
/// Reads that average longer than this are coming from the disk and not from the page cache.
const SLOW_READ: Duration = Duration::from_micros(4);
/// Merging this many entries costs less than one read.
const ENTRIES_A_READ: u64 = 16;

pub struct Store {
    dir: PinnedPath,
    durability: Durability,
    /// Oldest first, which is about largest first.
    runs: Vec<Arc<Run>>,
    /// The runs of the latest snapshot. A run that no snapshot has named can go at any time.
    named: Vec<RunInfo>,
    /// Runs that a merge replaced, each with the `merges_done` from which no snapshot names it.
    retired: Vec<(RunInfo, u64)>,
    merges: Vec<Merge>,
    merges_done: u64,
    buffer_bytes: usize,
    /// Empty until there is a run.
    buffer: Vec<Block>,
    reads_are_slow: bool,
    /// Reads that a single run would have saved, since the runs were last all merged.
    extra_reads: u64,
}

impl Store {
    /// A store with no runs. `dir` is made at the first spill, and a scratch store removes it.
    pub fn new(dir: PinnedPath, durability: Durability, buffer_bytes: usize) -> Self {
        Self {
            dir,
            durability,
            runs: Vec::new(),
            named: Vec::new(),
            retired: Vec::new(),
            merges: Vec::new(),
            merges_done: 0,
            buffer_bytes,
            buffer: Vec::new(),
            reads_are_slow: false,
            extra_reads: 0,
        }
    }

    /// Takes up the runs that `snapshot` names and deletes all others.
    pub fn load(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        self.runs = snapshot.open_runs(&self.dir)?.into_iter().map(Arc::new).collect();
        self.named.clone_from(&snapshot.runs);
        self.merges_done = snapshot.merges;
        if !self.is_empty() {
            self.buffer = Block::buffer(self.buffer_bytes);
        }
        let files = match self.dir.names() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            files => files.map_err(Error::io(&self.dir))?,
        };
        for name in files {
            let path = self.dir.join(&name);
            let named = self.named.iter().any(|run| run.path(&self.dir).shown() == path.shown());
            if !named && Path::new(&name).extension().is_some_and(|it| it == run::EXTENSION) {
                path.remove().map_err(Error::io(&path))?;
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.info.bytes()).sum()
    }

    /// Answers the fingerprints of `batch` that `wanted` indexes, and leaves the absent in `wanted`.
    pub fn find(
        &mut self,
        batch: &[Fingerprint],
        wanted: &mut Vec<u16>,
        found: &mut [Option<u64>],
    ) -> Result<(), Error> {
        wanted.sort_unstable_by_key(|&index| batch[usize::from(index)].high);
        let (start, lookups, mut reads) = (Instant::now(), wanted.len() as u32, 0);
        for run in &self.runs {
            if self.reads_are_slow && wanted.len() > 1 {
                run.read_ahead(wanted.iter().map(|&index| batch[usize::from(index)]));
            }
            reads += wanted.len() as u32;
            run.find(batch, wanted, found, &mut self.buffer)?;
        }
        self.reads_are_slow = start.elapsed() > SLOW_READ * reads;
        self.extra_reads += u64::from(reads.saturating_sub(lookups));
        self.merge_all_if_read_often()
    }

    /// Where repeats far outnumber new keys, spills are rare and so would merges be.
    fn merge_all_if_read_often(&mut self) -> Result<(), Error> {
        let entries: u64 = self.runs.iter().map(|run| run.info.entries).sum();
        if self.merges.is_empty()
            && self.runs.len() > 1
            && self.extra_reads * ENTRIES_A_READ > entries
        {
            self.extra_reads = 0;
            let inputs = self.runs.iter().take(MAX_RUNS).cloned().collect();
            self.merges.push(Merge::start(&self.dir, self.durability, inputs, self.buffer_bytes)?);
        }
        Ok(())
    }

    /// Reads and verifies every run.
    pub fn scan(&mut self, mut visit: impl FnMut(Fingerprint)) -> Result<(), Error> {
        for run in &self.runs {
            let mut cursor = Cursor::new(run, &mut self.buffer)?;
            while !cursor.head().is_empty() {
                visit(cursor.head().fingerprint());
                cursor.advance()?;
            }
        }
        Ok(())
    }

    /// Writes all of `tables` as a new run. After an error there is no such run.
    pub fn spill(&mut self, tables: &Tables) -> Result<(), Error> {
        if self.is_empty() {
            self.dir.create_dir(false).map_err(Error::io(&self.dir))?;
            self.durability.sync_directory(&self.dir.parent())?;
            self.buffer = Block::buffer(self.buffer_bytes);
        }
        while self.runs.len() >= MAX_RUNS {
            self.start_merge()?;
            self.finish_merge(self.merges.len() - 1)?;
        }
        let mut writer =
            RunWriter::create(&self.dir, self.durability, tables.len(), &mut self.buffer)?;
        tables.entries().try_for_each(|entry| writer.push(entry))?;
        self.runs.push(Arc::new(writer.finish()?));
        Ok(())
    }

    /// Takes in the merges that have finished, or reports why one failed.
    pub fn poll(&mut self) -> Result<(), Error> {
        while let Some(index) = self.merges.iter().position(Merge::is_finished) {
            self.finish_merge(index)?;
            self.start_merge()?;
        }
        Ok(())
    }

    /// Merges a run with all newer ones once they hold nearly as much as it does. Like the bits
    /// of a counter, that leaves about log2(spills) / 2 runs and rewrites an entry as many times.
    pub fn start_merge(&mut self) -> Result<(), Error> {
        if self.merges.len() == MAX_MERGES {
            return Ok(());
        }
        let busy = |run: &Arc<Run>| self.merges.iter().any(|m| m.inputs.contains(&run.info.id));
        let idle = &self.runs[self.runs.iter().rposition(busy).map_or(0, |last| last + 1)..];
        let entries = |runs: &[Arc<Run>]| runs.iter().map(|run| run.info.entries).sum::<u64>();
        let due = |&at: &usize| 4 * entries(&idle[at + 1..]) >= 3 * idle[at].info.entries;
        let forced = (idle.len() >= MAX_RUNS).then_some(0);
        if let Some(first) = (0..idle.len()).find(due).or(forced) {
            let inputs = idle[first..].iter().take(MAX_RUNS).cloned().collect();
            self.merges.push(Merge::start(&self.dir, self.durability, inputs, self.buffer_bytes)?);
        }
        Ok(())
    }

    pub fn snapshot(&mut self, counters: Counters) -> Snapshot {
        self.named = self.runs.iter().map(|run| run.info).collect();
        Snapshot { runs: self.named.clone(), merges: self.merges_done, counters }
    }

    /// Deletes the files that neither `snapshot` nor any later one names.
    pub fn committed(&mut self, snapshot: &Snapshot) {
        for (run, _) in self.retired.extract_if(.., |(_, since)| *since <= snapshot.merges) {
            remove(&self.dir, run);
        }
    }

    fn finish_merge(&mut self, index: usize) -> Result<(), Error> {
        let merge = self.merges.remove(index);
        let first = self.runs.iter().take_while(|run| run.info.id != merge.inputs[0]).count();
        let inputs = first..first + merge.inputs.len();
        let Some(merged) = merge.join()? else { return Ok(()) };
        self.merges_done += 1;
        for run in self.runs.splice(inputs, [Arc::new(merged)]) {
            if self.durability == Durability::Durable && self.named.contains(&run.info) {
                self.retired.push((run.info, self.merges_done));
            } else {
                remove(&self.dir, run.info);
            }
        }
        Ok(())
    }
}

/// A file that cannot be removed only takes room, and the next open tries again.
fn remove(dir: &PinnedPath, run: RunInfo) {
    let _ = run.path(dir).remove();
}

impl Drop for Store {
    fn drop(&mut self) {
        self.merges.iter().for_each(Merge::cancel);
        for merge in self.merges.drain(..) {
            if let Ok(Some(unused)) = merge.join() {
                remove(&self.dir, unused.info);
            }
        }
        if self.durability == Durability::Scratch {
            let _ = self.dir.remove();
        }
    }
}

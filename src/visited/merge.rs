//! Merging runs into one, on a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use super::Error;
use super::run::{Block, Cursor, Durability, Run, RunWriter};
use crate::disk::PinnedPath;

pub struct Merge {
    /// The ids of the runs being merged, oldest first.
    pub inputs: Vec<u64>,
    cancelled: Arc<AtomicBool>,
    thread: JoinHandle<Result<Option<Run>, Error>>,
}

impl Merge {
    pub fn start(
        dir: &PinnedPath,
        durability: Durability,
        runs: Vec<Arc<Run>>,
        buffer_bytes: usize,
    ) -> Result<Self, Error> {
        let inputs = runs.iter().map(|run| run.info.id).collect();
        let cancelled = Arc::new(AtomicBool::new(false));
        let work = {
            let (dir, cancelled) = (dir.clone(), Arc::clone(&cancelled));
            move || merge(&dir, durability, &runs, &mut Block::buffer(buffer_bytes), &cancelled)
        };
        let thread = thread::Builder::new().name("merge".into()).spawn(work);
        Ok(Self { inputs, cancelled, thread: thread.map_err(Error::io(dir))? })
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Waits for the merged run. There is none if the merge was cancelled in time.
    pub fn join(self) -> Result<Option<Run>, Error> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn merge(
    dir: &PinnedPath,
    durability: Durability,
    runs: &[Arc<Run>],
    buffer: &mut [Block],
    cancelled: &AtomicBool,
) -> Result<Option<Run>, Error> {
    let share = buffer.len() / (runs.len() + 1);
    let (reading, writing) = buffer.split_at_mut(share * runs.len());
    let entries = runs.iter().map(|run| run.info.entries).sum();
    let mut writer = RunWriter::create(dir, durability, entries, writing)?;
    let cursors =
        runs.iter().zip(reading.chunks_mut(share)).map(|(run, part)| Cursor::new(run, part));
    let mut cursors = cursors.collect::<Result<Vec<_>, _>>()?;
    let mut ranks: Vec<_> = cursors.iter().map(|cursor| cursor.head().rank()).collect();
    for _ in 0..entries {
        if cancelled.load(Ordering::Relaxed) {
            return Ok(None);
        }
        // With so few inputs, a scan without branches beats a heap.
        let mut least = (0, ranks[0]);
        for (input, &rank) in ranks.iter().enumerate().skip(1) {
            least = std::hint::select_unpredictable(rank < least.1, (input, rank), least);
        }
        let cursor = &mut cursors[least.0];
        writer.push(cursor.head())?;
        cursor.advance()?;
        ranks[least.0] = cursor.head().rank();
    }
    writer.finish().map(Some)
}

use std::time::Duration;

use jiff::Timestamp;

use super::{Member, Partition};
use crate::crawl::{Error, Stats, Status};
use crate::layout::Manifest;
use crate::store::{Checkpoint, Checkpointer, Manifests, Unsynced};
use crate::visited::Snapshot;

/// A checkpoint waits for the one before, so a kill undoes at most twice this much work.
const INTERVAL: Duration = Duration::from_millis(400);

/// When and what was last saved.
pub struct Saving {
    checkpointer: Checkpointer,
    /// The visited set's snapshot in the checkpoint that is under way.
    under_way: Option<Snapshot>,
    last: Duration,
    interval: Duration,
    /// The manifest as this run found it, while the run has changed nothing.
    untouched: Option<Vec<u8>>,
    /// The crawl's time, less this run's.
    earlier_ms: i64,
}

impl Saving {
    pub fn new(files: Manifests, manifest: &Manifest, now: Duration) -> Self {
        Self {
            checkpointer: Checkpointer::new(files),
            under_way: None,
            last: now,
            interval: INTERVAL,
            untouched: Some(manifest.to_bytes()),
            earlier_ms: manifest.stats.elapsed_ms as i64 - now.as_millis() as i64,
        }
    }
}

/// Whether a checkpoint vouches for the ledger and the visited set.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Derived {
    Sound,
    Damaged,
}

impl Partition {
    fn has_unsaved_work(&self) -> bool {
        self.register.journal().len() != self.manifest.register.journal_bytes
            || self.member.as_ref().is_some_and(Member::has_news)
    }

    /// Whether beginning a checkpoint would wait for the one before.
    pub fn is_saving(&self) -> bool {
        self.saving.checkpointer.is_busy()
    }

    pub fn checkpoint_every(&mut self, interval: Duration) {
        self.saving.interval = interval;
    }

    /// Begins a checkpoint if it is time, or if too many changes wait in memory. Returns when to
    /// ask again.
    pub fn checkpoint_if_due(&mut self) -> Result<Option<Duration>, Error> {
        if !self.has_unsaved_work() {
            return Ok(None);
        }
        let due = self.saving.last + self.saving.interval;
        if self.context.started.elapsed() < due
            && self.register.pending() < self.context.budget.pending_slots
        {
            return Ok(Some(due));
        }
        self.begin_checkpoint(Status::Running, Derived::Sound).map(|()| None)
    }

    fn begin_checkpoint(&mut self, status: Status, derived: Derived) -> Result<(), Error> {
        self.look_up_deferred()?;
        self.await_checkpoint()?;
        let (manifest, now) = (&mut self.manifest, self.context.started.elapsed());
        if derived == Derived::Sound {
            manifest.visited = self.visited.snapshot()?;
            self.saving.under_way = Some(manifest.visited.clone());
        }
        let stats = &mut manifest.stats;
        stats.status = status;
        stats.updated_at = Timestamp::now();
        stats.elapsed_ms = (self.saving.earlier_ms + now.as_millis() as i64) as u64;
        stats.visited = self.visited.stats();
        let mut unsynced = Unsynced::default();
        manifest.register = self.register.mark(&mut unsynced)?;
        manifest.outputs = self.outputs.mark(&mut unsynced)?;
        manifest.seeds_bytes = self.seed_scope.mark(&mut unsynced)?;
        manifest.timeline_bytes = self.timeline.mark(&manifest.stats, &mut unsynced)?;
        if derived == Derived::Damaged {
            manifest.forget_derived();
        }
        self.handle.set_stats(&manifest.stats);
        (self.saving.last, self.saving.untouched) = (now, None);
        let checkpoint =
            Checkpoint { unsynced, manifest: manifest.to_bytes(), afterwards: self.announcement() };
        Ok(self.saving.checkpointer.begin(checkpoint)?)
    }

    fn await_checkpoint(&mut self) -> Result<(), Error> {
        self.saving.checkpointer.wait()?;
        if let Some(snapshot) = self.saving.under_way.take() {
            self.visited.committed(&snapshot);
        }
        Ok(())
    }

    /// Makes everything so far durable before returning.
    pub(super) fn checkpoint_now(&mut self, status: Status) -> Result<(), Error> {
        self.begin_checkpoint(status, Derived::Sound)?;
        self.await_checkpoint()
    }

    /// Saves the crawl with its final status. A run that changed nothing leaves the date as it was.
    pub fn close(mut self, status: Status) -> Result<Stats, Error> {
        self.manifest.stats.status = status;
        let is_changed = self.has_unsaved_work()
            || self.register.was_slow_to_open()
            || self.saving.untouched != Some(self.manifest.to_bytes());
        self.manifest.is_closed = true;
        if is_changed {
            self.checkpoint_now(status)?;
        } else {
            let (unsynced, manifest) = (Unsynced::default(), self.manifest.to_bytes());
            self.saving.checkpointer.begin(Checkpoint { unsynced, manifest, afterwards: None })?;
            self.saving.checkpointer.wait()?;
        }
        Ok(self.manifest.stats)
    }

    /// Saves the journal and the outputs, and leaves the rest to be rebuilt.
    pub fn close_without_derived(mut self) -> Result<(), Error> {
        // Pages whose links are still in doubt must be fetched again.
        if self.deferred.is_empty() && self.revised_records.is_empty() {
            self.begin_checkpoint(Status::Running, Derived::Damaged)?;
        }
        self.await_checkpoint()
    }
}

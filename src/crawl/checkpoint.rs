use std::time::Duration;

use jiff::Timestamp;

use super::error::Error;
use super::stats::Status;
use crate::layout::{Manifest, Timeline};
use crate::output::OutputMark;
use crate::store::{Afterwards, Committer, Manifests, Unsynced};

/// A checkpoint waits for the one before, so a kill undoes at most twice this much work.
const INTERVAL: Duration = Duration::from_millis(400);

/// Hears of each checkpoint once it is durable.
pub trait CommitListener: Send {
    /// Whether it needs a checkpoint though no URL has changed.
    fn has_news(&self) -> bool {
        false
    }

    /// Called as the checkpoint of `manifest` begins. The outputs had ended at `before`. The result
    /// runs on the checkpoint's thread, and the next checkpoint waits for it.
    fn prepare(&mut self, before: &OutputMark, manifest: &Manifest) -> Afterwards;
}

/// Knows when a checkpoint is due, and commits its manifest.
pub struct Checkpointer {
    committer: Committer,
    timeline: Timeline,
    listener: Option<Box<dyn CommitListener>>,
    last: Duration,
    interval: Duration,
    /// The crawl's time, less this run's.
    earlier_ms: i64,
}

impl Checkpointer {
    pub fn new(
        files: Manifests,
        timeline: Timeline,
        listener: Option<Box<dyn CommitListener>>,
        manifest: &Manifest,
        now: Duration,
    ) -> Self {
        let earlier_ms = manifest.stats.elapsed_ms as i64 - now.as_millis() as i64;
        Self {
            committer: Committer::new(files),
            timeline,
            listener,
            last: now,
            interval: INTERVAL,
            earlier_ms,
        }
    }

    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
    }

    /// When unsaved work is to be saved.
    pub fn due(&self) -> Duration {
        self.last + self.interval
    }

    pub fn has_news(&self) -> bool {
        self.listener.as_ref().is_some_and(|listener| listener.has_news())
    }

    /// Whether beginning a checkpoint would wait for the one before.
    pub fn is_busy(&self) -> bool {
        self.committer.is_busy()
    }

    /// Waits until the latest checkpoint is durable, and lends the manifest files.
    pub fn wait(&mut self) -> Result<&mut Manifests, Error> {
        Ok(self.committer.wait()?)
    }

    /// Dates `manifest` and begins to commit it, with the outputs ending at `outputs`.
    pub fn begin(
        &mut self,
        manifest: &mut Manifest,
        outputs: OutputMark,
        mut unsynced: Unsynced,
        status: Status,
        now: Duration,
    ) -> Result<(), Error> {
        let stats = &mut manifest.stats;
        (stats.status, stats.updated_at) = (status, Timestamp::now());
        stats.elapsed_ms = (self.earlier_ms + now.as_millis() as i64) as u64;
        manifest.timeline_bytes = self.timeline.mark(stats, &mut unsynced)?;
        let before = std::mem::replace(&mut manifest.outputs, outputs);
        if let Some(listener) = &mut self.listener {
            unsynced.afterwards(listener.prepare(&before, manifest));
        }
        self.last = now;
        Ok(self.committer.begin(unsynced, manifest.to_bytes())?)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Sender, channel};

    use super::*;
    use crate::layout::CrawlDir;
    use crate::store::{Access, create_dir};

    /// Reports the crawl's time as the disk has it when a checkpoint is announced.
    struct Reader(CrawlDir, Sender<u64>);

    impl CommitListener for Reader {
        fn prepare(&mut self, _: &OutputMark, _: &Manifest) -> Afterwards {
            let (dir, report) = (self.0.clone(), self.1.clone());
            Box::new(move || {
                report.send(Manifest::read(&dir).unwrap().stats.elapsed_ms).unwrap();
                Ok(())
            })
        }
    }

    #[test]
    fn a_listener_hears_of_a_checkpoint_only_once_it_is_on_disk() {
        let (folder, (report, heard)) = (tempfile::tempdir().unwrap(), channel());
        let dir = CrawlDir::named(folder.path());
        create_dir(&dir.state()).unwrap();
        let mut manifest = Manifest::default();
        manifest.stats.elapsed_ms = 7000;
        let (files, timeline) = (
            Manifests::open(&dir.state()).unwrap().0,
            Timeline::open(&dir, 0, Access::Write).unwrap(),
        );
        let [opened, later] = [1, 3].map(Duration::from_secs);
        let mut checkpointer = Checkpointer::new(
            files,
            timeline,
            Some(Box::new(Reader(dir, report))),
            &manifest,
            opened,
        );
        assert_eq!(checkpointer.due(), opened + INTERVAL);
        checkpointer
            .begin(
                &mut manifest,
                OutputMark::default(),
                Unsynced::default(),
                Status::Running,
                later,
            )
            .unwrap();
        assert_eq!((heard.recv().unwrap(), checkpointer.due()), (9000, later + INTERVAL));
    }
}

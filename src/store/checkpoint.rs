use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::ledger::Changes;
use super::{Error, Manifests, OnPath, sync_path};
use crate::disk::PinnedPath;

#[derive(Debug)]
pub(super) struct StateTableWrite {
    pub path: PinnedPath,
    pub changes: Arc<Changes>,
}

/// What a checkpoint owes the disk.
#[derive(Debug, Default)]
pub struct Unsynced {
    paths: Vec<PinnedPath>,
    pub(super) ledger: Option<StateTableWrite>,
}

impl Unsynced {
    /// Adds a file or directory that must be durable before the manifest is.
    pub fn add(&mut self, path: &PinnedPath) {
        if !self.paths.iter().any(|known| known.shown() == path.shown()) {
            self.paths.push(path.clone());
        }
    }

    /// Makes those files and directories durable.
    pub fn sync(&self) -> Result<(), Error> {
        self.paths.iter().try_for_each(sync_path)
    }
}

/// Called once a checkpoint is durable.
pub type Afterwards = Box<dyn FnOnce() + Send>;

/// One consistent moment of a crawl, ready to be made durable.
pub struct Checkpoint {
    pub unsynced: Unsynced,
    pub manifest: Vec<u8>,
    pub afterwards: Option<Afterwards>,
}

impl Checkpoint {
    fn commit(self, manifests: &mut Manifests) -> Result<(), Error> {
        self.unsynced.sync()?;
        manifests.write(&self.manifest)?;
        self.afterwards.into_iter().for_each(|call| call());
        self.unsynced.ledger.map_or(Ok(()), |ledger| ledger.changes.write(&ledger.path))
    }
}

/// Commits checkpoints one at a time, off the caller's thread.
#[derive(Debug)]
pub struct Checkpointer {
    manifests: Manifests,
    running: Option<JoinHandle<Result<Manifests, Error>>>,
}

impl Checkpointer {
    pub fn new(manifests: Manifests) -> Self {
        Self { manifests, running: None }
    }

    pub fn is_busy(&self) -> bool {
        self.running.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Waits until the latest checkpoint is durable. After an error none may be begun.
    pub fn wait(&mut self) -> Result<(), Error> {
        if let Some(thread) = self.running.take() {
            self.manifests =
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(())
    }

    pub fn begin(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.wait()?;
        let mut manifests = self.manifests.clone();
        let commit = move || checkpoint.commit(&mut manifests).map(|()| manifests);
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(commit);
        self.running = Some(thread.on("start a thread for", self.manifests.dir())?);
        Ok(())
    }
}

impl Drop for Checkpointer {
    /// Nothing may still be writing when the directory's lock is given up.
    fn drop(&mut self) {
        _ = self.running.take().map(JoinHandle::join);
    }
}

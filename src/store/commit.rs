use std::thread::{self, JoinHandle};

use super::error::{Error, OnPath};
use super::files::sync_path;
use super::manifest::Manifests;
use crate::disk::PinnedPath;

/// Runs once a commit is durable.
pub type Afterwards = Box<dyn FnOnce() -> Result<(), Error> + Send>;

/// The files that a commit must sync before it writes its manifest, and what follows it.
#[derive(Default)]
pub struct Unsynced {
    paths: Vec<PinnedPath>,
    afterwards: Vec<Afterwards>,
}

impl Unsynced {
    /// Adds a file or directory.
    pub fn add(&mut self, path: &PinnedPath) {
        if !self.paths.iter().any(|known| known.shown() == path.shown()) {
            self.paths.push(path.clone());
        }
    }

    /// Adds work for after the manifest is written. It runs in the order given.
    pub fn afterwards(&mut self, work: Afterwards) {
        self.afterwards.push(work);
    }

    /// Makes the files and directories durable.
    pub fn sync(&self) -> Result<(), Error> {
        self.paths.iter().try_for_each(sync_path)
    }
}

/// Commits one manifest at a time, off the caller's thread.
#[derive(Debug)]
pub struct Committer {
    manifests: Manifests,
    running: Option<JoinHandle<Result<Manifests, Error>>>,
}

impl Committer {
    pub fn new(manifests: Manifests) -> Self {
        Self { manifests, running: None }
    }

    pub fn is_busy(&self) -> bool {
        self.running.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Waits until the latest commit is durable, and lends the manifest files. After an error no
    /// commit may be begun.
    pub fn wait(&mut self) -> Result<&mut Manifests, Error> {
        if let Some(thread) = self.running.take() {
            self.manifests =
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(&mut self.manifests)
    }

    pub fn begin(&mut self, unsynced: Unsynced, manifest: Vec<u8>) -> Result<(), Error> {
        let mut manifests = self.wait()?.clone();
        let commit = move || {
            unsynced.sync()?;
            manifests.write(&manifest)?;
            unsynced.afterwards.into_iter().try_for_each(|work| work()).map(|()| manifests)
        };
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(commit);
        self.running = Some(thread.on("start a thread for", self.manifests.dir())?);
        Ok(())
    }
}

impl Drop for Committer {
    /// Nothing may still be writing when the directory's lock is given up.
    fn drop(&mut self) {
        _ = self.running.take().map(JoinHandle::join);
    }
}

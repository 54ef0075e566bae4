use std::path::Path;

use crate::disk::PinnedPath;
use crate::store::{Error, OnPath, create_dir, remove_if_present};
use crate::urldb::UrlTable;

/// The paths in a crawl's directory.
#[derive(Clone, Debug)]
pub struct CrawlDir(PinnedPath);

impl CrawlDir {
    /// The directory that has this name at each use, for reading.
    pub fn named(path: &Path) -> Self {
        Self(path.into())
    }

    /// The directory that is at `path` now, under whatever name it later gets. It is created if
    /// need be.
    pub fn create(path: &PinnedPath) -> Result<Self, Error> {
        create_dir(path)?;
        path.pin().map(Self).on("open", path)
    }

    /// A crawl directory inside this one.
    pub fn below(&self, path: impl AsRef<Path>) -> Self {
        Self(self.0.join(path))
    }

    pub fn shown(&self) -> &Path {
        self.0.shown()
    }

    /// Where the user's results are.
    pub fn root(&self) -> &PinnedPath {
        &self.0
    }

    /// The crawler's own files.
    pub fn state(&self) -> PinnedPath {
        self.0.join("state")
    }

    pub fn journal(&self) -> PinnedPath {
        self.state().join(UrlTable::JOURNAL)
    }

    pub fn timeline(&self) -> PinnedPath {
        self.state().join("timeline")
    }

    /// The log of the seeds that define the scope.
    pub fn seeds(&self) -> PinnedPath {
        self.state().join("seeds")
    }

    /// Page files that are being rewritten.
    pub fn staging(&self) -> PinnedPath {
        self.state().join("staged")
    }

    /// Files that last one run.
    pub fn scratch(&self) -> PinnedPath {
        self.state().join("scratch")
    }

    /// Leaves an empty [`Self::scratch`].
    pub fn renew_scratch(&self) -> Result<(), Error> {
        let scratch = self.scratch();
        remove_if_present(&scratch)?;
        scratch.create_dir(false).on("create", &scratch)
    }
}

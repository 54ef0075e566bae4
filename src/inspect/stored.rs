use std::path::{Path, PathBuf};

use super::part::Part;
use crate::crawl::manifest::{Limits, Manifest};
use crate::crawl::{Error, Stats};
use crate::store;

/// A crawl on disk, finished or not: one directory, or one for each partition of a cluster crawl.
#[derive(Debug)]
pub struct StoredCrawl {
    /// At least one. They share their settings and hash seed, and no URL is in two.
    pub(super) parts: Vec<Part>,
}

impl StoredCrawl {
    /// Opens the crawl in `dir` at its latest checkpoint.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        Self::open_parts([dir])
    }

    /// Opens a crawl whose hosts are divided among `dirs`.
    pub fn open_parts(dirs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let parts = dirs.into_iter().map(|dir| Part::open(dir.as_ref()));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let first = parts.first().ok_or(Error::NoCrawl { dir: PathBuf::new() })?;
        if let Some(odd) = parts.iter().find(|p| p.manifest.hash_seed != first.manifest.hash_seed) {
            let detail = format!("it is not part of the same crawl as {}", first.dir.display());
            return Err(store::Error::Damaged { path: odd.dir.clone(), detail }.into());
        }
        Ok(Self { parts })
    }

    /// The statistics of all parts together.
    pub fn stats(&self) -> Stats {
        let (first, others) = (self.manifest().stats.clone(), &self.parts[1..]);
        others.iter().fold(first, |sum, part| super::totals::add(sum, &part.manifest.stats))
    }

    /// The names of the `[extract]` fields.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.manifest().fixed.extract.iter().map(|field| field.name.as_str())
    }

    /// For the settings, which every part shares.
    pub(super) fn manifest(&self) -> &Manifest {
        &self.parts[0].manifest
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.manifest().limits
    }
}

use std::path::{Path, PathBuf};

use super::part::{Line, Part};
use crate::crawl::{Error, MIN_MEMORY_LIMIT, Stats};
use crate::layout::{Limits, Manifest};
use crate::store;

/// A crawl on disk, finished or not: one directory, or one for each partition of a cluster crawl.
#[derive(Debug)]
pub struct StoredCrawl {
    /// At least one. They share their settings and hash seed, and no URL is in two.
    pub(super) parts: Vec<Part>,
    /// Holds the parts of a crawl that is only a copy, and is removed with it.
    pub(crate) temporary: Option<tempfile::TempDir>,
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
            let detail =
                format!("it is not part of the same crawl as {}", first.dir.shown().display());
            return Err(store::Error::Damaged { path: odd.dir.shown().into(), detail }.into());
        }
        Ok(Self { parts, temporary: None })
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

    /// What sorting and grouping may use. The rest of the limit is for the program itself and for
    /// the longest record; more than this makes them no faster.
    pub(super) fn working_memory(&self) -> u64 {
        (crate::memory::within_cgroup(self.limits().memory_limit).max(MIN_MEMORY_LIMIT) / 2)
            .min(256 << 20)
    }

    pub(super) fn for_each_record(
        &self,
        mut take: impl FnMut(Line<'_>) -> Result<(), super::Error>,
    ) -> Result<(), super::Error> {
        self.parts.iter().try_for_each(|part| part.for_each_record(&mut take))
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.manifest().limits
    }
}

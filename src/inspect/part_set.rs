use std::path::{Path, PathBuf};

use super::part::{Line, Part};
use crate::config::StoredSettings;
use crate::crawl::{Error, MIN_MEMORY_LIMIT, Stats};
use crate::layout::Manifest;
use crate::store;

/// The directories of one crawl.
#[derive(Debug)]
pub struct PartSet {
    /// At least one. They share their settings and hash seed, and no URL is in two.
    pub parts: Vec<Part>,
}

impl PartSet {
    /// Opens a crawl whose hosts are divided among `dirs`.
    pub fn open(dirs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let parts = dirs.into_iter().map(|dir| Part::open(dir.as_ref()));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let first = parts.first().ok_or(Error::NoCrawl { dir: PathBuf::new() })?;
        if let Some(odd) = parts.iter().find(|p| p.manifest.hash_seed != first.manifest.hash_seed) {
            let detail =
                format!("it is not part of the same crawl as {}", first.dir.shown().display());
            return Err(store::Error::Damaged { path: odd.dir.shown().into(), detail }.into());
        }
        Ok(Self { parts })
    }

    /// The statistics of all parts together.
    pub fn stats(&self) -> Stats {
        let (first, others) = (self.manifest().stats.clone(), &self.parts[1..]);
        others.iter().fold(first, |sum, part| super::totals::add(sum, &part.manifest.stats))
    }

    /// For the settings, which every part shares.
    pub fn manifest(&self) -> &Manifest {
        &self.parts[0].manifest
    }

    /// What sorting and grouping may use. The rest of the limit is for the program itself and for
    /// the longest record; more than this makes them no faster.
    pub fn working_memory(&self) -> u64 {
        (crate::memory::within_cgroup(self.settings().memory_limit()).max(MIN_MEMORY_LIMIT) / 2)
            .min(256 << 20)
    }

    pub fn for_each_record(
        &self,
        mut take: impl FnMut(Line<'_>) -> Result<(), super::Error>,
    ) -> Result<(), super::Error> {
        self.parts.iter().try_for_each(|part| part.for_each_record(&mut take))
    }

    pub fn settings(&self) -> &StoredSettings {
        &self.manifest().settings
    }
}

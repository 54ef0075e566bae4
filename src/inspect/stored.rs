use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use url::Url;

use super::part_set::PartSet;
use super::{
    Answer, Difference, Error, Excuses, Finding, Overview, Row, UrlState, broken, diff, listing,
    overview, why,
};
use crate::crawl::{self, Stats};
use crate::output::{Item, Page, committed_archives};

/// A crawl on disk, finished or not: one directory, or one for each partition of a cluster crawl.
#[derive(Debug)]
pub struct StoredCrawl {
    parts: PartSet,
    _temporary: Option<TempDir>,
}

impl StoredCrawl {
    /// Opens the crawl in `dir` at its latest checkpoint.
    pub fn open(dir: &Path) -> Result<Self, crawl::Error> {
        Self::open_parts([dir])
    }

    /// Opens a crawl whose hosts are divided among `dirs`.
    pub fn open_parts(
        dirs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self, crawl::Error> {
        Ok(Self { parts: PartSet::open(dirs)?, _temporary: None })
    }

    /// Makes a crawl that is only a copy remove its files when it is dropped.
    pub(crate) fn owning(self, files: TempDir) -> Self {
        Self { _temporary: Some(files), ..self }
    }

    /// The statistics of all parts together.
    pub fn stats(&self) -> Stats {
        self.parts.stats()
    }

    /// The names of the `[extract]` fields.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.parts.settings().field_names()
    }

    /// The `[items]` tables.
    pub fn items(&self) -> Vec<Item> {
        self.parts.settings().items()
    }

    /// The archive's files, each with the length that is committed. A killed crawl's last file can
    /// be longer.
    pub fn archive_files(&self) -> Result<Vec<(PathBuf, u64)>, crawl::Error> {
        let mut files = Vec::new();
        for part in &self.parts.parts {
            files.extend(committed_archives(&part.dir, &part.manifest.outputs)?);
        }
        Ok(files)
    }

    /// Calls `take` with the whole record of each fetched or failed URL, in the order of fetching.
    pub fn for_each_page(&self, mut take: impl FnMut(Page) -> io::Result<()>) -> Result<(), Error> {
        self.parts
            .parts
            .iter()
            .try_for_each(|part| part.for_each_record(|line| Ok(take(line.parse()?)?)))
    }

    /// Whether the crawl kept every link, and not only each URL's first referrer.
    pub fn has_saved_links(&self) -> bool {
        self.parts.settings().save_links()
    }

    /// An answer for each of `urls`, in order. Ask for many at once: they share one scan.
    pub fn why(&self, urls: &[Url]) -> Result<Vec<Answer>, crawl::Error> {
        why::why(&self.parts, urls)
    }

    /// Calls `take` with each fetched URL, in the order of discovery, until it breaks.
    pub fn for_each_fetched_url(
        &self,
        take: impl FnMut(&str) -> ControlFlow<()>,
    ) -> Result<(), crawl::Error> {
        self.for_each_url(Some(UrlState::Fetched), take)
    }

    /// Calls `take` with each URL in `state`, or in any, in the order of discovery, until it breaks.
    pub fn for_each_url(
        &self,
        state: Option<UrlState>,
        take: impl FnMut(&str) -> ControlFlow<()>,
    ) -> Result<(), crawl::Error> {
        listing::for_each_url(&self.parts, state, take)
    }

    /// Calls `take` with each URL in `state`, or in any. Only a listing of fetched or of failed URLs
    /// has [`Details`](super::Details); it is in the order of fetching, and the others in that of
    /// discovery.
    pub fn for_each_row(
        &self,
        state: Option<UrlState>,
        take: impl FnMut(Row<'_>) -> io::Result<()>,
    ) -> Result<(), Error> {
        listing::for_each_row(&self.parts, state, take)
    }

    /// Calls `take` with the URLs that failed or answered 4xx or 5xx, and the pages that link to
    /// them. Returns how many `excuses` left out.
    pub fn broken(
        &self,
        excuses: &Excuses,
        temp_dir: &Path,
        take: impl FnMut(Finding<'_>) -> io::Result<()>,
    ) -> Result<u64, Error> {
        broken::broken(&self.parts, excuses, temp_dir, take)
    }

    /// Calls `take` with each URL that `newer` found otherwise than this crawl, in the order of
    /// [`Change`](super::Change) and then of URL. Returns how many are unchanged.
    pub fn diff(
        &self,
        newer: &Self,
        temp_dir: &Path,
        take: impl FnMut(Difference) -> io::Result<()>,
    ) -> Result<u64, Error> {
        diff::diff(&self.parts, &newer.parts, temp_dir, take)
    }

    /// Reads every page record once.
    pub fn overview(&self, temp_dir: &Path) -> Result<Overview, Error> {
        overview::overview(&self.parts, temp_dir)
    }
}

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::crawl::manifest::{Manifest, Rewrite, state_dir};
use crate::crawl::{Error, read_stats, staging_dir};
use crate::output::PageFiles;
use crate::store;

/// One crawl directory at one checkpoint.
#[derive(Debug)]
pub struct Part {
    pub dir: PathBuf,
    pub manifest: Manifest,
}

/// One page record, which each reader parses into just the keys that it needs.
pub struct Line<'a> {
    text: &'a [u8],
    files: &'a PageFiles,
}

impl<'a> Line<'a> {
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, Error> {
        // Checking the whole line at once is faster than the parser's check of each string.
        let text = str::from_utf8(self.text).map_err(|error| self.damaged(error))?;
        serde_json::from_str(text).map_err(|error| self.damaged(error))
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        self.files.damaged(cause).into()
    }
}

impl Part {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        // The status comes first, so that a crawl which ends just now is never taken for finished
        // at an earlier checkpoint.
        let status = read_stats(dir)?.status;
        let mut manifest = Manifest::read(dir)?;
        manifest.stats.status = status;
        Ok(Self { dir: dir.to_owned(), manifest })
    }

    pub fn state(&self) -> PathBuf {
        state_dir(&self.dir)
    }

    /// Calls `take` with each page record, in the order of fetching.
    pub fn for_each_record(
        &self,
        mut take: impl FnMut(Line<'_>) -> Result<(), super::Error>,
    ) -> Result<(), super::Error> {
        let Manifest { fixed, rewrite, outputs, stats, .. } = &self.manifest;
        let staged = PageFiles::new(&staging_dir(&self.dir), fixed.compress);
        let is_staged = *rewrite == Rewrite::Staged && staged.path().exists();
        let files = if is_staged { staged } else { PageFiles::new(&self.dir, fixed.compress) };
        let (mut found, saved) = (0, stats.urls.fetched + stats.urls.failed);
        files.for_each_line(outputs.pages, |text| {
            found += 1;
            take(Line { text, files: &files }).map(|()| true)
        })?;
        if found < saved {
            let detail = format!("it has {found} of the {saved} records that were saved");
            return Err(store::Error::Damaged { path: files.path().to_owned(), detail }.into());
        }
        Ok(())
    }
}

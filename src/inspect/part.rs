use std::path::Path;

use serde::Deserialize;

use crate::crawl::{Error, MIN_MEMORY_LIMIT, read_stats};
use crate::layout::{CrawlDir, Manifest, for_each_current_record};
use crate::output::PageFiles;
use crate::sets::default_temp_dir;
use crate::store;
use crate::visited::VisitedMap;

/// One crawl directory at one checkpoint.
#[derive(Debug)]
pub struct Part {
    pub dir: CrawlDir,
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
        let dir = CrawlDir::named(dir);
        let mut manifest = Manifest::read(&dir)?;
        manifest.stats.status = status;
        Ok(Self { dir, manifest })
    }

    /// Calls `take` with each page record, in the order of fetching.
    pub fn for_each_record(
        &self,
        mut take: impl FnMut(Line<'_>) -> Result<(), super::Error>,
    ) -> Result<(), super::Error> {
        let urls = self.manifest.stats.urls;
        let (mut found, saved) = (0, urls.fetched + urls.failed);
        let scratch_map =
            || VisitedMap::growing(&(&default_temp_dir()).into(), MIN_MEMORY_LIMIT / 16);
        for_each_current_record(&self.dir, &self.manifest, scratch_map, |files, text| {
            found += 1;
            take(Line { text, files }).map(|()| true)
        })?;
        if found < saved {
            let detail = format!("it has {found} of the {saved} records that were saved");
            let files = PageFiles::new(self.dir.root(), self.manifest.settings.compress());
            return Err(store::Error::Damaged {
                path: files.files().path().shown().into(),
                detail,
            }
            .into());
        }
        Ok(())
    }
}

use serde::{Deserialize, Serialize};

use super::archive::{self, Archive};
use super::links::LinkLog;
use super::{OutputOptions, PageFiles, PageWriter};
use crate::disk::PinnedPath;
use crate::store::{Access, Error, Position, Unsynced};

/// How much of each output a checkpoint holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputMark {
    pub pages: Position,
    pub warc: Position,
    pub links_bytes: u64,
}

impl OutputMark {
    /// As [`PageFiles::check_tail`], for the archive in `dir`.
    pub fn check_archive(&self, dir: &PinnedPath, was_closed: bool) -> Result<(), Error> {
        let series = archive::warc_series(dir);
        series.check_tail(self.warc, &|tail| Ok(!was_closed && archive::is_own_tail(tail)?))
    }
}

/// The outputs that a crawl was asked for.
pub struct Outputs {
    pub pages: PageWriter,
    pub archive: Option<Archive>,
    pub links: Option<LinkLog>,
}

impl Outputs {
    /// Opens the outputs in `dir` and its `state`, and cuts them back to `mark`.
    pub fn open(
        dir: &PinnedPath,
        state: &PinnedPath,
        options: &OutputOptions,
        mark: OutputMark,
    ) -> Result<Self, Error> {
        let files = PageFiles::new(dir, options.compress);
        let archive = options.warc.then(|| Archive::open(dir, mark.warc, options.rotate_size));
        let links =
            options.save_links.then(|| LinkLog::open(state, mark.links_bytes, Access::Write));
        Ok(Self {
            pages: PageWriter::open(files, mark.pages, options.rotate_size)?,
            archive: archive.transpose()?,
            links: links.transpose()?,
        })
    }

    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<OutputMark, Error> {
        let mut mark = OutputMark { pages: self.pages.mark(unsynced)?, ..OutputMark::default() };
        if let Some(archive) = &mut self.archive {
            mark.warc = archive.mark(unsynced)?;
        }
        if let Some(links) = &mut self.links {
            mark.links_bytes = links.mark(unsynced)?;
        }
        Ok(mark)
    }
}

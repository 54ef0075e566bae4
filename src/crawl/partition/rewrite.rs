//! Takes the records of URLs that were queued again out of the page files, so that each URL still
//! ends with one. The new files are made whole beside the old, committed, and then moved in.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use url::Url;

use super::{Known, Partition};
use crate::crawl::manifest::{Manifest, Rewrite, state_dir};
use crate::crawl::{Error, Status};
use crate::output::{Page, PageFiles, PageWriter};
use crate::store::{OnPath, Position, create_dir, remove_if_present, sync_path};

pub fn staging_dir(dir: &Path) -> PathBuf {
    state_dir(dir).join("staged")
}

/// Finishes a committed rewrite, and clears away any other. It may be repeated.
pub fn move_staged(dir: &Path, manifest: &mut Manifest) -> Result<(), Error> {
    let files = |dir: &Path| PageFiles::new(dir, manifest.fixed.compress);
    let (staged, live) = (files(&staging_dir(dir)), files(dir));
    if manifest.rewrite == Rewrite::Staged {
        if staged.path().exists() {
            if manifest.fixed.compress {
                remove_if_present(live.path())?;
            }
            fs::rename(staged.path(), live.path()).on("replace", live.path())?;
        }
        sync_path(dir)?;
        manifest.rewrite = Rewrite::None;
    }
    Ok(remove_if_present(&staging_dir(dir))?)
}

impl Partition {
    pub(super) fn drop_stale_records(&mut self) -> Result<ControlFlow<()>, Error> {
        // No manifest that calls the staging directory whole may be left when it is begun.
        self.checkpoint_both()?;
        let rules = std::sync::Arc::clone(&self.rules);
        let (dir, output) = (&rules.options.directory, &rules.options.output);
        create_dir(&staging_dir(dir))?;
        let staged = PageFiles::new(&staging_dir(dir), output.compress);
        let mut writer = PageWriter::open(staged, Position::default(), output.rotate_size)?;
        let (live, mut stats) = (PageFiles::new(dir, output.compress), self.manifest.stats.clone());
        live.for_each_line(self.manifest.outputs.pages, |line| {
            let page: Page = serde_json::from_slice(line).map_err(|error| live.damaged(error))?;
            let url = Url::parse(&page.url).map_err(|error| live.damaged(error))?;
            let known = self.visited.get(rules.fingerprint(&url, &mut Vec::new()))?;
            let slot = known.map(|known| self.register.slot(Known(known).number())).transpose()?;
            if slot.is_none_or(|slot| slot.state.has_record()) {
                writer.write_line(line)?;
            } else {
                stats.count_record(&page, -1);
            }
            Ok::<_, Error>(!self.handle.is_stopping())
        })?;
        if self.handle.is_stopping() {
            return Ok(ControlFlow::Break(()));
        }
        sync_path(&staging_dir(dir))?;
        (self.outputs.pages, self.manifest.stats, self.manifest.rewrite) =
            (writer, stats, Rewrite::Staged);
        self.checkpoint_both()?;
        move_staged(dir, &mut self.manifest)?;
        self.outputs.pages =
            PageWriter::open(live, self.manifest.outputs.pages, output.rotate_size)?;
        Ok(ControlFlow::Continue(()))
    }

    /// Commits twice, so that either manifest describes the files as they are now.
    fn checkpoint_both(&mut self) -> Result<(), Error> {
        self.checkpoint_now(Status::Running)?;
        self.checkpoint_now(Status::Running)
    }
}

//! Takes the records of URLs that were queued again out of the page files, so that each URL still
//! ends with one. The new files are made whole beside the old, committed, and then moved in.

use std::ops::ControlFlow;

use super::Partition;
use crate::crawl::{Error, Stats, Status};
use crate::layout::{Rewrite, for_each_current_record, move_staged};
use crate::output::{Page, PageFiles, PageWriter};
use crate::store::{Position, create_dir, sync_path};

impl Partition {
    /// A cluster's page files only grow, so there its readers pass over such records.
    pub fn compact(&mut self) -> Result<ControlFlow<()>, Error> {
        if self.manifest.superseded_from.is_none() || self.member.is_some() {
            return Ok(ControlFlow::Continue(()));
        }
        // No manifest that calls the staging directory whole may be left when it is begun.
        self.checkpoint_both()?;
        let context = std::sync::Arc::clone(&self.context);
        let (dir, output) = (&context.dir, &context.options.output);
        create_dir(&dir.staging())?;
        let staged = PageFiles::new(&dir.staging(), output.compress);
        let mut writer = PageWriter::open(staged, Position::default(), output.rotate_size)?;
        let Stats { statuses, errors, bytes, .. } = Stats::default();
        let mut stats = Stats { statuses, errors, bytes, ..self.manifest.stats.clone() };
        let scratch_map = || context.scratch_map(context.budget.heavy_bytes);
        for_each_current_record(dir, &self.manifest, scratch_map, |files, line| {
            let page: Page = serde_json::from_slice(line).map_err(|error| files.damaged(error))?;
            stats.count_record(&page, 1);
            writer.write_line(line)?;
            Ok::<_, Error>(!self.handle.is_stopping())
        })?;
        if self.handle.is_stopping() {
            return Ok(ControlFlow::Break(()));
        }
        sync_path(&dir.staging())?;
        (self.outputs.pages, self.manifest.stats) = (writer, stats);
        (self.manifest.rewrite, self.manifest.superseded_from) = (Rewrite::Staged, None);
        self.checkpoint_both()?;
        move_staged(dir, &mut self.manifest)?;
        let live = PageFiles::new(dir.root(), output.compress);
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

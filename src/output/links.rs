//! Every link of every page, for `save_links`.

use super::kind::{Output, OutputKind, OutputMark};
use crate::disk::PinnedPath;
use crate::layout::CrawlDir;
use crate::process::PageResult;
use crate::store::{Access, Error, FileSet, Log, LogReader, Position, Unsynced};
use crate::urldb::JournalOffset;
use crate::visited::FingerprintBytes;

pub const LINKS: OutputKind = OutputKind {
    name: "links",
    stream_id: Some(1),
    is_wanted: |options| options.save_links,
    files: |dir| FileSet::Single(path(dir)),
    open: |dir, end, _| {
        Ok(Box::new(LinkLog { log: Log::open(path(dir), end.bytes, Access::Write)? }))
    },
    // Nothing else writes under `state`.
    is_own_tail: |_| Ok(true),
};

fn path(dir: &CrawlDir) -> PinnedPath {
    dir.state().join("links")
}

#[derive(Debug)]
pub struct LinkLog {
    log: Log,
}

impl LinkLog {
    pub fn open_to_read(dir: &CrawlDir, mark: &OutputMark) -> Result<Self, Error> {
        Log::open(path(dir), mark.end(&LINKS).bytes, Access::Read).map(|log| Self { log })
    }

    /// Calls `take` with the journal entry of each page or redirect, and with some of its targets.
    pub fn for_each<E: From<Error>>(
        &self,
        mut take: impl FnMut(JournalOffset, &[FingerprintBytes]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut records = LogReader::sequential(0);
        while let Some((offset, record)) = records.next(&self.log)? {
            let (source, targets) =
                record.split_first_chunk().ok_or_else(|| self.log.damaged(offset))?;
            take(JournalOffset(u64::from_le_bytes(*source)), targets.as_chunks().0)?;
        }
        Ok(())
    }

    fn append(&mut self, source: JournalOffset, targets: &[FingerprintBytes]) -> Result<(), Error> {
        let written = self.log.append(|out| {
            out.extend(source.0.to_le_bytes());
            out.extend(targets.as_flattened());
        });
        written.map(drop)
    }
}

impl Output for LinkLog {
    fn write(&mut self, result: &PageResult, source: JournalOffset) -> Result<(), Error> {
        result.redirect.iter().try_for_each(|redirect| self.append(source, &[redirect.key]))?;
        let Some(links) = &result.links else { return Ok(()) };
        links.for_each_block(|block| {
            let mut targets: Vec<_> = block.map(|link| link.key).collect();
            targets.sort_unstable();
            targets.dedup();
            if targets.is_empty() { Ok(()) } else { self.append(source, &targets) }
        })
    }

    fn mark(&mut self, unsynced: &mut Unsynced) -> Result<Position, Error> {
        self.log.mark(unsynced).map(Position::at)
    }
}

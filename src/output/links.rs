use crate::disk::PinnedPath;
use crate::store::{Access, Error, FingerprintBytes, Log, LogReader, Unsynced};

/// Every link of every page, for `save_links`.
#[derive(Debug)]
pub struct LinkLog {
    log: Log,
}

impl LinkLog {
    pub fn open(state: &PinnedPath, committed: u64, access: Access) -> Result<Self, Error> {
        Log::open(state.join("links"), committed, access).map(|log| Self { log })
    }

    /// Notes that the page whose journal entry is at `source` links to `targets`.
    pub fn append(&mut self, source: u64, targets: &[FingerprintBytes]) -> Result<(), Error> {
        let written = self.log.append(|out| {
            out.extend(source.to_le_bytes());
            out.extend(targets.as_flattened());
        });
        written.map(drop)
    }

    /// Calls `take` with what each [`Self::append`] was given.
    pub fn for_each<E: From<Error>>(
        &self,
        mut take: impl FnMut(u64, &[FingerprintBytes]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut records = LogReader::sequential(0);
        while let Some((offset, record)) = records.next(&self.log)? {
            let (source, targets) =
                record.split_first_chunk().ok_or_else(|| self.log.damaged(offset))?;
            take(u64::from_le_bytes(*source), targets.as_chunks().0)?;
        }
        Ok(())
    }

    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<u64, Error> {
        self.log.mark(unsynced)
    }
}

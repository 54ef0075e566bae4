//! A part's URLs by id, read beside a crawl that may be changing them.

use std::ops::Range;

use foldhash::HashMap;

use super::UrlState;
use super::part::Part;
use crate::crawl::{Error, MIN_MEMORY_LIMIT};
use crate::layout::Manifest;
use crate::store::{self, Access};
use crate::urldb::{Known, UrlDb, UrlId, UrlStatus, UrlTable};
use crate::visited::FingerprintBytes;
use crate::visited::{Fingerprint, Runs};

/// Looking a key up in the spilled runs costs about as much as scanning this many statuses.
const STATUSES_PER_LOOKUP: u64 = 256;

pub struct Urls<'a> {
    part: &'a Part,
    /// Read statuses through [`Self::status`].
    pub table: UrlTable,
    /// The URLs at the part's checkpoint.
    pub count: u64,
}

impl<'a> Urls<'a> {
    pub fn open(part: &'a Part) -> Result<Self, Error> {
        let table = open_table(part, &part.manifest)?;
        Ok(Self { part, count: table.len(), table })
    }

    /// A URL's status at the part's checkpoint or a later one. Its entry can be read.
    pub fn status(&mut self, id: UrlId) -> Result<UrlStatus, Error> {
        let status = self.table.status(id)?;
        if status.entry >= self.table.journal_end() {
            // The crawl writes a status only after the manifest that covers its entry.
            let newer = Manifest::read(&self.part.dir)?;
            if newer.hash_seed != self.part.manifest.hash_seed {
                return Err(Error::NoCrawl { dir: self.part.dir.shown().into() });
            }
            self.table = open_table(self.part, &newer)?;
        }
        Ok(status)
    }

    /// Takes numbers off the front of `numbers` until one's URL is in `state`, or in any.
    pub fn next_in(
        &mut self,
        state: Option<UrlState>,
        numbers: &mut Range<u64>,
    ) -> Result<Option<UrlStatus>, Error> {
        for id in numbers.map(UrlId) {
            let status = self.status(id)?;
            if state.is_none_or(|state| state == UrlState::of(status.state)) {
                return Ok(Some(status));
            }
        }
        Ok(None)
    }

    /// The statuses of those of `keys` that this part has.
    pub fn find(&mut self, keys: &[FingerprintBytes]) -> Result<Vec<UrlStatus>, Error> {
        let mut numbers: HashMap<FingerprintBytes, Option<UrlId>> =
            keys.iter().map(|&key| (key, None)).collect();
        let (manifest, mut unscanned) = (&self.part.manifest, 0);
        // A running crawl may have merged these runs away. The statuses hold every key too.
        if keys.len() as u64 * STATUSES_PER_LOOKUP < manifest.urls.visited.spilled()
            && let Ok(runs) = Runs::open(
                UrlDb::visited_dir(&self.part.dir.state()).shown(),
                &manifest.urls.visited,
            )
        {
            for (&key, number) in &mut numbers {
                *number = runs.get(Fingerprint::from_bytes(key))?.map(|raw| Known(raw).id());
            }
            unscanned = manifest.urls.visited.spilled();
        }
        let mut missing = numbers.values().filter(|number| number.is_none()).count();
        while missing > 0 && unscanned < self.count {
            if let Some(number) = numbers.get_mut(&self.table.status(UrlId(unscanned))?.key) {
                (*number, missing) = (Some(UrlId(unscanned)), missing - 1);
            }
            unscanned += 1;
        }
        numbers.into_values().flatten().map(|number| self.status(number)).collect()
    }
}

fn open_table(part: &Part, manifest: &Manifest) -> Result<UrlTable, Error> {
    // Statuses that the state table lacks are replayed into memory. They are few, unless the crawl
    // was stopped while it rebuilt that file.
    let replayed = manifest.stats.urls.seen.saturating_sub(manifest.urls.table.states);
    let room =
        crate::memory::within_cgroup(manifest.settings.memory_limit()).max(MIN_MEMORY_LIMIT) / 4;
    if replayed * size_of::<UrlStatus>() as u64 > room {
        return Err(
            store::Error::DerivedDamaged { path: part.dir.state().shown().join("ledger") }.into()
        );
    }
    Ok(UrlTable::open(&part.dir.state(), manifest.urls.table, Access::Read)?)
}

//! A part's URLs by number, read beside a crawl that may be changing them.

use std::ops::Range;

use foldhash::HashMap;

use super::UrlState;
use super::part::Part;
use crate::crawl::{Error, Known, MIN_MEMORY_LIMIT};
use crate::layout::Manifest;
use crate::store::{self, Access, FingerprintBytes, UrlStatus, UrlTable};
use crate::visited::{Fingerprint, Runs};

/// Looking a key up in the spilled runs costs about as much as scanning this many slots.
const SLOTS_PER_LOOKUP: u64 = 256;

pub struct Urls<'a> {
    part: &'a Part,
    /// Read slots through [`Self::slot`].
    pub register: UrlTable,
    /// The URLs at the part's checkpoint.
    pub count: u64,
}

impl<'a> Urls<'a> {
    pub fn open(part: &'a Part) -> Result<Self, Error> {
        let register = open_register(part, &part.manifest)?;
        Ok(Self { part, count: register.len(), register })
    }

    /// A URL's slot at the part's checkpoint or a later one. Its entry can be read.
    pub fn slot(&mut self, number: u64) -> Result<UrlStatus, Error> {
        let slot = self.register.slot(number)?;
        if slot.entry >= self.register.journal().len() {
            // The crawl writes a slot only after the manifest that covers its entry.
            let newer = Manifest::read(&self.part.dir)?;
            if newer.hash_seed != self.part.manifest.hash_seed {
                return Err(Error::NoCrawl { dir: self.part.dir.shown().into() });
            }
            self.register = open_register(self.part, &newer)?;
        }
        Ok(slot)
    }

    /// Takes numbers off the front of `numbers` until one's URL is in `state`, or in any.
    pub fn next_in(
        &mut self,
        state: Option<UrlState>,
        numbers: &mut Range<u64>,
    ) -> Result<Option<UrlStatus>, Error> {
        for number in numbers {
            let slot = self.slot(number)?;
            if state.is_none_or(|state| state == UrlState::of(slot.state)) {
                return Ok(Some(slot));
            }
        }
        Ok(None)
    }

    /// The slots of those of `keys` that this part has.
    pub fn find(&mut self, keys: &[FingerprintBytes]) -> Result<Vec<UrlStatus>, Error> {
        let mut numbers: HashMap<FingerprintBytes, Option<u64>> =
            keys.iter().map(|&key| (key, None)).collect();
        let (manifest, mut unscanned) = (&self.part.manifest, 0);
        // A running crawl may have merged these runs away. The slots hold every key too.
        if keys.len() as u64 * SLOTS_PER_LOOKUP < manifest.visited.spilled()
            && let Ok(runs) = Runs::open(self.part.dir.visited().shown(), &manifest.visited)
        {
            for (&key, number) in &mut numbers {
                *number = runs.get(Fingerprint::from_bytes(key))?.map(|raw| Known(raw).number());
            }
            unscanned = manifest.visited.spilled();
        }
        let mut missing = numbers.values().filter(|number| number.is_none()).count();
        while missing > 0 && unscanned < self.count {
            if let Some(number) = numbers.get_mut(&self.register.slot(unscanned)?.key) {
                (*number, missing) = (Some(unscanned), missing - 1);
            }
            unscanned += 1;
        }
        numbers.into_values().flatten().map(|number| self.slot(number)).collect()
    }
}

fn open_register(part: &Part, manifest: &Manifest) -> Result<UrlTable, Error> {
    // Slots that the ledger file lacks are replayed into memory. They are few, unless the crawl
    // was stopped while it rebuilt that file.
    let replayed = manifest.stats.urls.seen.saturating_sub(manifest.register.ledger_urls);
    let room = crate::memory::within_cgroup(manifest.limits.memory_limit).max(MIN_MEMORY_LIMIT) / 4;
    if replayed * size_of::<UrlStatus>() as u64 > room {
        return Err(
            store::Error::DerivedDamaged { path: part.dir.state().shown().join("ledger") }.into()
        );
    }
    Ok(UrlTable::open(&part.dir.state(), manifest.register, Access::Read)?)
}

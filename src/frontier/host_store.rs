use std::sync::Arc;
use std::time::Duration;

use super::host_state::HostState;
use crate::crawl::Error;
use crate::disk::PinnedPath;
use crate::spill::{RecordFile, RecordId, TempFile};
use crate::visited::{Fingerprint, VisitedMap};

const INDEX_ENTRY: u64 = size_of::<RecordId>() as u64;

/// An idle host, and when its server last saw a request.
pub type EvictedHost = (HostState, Option<Duration>);

/// Keeps idle hosts on disk for the length of a run.
pub struct HostStore {
    hosts: RecordFile<EvictedHost>,
    /// Each host's latest record.
    index: TempFile,
    /// From a host's name to its place in `index`, since the map cannot change a value.
    places: VisitedMap,
    hash_seed: u64,
}

impl HostStore {
    pub fn new(dir: &Arc<PinnedPath>, memory: u64, hash_seed: u64) -> Self {
        let (hosts, index) = (RecordFile::new(Arc::clone(dir)), TempFile::new(Arc::clone(dir)));
        Self { hosts, index, places: VisitedMap::growing(dir, memory), hash_seed }
    }

    fn key(&self, name: &str) -> Fingerprint {
        Fingerprint::of(self.hash_seed, name.as_bytes())
    }

    pub fn put(&mut self, name: &str, host: &EvictedHost) -> Result<(), Error> {
        let next = self.places.len();
        let place = self.places.get_or_insert(self.key(name), next)?.unwrap_or(next);
        let record = self.hosts.put(host)?;
        Ok(self.index.write_at(place * INDEX_ENTRY, bytemuck::bytes_of(&record))?)
    }

    pub fn get(&mut self, name: &str) -> Result<Option<EvictedHost>, Error> {
        let Some(place) = self.places.get(self.key(name))? else { return Ok(None) };
        let mut record: RecordId = bytemuck::Zeroable::zeroed();
        self.index.read_at(place * INDEX_ENTRY, bytemuck::bytes_of_mut(&mut record))?;
        Ok(Some(self.hosts.get(record)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_comes_back_as_it_was_last_put() {
        let dir = Arc::new((&std::env::temp_dir()).into());
        let mut store = HostStore::new(&dir, crate::visited::MIN_MEMORY, 0);
        for (name, pages) in [("a", 1), ("b", 2), ("a", 3)] {
            store.put(name, &(HostState { pages, ..HostState::default() }, None)).unwrap();
        }
        let pages =
            ["a", "b", "c"].map(|name| store.get(name).unwrap().map(|(host, _)| host.pages));
        assert_eq!(pages, [Some(3), Some(2), None]);
    }
}

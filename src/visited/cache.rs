use super::Fingerprint;
use super::entry::Entry;
use crate::bloom::memory::{Zeroed, prefetch, scale};

const WAYS: usize = 4;

/// Recent answers from disk. Each set of four keeps its most used entries first.
pub struct Cache {
    sets: Zeroed<[Entry; WAYS]>,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        Self { sets: Zeroed::dense(bytes as usize / size_of::<[Entry; WAYS]>()) }
    }

    pub fn prefetch(&self, fingerprint: Fingerprint) {
        let set = &self.sets[scale(fingerprint.high, self.sets.len())];
        prefetch(&set[0]);
        prefetch(&set[WAYS - 1]);
    }

    pub fn get(&mut self, fingerprint: Fingerprint) -> Option<u64> {
        let set = self.set(fingerprint);
        let way = set.iter().position(|entry| entry.fingerprint() == fingerprint)?;
        // One step forward a hit, so that an entry must earn its place at the front.
        set.swap(way, way.saturating_sub(1));
        set[way.saturating_sub(1)].value_for(fingerprint)
    }

    /// A newcomer enters halfway down, where keys that come only once cannot push out the popular.
    pub fn put(&mut self, entry: Entry) {
        let set = self.set(entry.fingerprint());
        let way = set[..WAYS / 2].iter().position(Entry::is_empty).unwrap_or(WAYS / 2);
        set.copy_within(way..WAYS - 1, way + 1);
        set[way] = entry;
    }

    fn set(&mut self, fingerprint: Fingerprint) -> &mut [Entry; WAYS] {
        let index = scale(fingerprint.high, self.sets.len());
        &mut self.sets[index]
    }
}

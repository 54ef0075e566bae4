use std::path::Path;

use super::fingerprint::random;
use super::{Error, Fingerprint, MAX_BATCH, VisitedMap, VisitedOptions, VisitedStats};

/// A set of keys that stays within a fixed amount of memory by spilling to temporary files.
///
/// ```
/// use bloomcrawl::visited::{VisitedOptions, VisitedSet};
///
/// let mut seen = VisitedSet::new(&std::env::temp_dir(), &VisitedOptions::default(), 64 << 20);
/// assert!(seen.insert("https://example.com/")?);
/// assert!(!seen.insert("https://example.com/")?);
/// assert_eq!(seen.len(), 1);
/// # Ok::<(), bloomcrawl::visited::Error>(())
/// ```
pub struct VisitedSet {
    map: VisitedMap,
    seed: u64,
    batch: Vec<Fingerprint>,
    found: Vec<Option<u64>>,
}

impl VisitedSet {
    /// An empty set of at most `memory` bytes. Its files go under `temp_dir` until it is dropped.
    pub fn new(temp_dir: &Path, options: &VisitedOptions, memory: u64) -> Self {
        let own = MAX_BATCH * (size_of::<Fingerprint>() + size_of::<Option<u64>>());
        let map = VisitedMap::scratch(temp_dir, options, memory.saturating_sub(own as u64));
        Self { map, seed: random(), batch: Vec::new(), found: Vec::new() }
    }

    /// Adds a key. True if it is new.
    pub fn insert(&mut self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        let mut new = false;
        self.admit(&[key], |answer| new = answer)?;
        Ok(new)
    }

    /// Adds any number of keys, several times faster than one by one, and replaces `new` with what
    /// [`Self::insert`] answers for each. After an error, `new` covers the keys that were added.
    pub fn insert_batch(
        &mut self,
        keys: &[impl AsRef<[u8]>],
        new: &mut Vec<bool>,
    ) -> Result<(), Error> {
        new.clear();
        keys.chunks(MAX_BATCH).try_for_each(|keys| self.admit(keys, |answer| new.push(answer)))
    }

    pub fn contains(&mut self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        Ok(self.map.get(Fingerprint::of(self.seed, key.as_ref()))?.is_some())
    }

    pub fn len(&self) -> u64 {
        self.map.len()
    }

    pub fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    pub fn stats(&self) -> VisitedStats {
        self.map.stats()
    }

    fn admit(
        &mut self,
        keys: &[impl AsRef<[u8]>],
        mut answer: impl FnMut(bool),
    ) -> Result<(), Error> {
        self.batch.clear();
        self.batch.extend(keys.iter().map(|key| Fingerprint::of(self.seed, key.as_ref())));
        self.map.lookup(&self.batch, &mut self.found)?;
        for (&fingerprint, found) in self.batch.iter().zip(&self.found) {
            answer(found.is_none() && self.map.insert(fingerprint, 0).is_none());
        }
        Ok(())
    }
}

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use crate::disk::PinnedPath;
use crate::parse::Robots;
use crate::spill::{RecordFile, RecordId};
use crate::store::Error;

/// The rules of every robots.txt of a run: all on disk, and the latest to be used in memory.
pub struct RobotsCache {
    file: RecordFile<Robots>,
    cached: HashMap<RecordId, Robots>,
    /// Oldest first.
    order: VecDeque<RecordId>,
    bytes: usize,
    max_bytes: usize,
}

fn weight(robots: &Robots) -> usize {
    robots.heap_bytes() + 2 * size_of::<(RecordId, Robots, RecordId)>()
}

impl RobotsCache {
    pub fn new(dir: Arc<PinnedPath>, max_bytes: usize) -> Self {
        let (cached, order) = Default::default();
        Self { file: RecordFile::new(dir), cached, order, bytes: 0, max_bytes }
    }

    pub fn put(&mut self, robots: Robots) -> Result<RecordId, Error> {
        let id = self.file.put(&robots)?;
        self.cache(id, robots);
        Ok(id)
    }

    pub fn get(&mut self, id: RecordId) -> Result<&Robots, Error> {
        if !self.cached.contains_key(&id) {
            self.cache(id, self.file.get(id)?);
        }
        Ok(&self.cached[&id])
    }

    /// The newcomer is kept even if it alone is over the limit.
    fn cache(&mut self, id: RecordId, robots: Robots) {
        self.bytes += weight(&robots);
        while self.bytes > self.max_bytes
            && let Some(oldest) = self.order.pop_front().and_then(|id| self.cached.remove(&id))
        {
            self.bytes -= weight(&oldest);
        }
        self.order.push_back(id);
        self.cached.insert(id, robots);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_that_left_the_memory_come_back_from_the_disk() {
        let robots =
            |n: u32| Robots::parse(format!("User-agent: *\nDisallow: /{n}").as_bytes(), "");
        let mut cache = RobotsCache::new(Arc::new((&std::env::temp_dir()).into()), 2000);
        let ids: Vec<_> = (0..100).map(|n| cache.put(robots(n)).unwrap()).collect();
        for (n, id) in (0..).zip(ids) {
            assert_eq!(*cache.get(id).unwrap(), robots(n));
            assert!(cache.bytes <= 2000 && cache.cached.len() > 2);
        }
    }
}

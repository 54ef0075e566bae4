use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::disk::PinnedPath;
use crate::parse::BlockIndex;
use crate::spill::{RecordFile, RecordId, TempFile};
use crate::store::Error;

/// Blocks of up to this size in all are kept with their index.
const INLINE_BYTES: usize = 8 << 10;

#[derive(Serialize, Deserialize)]
enum Blocks {
    Inline(Vec<u8>),
    /// At this offset in [`RobotsCache::blocks`].
    OnDisk(u64),
}

#[derive(Serialize, Deserialize)]
struct Rules {
    index: BlockIndex,
    blocks: Blocks,
}

impl Rules {
    fn weight(&self) -> usize {
        let inline = if let Blocks::Inline(bytes) = &self.blocks { bytes.len() } else { 0 };
        self.index.heap_bytes() + inline + 2 * size_of::<(RecordId, Self, RecordId)>()
    }
}

/// The rules of every robots.txt of a run. All are on disk, and memory has the latest small files
/// and the indexes of the latest large ones.
pub struct RobotsCache {
    file: RecordFile<Rules>,
    blocks: TempFile,
    buffer: Vec<u32>,
    cached: HashMap<RecordId, Rules>,
    /// Oldest first.
    order: VecDeque<RecordId>,
    bytes: usize,
    max_bytes: usize,
}

impl RobotsCache {
    pub fn new(dir: Arc<PinnedPath>, max_bytes: usize) -> Self {
        let (file, blocks) = (RecordFile::new(Arc::clone(&dir)), TempFile::new(dir));
        let (buffer, cached, order) = Default::default();
        Self { file, blocks, buffer, cached, order, bytes: 0, max_bytes }
    }

    pub fn put(&mut self, index: BlockIndex, bytes: Vec<u8>) -> Result<RecordId, Error> {
        let blocks = match bytes.len() > INLINE_BYTES {
            true => Blocks::OnDisk(self.blocks.append(&bytes)?),
            false => Blocks::Inline(bytes),
        };
        let rules = Rules { index, blocks };
        let id = self.file.put(&rules)?;
        self.cache(id, rules);
        Ok(id)
    }

    /// The line and pattern of the rule that bars a URL.
    pub fn disallowed_by(
        &mut self,
        id: RecordId,
        path_and_query: &str,
    ) -> Result<Option<(u32, String)>, Error> {
        if !self.cached.contains_key(&id) {
            self.cache(id, self.file.get(id)?);
        }
        let Rules { index, blocks } = &self.cached[&id];
        index.disallowed_by(path_and_query, &mut self.buffer, |offset, out| match blocks {
            Blocks::OnDisk(start) => self.blocks.read_at(start + offset as u64, out),
            Blocks::Inline(bytes) => {
                out.copy_from_slice(&bytes[offset..][..out.len()]);
                Ok(())
            }
        })
    }

    /// The newcomer is kept even if it alone is over the limit.
    fn cache(&mut self, id: RecordId, rules: Rules) {
        self.bytes += rules.weight();
        while self.bytes > self.max_bytes
            && let Some(oldest) = self.order.pop_front().and_then(|id| self.cached.remove(&id))
        {
            self.bytes -= oldest.weight();
        }
        self.order.push_back(id);
        self.cached.insert(id, rules);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::Robots;

    #[test]
    fn rules_that_left_the_memory_come_back_from_the_disk() {
        let mut cache = RobotsCache::new(Arc::new((&std::env::temp_dir()).into()), 4000);
        let mut put = |n: u32| {
            let rules: String =
                (0..=n % 2 * 900).map(|k| format!("Disallow: /{n}/{k}/\n")).collect();
            let (index, bytes) =
                Robots::parse(format!("User-agent: *\n{rules}").as_bytes(), "").blocks();
            cache.put(index, bytes).unwrap()
        };
        let ids: Vec<_> = (0..100).map(&mut put).collect();
        for (n, id) in (0..).zip(ids) {
            let last = format!("/{n}/{}/", n % 2 * 900);
            assert_eq!(cache.disallowed_by(id, &last).unwrap(), Some((2 + n % 2 * 900, last)));
            assert_eq!(cache.disallowed_by(id, "/x").unwrap(), None);
            assert!(cache.bytes <= 4000 && cache.cached.len() > 2);
        }
    }
}

use std::collections::VecDeque;

use crate::link::Priority;
use crate::spill::TempFile;
use crate::store::Error;
use crate::urldb::UrlId;

/// One host's URLs: by priority, and within one in the order in which they came.
#[derive(Debug, Default)]
pub struct UrlQueue {
    normal: Fifo<32>,
    /// The high, then the low. Few hosts have them, and their blocks are small.
    ranked: Option<Box<[Fifo<8>; 2]>>,
}

impl UrlQueue {
    /// `overflow` holds the middles of all long queues.
    pub fn push(
        &mut self,
        id: UrlId,
        priority: Priority,
        overflow: &TempFile,
    ) -> Result<(), Error> {
        match priority {
            Priority::High => self.ranked.get_or_insert_default()[0].push(id.0, overflow),
            Priority::Normal => self.normal.push(id.0, overflow),
            Priority::Low => self.ranked.get_or_insert_default()[1].push(id.0, overflow),
        }
    }

    pub fn pop(&mut self, overflow: &TempFile) -> Result<Option<UrlId>, Error> {
        let number = match self.ranked.as_deref_mut() {
            Some([high, _]) if !high.is_empty() => high.pop(overflow),
            Some([_, low]) if self.normal.is_empty() => low.pop(overflow),
            _ => self.normal.pop(overflow),
        };
        Ok(number?.map(UrlId))
    }
}

/// A first-in, first-out queue that holds at most two blocks in memory. A block on disk has `WORDS`
/// numbers, of which the last is the offset of the next block.
#[derive(Debug, Default)]
struct Fifo<const WORDS: usize> {
    head: VecDeque<u64>,
    /// The first block on disk, and the place reserved for the block after the last.
    middle: Option<(u64, u64)>,
    tail: Vec<u64>,
}

impl<const WORDS: usize> Fifo<WORDS> {
    fn is_empty(&self) -> bool {
        self.head.is_empty() && self.middle.is_none() && self.tail.is_empty()
    }

    fn push(&mut self, number: u64, overflow: &TempFile) -> Result<(), Error> {
        if self.middle.is_none() && self.tail.is_empty() && self.head.len() < WORDS - 1 {
            self.head.push_back(number);
            return Ok(());
        }
        self.tail.push(number);
        if self.tail.len() == WORDS - 1 {
            let reserve = || overflow.reserve(size_of::<[u64; WORDS]>() as u64);
            let (first, place) = self.middle.unwrap_or_else(|| [reserve(); 2].into());
            let next = reserve();
            self.tail.push(next);
            overflow.write_at(place, bytemuck::cast_slice(&self.tail))?;
            self.tail.clear();
            self.middle = Some((first, next));
        }
        Ok(())
    }

    fn pop(&mut self, overflow: &TempFile) -> Result<Option<u64>, Error> {
        match self.middle {
            _ if !self.head.is_empty() => {}
            None => self.head.extend(self.tail.drain(..)),
            Some((first, end)) => {
                let mut block = [0_u64; WORDS];
                overflow.read_at(first, bytemuck::cast_slice_mut(&mut block))?;
                let next = block[WORDS - 1];
                self.head.extend(&block[..WORDS - 1]);
                self.middle = (next != end).then_some((next, end));
            }
        }
        Ok(self.head.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use super::*;

    #[test]
    fn interleaved_queues_keep_their_order_across_spills() {
        let overflow = TempFile::new(Arc::new((&std::env::temp_dir()).into()));
        let mut queues: [(UrlQueue, BTreeSet<(usize, u64)>); 3] = Default::default();
        for step in 0..60_000_u64 {
            let draw = twox_hash::XxHash3_64::oneshot(&step.to_le_bytes());
            let (queue, model) = &mut queues[(draw % 3) as usize];
            let pushes_in_ten = if (step / 3000) % 2 == 0 { 7 } else { 2 };
            if (draw >> 8) % 10 < pushes_in_ten {
                let rank = (draw >> 16) as usize % 3;
                let priority = [Priority::High, Priority::Normal, Priority::Low][rank];
                queue.push(UrlId(step), priority, &overflow).unwrap();
                model.insert((rank, step));
            } else {
                assert_eq!(
                    queue.pop(&overflow).unwrap(),
                    model.pop_first().map(|(_, step)| UrlId(step))
                );
            }

            assert!(queue.normal.head.len() + queue.normal.tail.len() <= 62);
        }
        assert!(overflow.reserve(0) > 0);
    }
}

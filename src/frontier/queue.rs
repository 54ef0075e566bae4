use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::disk::PinnedPath;
use crate::store::{Error, OnPath};

/// Numbers in a block. A block on disk ends with the position of its queue's next block.
const BLOCK: usize = 31;
const BLOCK_BYTES: usize = (BLOCK + 1) * 8;

/// The one nameless file that holds the middles of all long queues.
#[derive(Debug)]
pub struct Overflow {
    dir: PinnedPath,
    file: Option<File>,
    end: u64,
}

impl Overflow {
    pub fn new(dir: PinnedPath) -> Self {
        Self { dir, file: None, end: 0 }
    }

    fn reserve(&mut self) -> u64 {
        self.end += BLOCK_BYTES as u64;
        self.end - BLOCK_BYTES as u64
    }

    fn with_file(&mut self, work: impl FnOnce(&File) -> io::Result<()>) -> Result<(), Error> {
        let action = "keep a queue in";
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(self.dir.temp_file().on(action, &self.dir)?),
        };
        work(file).on(action, &self.dir)
    }
}

/// A first-in, first-out queue of URL numbers that holds at most two blocks in memory.
#[derive(Debug, Default)]
pub struct Queue {
    head: VecDeque<u64>,
    /// The first block on disk, and the place reserved for the block after the last.
    middle: Option<(u64, u64)>,
    tail: Vec<u64>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.head.is_empty() && self.middle.is_none() && self.tail.is_empty()
    }

    pub fn push(&mut self, number: u64, overflow: &mut Overflow) -> Result<(), Error> {
        if self.middle.is_none() && self.tail.is_empty() && self.head.len() < BLOCK {
            self.head.push_back(number);
            return Ok(());
        }
        self.tail.push(number);
        if self.tail.len() == BLOCK {
            let (first, place) = self.middle.unwrap_or_else(|| [overflow.reserve(); 2].into());
            let next = overflow.reserve();
            let mut block = [[0; 8]; BLOCK + 1];
            for (bytes, number) in block.iter_mut().zip(self.tail.drain(..).chain([next])) {
                *bytes = number.to_le_bytes();
            }
            overflow.with_file(|file| file.write_all_at(block.as_flattened(), place))?;
            self.middle = Some((first, next));
        }
        Ok(())
    }

    pub fn pop(&mut self, overflow: &mut Overflow) -> Result<Option<u64>, Error> {
        match self.middle {
            _ if !self.head.is_empty() => {}
            None => self.head.extend(self.tail.drain(..)),
            Some((first, end)) => {
                let mut block = [[0; 8]; BLOCK + 1];
                overflow.with_file(|file| file.read_exact_at(block.as_flattened_mut(), first))?;
                let [numbers @ .., next] = block.map(u64::from_le_bytes);
                self.head.extend(numbers);
                self.middle = (next != end).then_some((next, end));
            }
        }
        Ok(self.head.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_queues_keep_their_order_across_spills() {
        let mut overflow = Overflow::new((&std::env::temp_dir()).into());
        let mut queues: [(Queue, VecDeque<u64>); 3] = Default::default();
        for step in 0..60_000_u64 {
            let draw = twox_hash::XxHash3_64::oneshot(&step.to_le_bytes());
            let (queue, model) = &mut queues[(draw % 3) as usize];
            let pushes_in_ten = if (step / 3000) % 2 == 0 { 7 } else { 2 };
            if (draw >> 8) % 10 < pushes_in_ten {
                queue.push(step, &mut overflow).unwrap();
                model.push_back(step);
            } else {
                assert_eq!(queue.pop(&mut overflow).unwrap(), model.pop_front());
            }
            assert_eq!(queue.is_empty(), model.is_empty());
            assert!(queue.head.len() + queue.tail.len() <= 2 * BLOCK);
        }
        assert!(overflow.end > 0);
    }
}

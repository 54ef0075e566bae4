//! Values grouped by key.

use std::path::Path;

use twox_hash::XxHash3_64;

use super::{Error, Sorter};

/// The key's hash and length.
const HEAD_BYTES: usize = 8;
const NUMBER_BYTES: usize = 8;

/// Groups any number of records by their whole key, within a given memory.
///
/// Records are put in the order of their keys' hashes, in memory while they fit. Keys with one
/// hash are then told apart by their bytes, so no choice of keys can slow or confuse it.
pub struct Partitioned {
    /// Each record is the head, the key, the record's number and the value.
    sorter: Sorter,
    record: Vec<u8>,
    pushed: u64,
    group_bytes: u64,
}

impl Partitioned {
    /// Half of `memory` is kept for the values of one key, which are handed over together.
    pub fn new(memory: u64, temp_dir: &Path) -> Self {
        let sorter = Sorter::new(memory / 2, temp_dir);
        Self { sorter, record: Vec::new(), pushed: 0, group_bytes: (memory / 2).max(1 << 20) }
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        let head = XxHash3_64::oneshot(key) << 32 | key.len() as u64;
        self.record.clear();
        for part in [&head.to_be_bytes(), key, &self.pushed.to_be_bytes(), value] {
            self.record.extend_from_slice(part);
        }
        self.pushed += 1;
        self.sorter.push(&self.record)
    }

    /// Calls `take` once for each key, in no promised order, with its values in the order pushed.
    pub fn for_each_group<E: From<Error>>(
        self,
        mut take: impl FnMut(&[u8], &mut dyn Iterator<Item = &[u8]>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut group = Group::default();
        self.sorter.for_each(|record| {
            let head = u64::from_be_bytes(*record.first_chunk().expect("a record has a head"));
            let (head_and_key, rest) = record.split_at(HEAD_BYTES + head as u32 as usize);
            if head_and_key != group.head_and_key {
                group.hand_over(&mut take)?;
                group.head_and_key.extend_from_slice(head_and_key);
            }
            let value = &rest[NUMBER_BYTES..];
            group.values.extend_from_slice(value);
            group.lengths.push(value.len() as u32);
            if (group.values.len() + size_of_val(&group.lengths[..])) as u64 > self.group_bytes {
                return Err(E::from(Error::GroupTooLarge(self.group_bytes)));
            }
            Ok(())
        })?;
        group.hand_over(&mut take)
    }
}

#[derive(Default)]
struct Group {
    head_and_key: Vec<u8>,
    values: Vec<u8>,
    lengths: Vec<u32>,
}

impl Group {
    /// Leaves the group empty.
    fn hand_over<E>(
        &mut self,
        take: &mut impl FnMut(&[u8], &mut dyn Iterator<Item = &[u8]>) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Some(key) = self.head_and_key.get(HEAD_BYTES..) {
            let mut rest = &self.values[..];
            take(key, &mut self.lengths.drain(..).map_while(|len| rest.split_off(..len as usize)))?;
        }
        self.head_and_key.clear();
        self.values.clear();
        Ok(())
    }
}

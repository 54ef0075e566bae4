//! A file's rules in blocks, so that a path is checked without reading them all.
//!
//! A block holds a run of the sorted rules, after copies of the earlier ones on its first rule's
//! chain. Rules that begin with a wildcard are on every chain, so they have blocks of their own.

use serde::{Deserialize, Serialize};

use super::pattern::normal_path;
use super::rules::{Entry, RuleIndex, best_match, chain, link};

const BLOCK_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Block {
    /// It has the rules for paths from this one on.
    first: Box<[u8]>,
    offset: u32,
    entries: u32,
    bytes: u32,
}

/// Says which blocks a path needs. Their bytes are kept elsewhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockIndex {
    /// For the rules that apply to every path, then for the others.
    sets: [Vec<Block>; 2],
}

impl BlockIndex {
    /// Also returns the blocks' bytes.
    pub(super) fn new(rules: &RuleIndex) -> (Self, Vec<u8>) {
        let (entries, patterns) = rules.parts();
        let is_general = |entry: &Entry| entry.literal(patterns).len() <= 1;
        let general = match rules.heap_bytes() > BLOCK_BYTES {
            true => entries.partition_point(is_general),
            false => 0,
        };
        let mut bytes = Vec::with_capacity(rules.heap_bytes());
        let sets = [&entries[..general], &entries[general..]]
            .map(|set| write_blocks(set.to_vec(), patterns, &mut bytes));
        (Self { sets }, bytes)
    }

    pub fn heap_bytes(&self) -> usize {
        self.sets.iter().flatten().map(|block| size_of::<Block>() + 16 + block.first.len()).sum()
    }

    /// The line and pattern of the rule that bars a URL. `read` fills a slice from an offset in the
    /// blocks' bytes, and `buffer` is for reuse.
    pub fn disallowed_by<E>(
        &self,
        path_and_query: &str,
        buffer: &mut Vec<u32>,
        mut read: impl FnMut(usize, &mut [u8]) -> Result<(), E>,
    ) -> Result<Option<(u32, String)>, E> {
        let (path, mut best) = (normal_path(path_and_query), None);
        for blocks in self.sets.iter().filter(|_| path_and_query != "/robots.txt") {
            let after = blocks.partition_point(|block| *block.first <= *path.as_bytes());
            let Some(block) = blocks[..after].last() else { continue };
            buffer.resize(buffer.len().max(block.bytes.div_ceil(4) as usize), 0);
            let bytes = &mut bytemuck::cast_slice_mut(buffer)[..block.bytes as usize];
            read(block.offset as usize, bytes)?;
            let (entries, patterns) = bytes.split_at(block.entries as usize * size_of::<Entry>());
            let found = best_match(bytemuck::cast_slice(entries), patterns, path.as_bytes());
            best = best.max(found.map(|entry| {
                let rule = entry.barring(patterns);
                (entry.rank(), rule.map(|rule| (rule.line, rule.pattern.to_owned())))
            }));
        }
        Ok(best.and_then(|(_, rule)| rule))
    }
}

fn write_blocks(mut entries: Vec<Entry>, patterns: &[u8], out: &mut Vec<u8>) -> Vec<Block> {
    link(&mut entries, patterns);
    let size = |entry: &Entry| size_of::<Entry>() + entry.pattern(patterns).len();
    let (mut blocks, mut next) = (Vec::new(), 0);
    while let Some(first) = entries.get(next) {
        let mut held: Vec<Entry> = chain(&entries, Some(next)).skip(1).collect();
        held.reverse();
        // With more of its own than of copies, all blocks take at most twice the rules' size.
        let mut room = BLOCK_BYTES.max(held.iter().map(size).sum());
        for alike in entries[next..].chunk_by(|a, b| a.literal(patterns) == b.literal(patterns)) {
            held.extend(alike);
            next += alike.len();
            room = room.saturating_sub(alike.iter().map(size).sum());
            if room == 0 {
                break;
            }
        }
        let mut text = Vec::new();
        held.iter_mut().for_each(|entry| *entry = entry.copy(patterns, &mut text));
        link(&mut held, &text);
        let offset = out.len();
        out.extend(bytemuck::cast_slice::<_, u8>(&held));
        out.extend(text);
        blocks.push(Block {
            first: first.literal(patterns).into(),
            offset: offset as u32,
            entries: held.len() as u32,
            bytes: (out.len() - offset) as u32,
        });
    }
    blocks
}

#[cfg(test)]
mod tests {
    use twox_hash::XxHash3_64;

    use crate::parse::Robots;

    fn word(seed: u64, letters: &[u8]) -> String {
        let draw = XxHash3_64::oneshot(&seed.to_le_bytes()).to_le_bytes();
        let letter = |byte: &u8| char::from(letters[usize::from(*byte) % letters.len()]);
        draw[1..=1 + usize::from(draw[0]) % 7].iter().map(letter).collect()
    }

    #[test]
    fn blocks_give_the_verdicts_of_the_whole() {
        for (rules, letters) in [(5, "ab*"), (300, "abc/abc/abc/*$"), (9000, "abcd/abcd/abcd/*")] {
            let line = |n: u64| {
                let key = if n.is_multiple_of(3) { "Allow" } else { "Disallow" };
                format!("{key}: /{}\n", word(n, letters.as_bytes()))
            };
            let text = format!("User-agent: *\n{}", (0..rules).map(line).collect::<String>());
            let robots = Robots::parse(text.as_bytes(), "bot");
            let (index, bytes) = robots.blocks();
            assert!(bytes.len() <= 2 * robots.heap_bytes());
            for path in (0..2000).map(|n| format!("/{}", word(!n, b"abcd/"))) {
                let found = index.disallowed_by(&path, &mut Vec::new(), |offset, out| {
                    out.copy_from_slice(&bytes[offset..][..out.len()]);
                    Ok::<_, ()>(())
                });
                let expected = robots.disallowed_by(&path);
                assert_eq!(found, Ok(expected.map(|it| (it.line, it.pattern.into()))), "{path}");
            }
        }
    }
}

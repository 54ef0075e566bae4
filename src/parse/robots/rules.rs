//! An index that finds the most specific rule for a path without trying every rule.
//!
//! Rules are sorted by their literal start, and each points to the nearest earlier rule whose
//! start is a prefix of its own. Every rule whose start is a prefix of a path then lies on the
//! chain from the last rule that sorts at or before the path.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::Rule;
use super::pattern::{Pairs, normal_pattern, tail_matches, with_encoded_query};

/// An `Allow` or `Disallow` line.
pub struct Line<'a> {
    pub number: u32,
    pub allow: bool,
    pub pattern: &'a [u8],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleIndex {
    patterns: Box<str>,
    entries: Box<[Entry]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    /// The pattern is `patterns[start..end]`, and has no `*` or `$` before `literal_end`.
    start: u32,
    literal_end: u32,
    end: u32,
    /// How far back the next entry of the chain is, or zero.
    back: u32,
    line: u32,
    /// 1 or 0.
    allow: u32,
}

/// The longer pattern wins, then `Allow`, then the earlier line.
pub type Rank = (u32, u32, Reverse<u32>);

impl Entry {
    pub fn literal(self, patterns: &[u8]) -> &[u8] {
        &patterns[self.start as usize..self.literal_end as usize]
    }

    pub fn pattern(self, patterns: &[u8]) -> &[u8] {
        &patterns[self.start as usize..self.end as usize]
    }

    pub fn rank(self) -> Rank {
        (self.end - self.start, self.allow, Reverse(self.line))
    }

    /// The rule, if it is a `Disallow`.
    pub fn barring(self, patterns: &[u8]) -> Option<Rule<'_>> {
        let pattern = str::from_utf8(self.pattern(patterns)).unwrap_or_default();
        (self.allow == 0).then_some(Rule { line: self.line, pattern })
    }

    /// The same rule, with its pattern copied to the end of `to`.
    pub fn copy(self, from: &[u8], to: &mut Vec<u8>) -> Self {
        let moved = |offset: u32| offset - self.start + to.len() as u32;
        let [start, literal_end, end] = [self.start, self.literal_end, self.end].map(moved);
        to.extend(self.pattern(from));
        Self { start, literal_end, end, ..self }
    }
}

/// Points each of sorted `entries` to the next on its chain.
pub fn link(entries: &mut [Entry], patterns: &[u8]) {
    let mut chain: Vec<usize> = Vec::new();
    for index in 0..entries.len() {
        let literal = entries[index].literal(patterns);
        while chain.pop_if(|at| !literal.starts_with(entries[*at].literal(patterns))).is_some() {}
        entries[index].back = chain.last().map_or(0, |before| (index - before) as u32);
        chain.push(index);
    }
}

/// The entry at `index`, and the rest of its chain.
pub fn chain(entries: &[Entry], index: Option<usize>) -> impl Iterator<Item = Entry> {
    let next = |&index: &usize| {
        let back = entries[index].back as usize;
        (back > 0).then(|| index - back)
    };
    std::iter::successors(index, next).map(|index| entries[index])
}

/// The most specific of linked `entries` that matches `path`.
pub fn best_match(entries: &[Entry], patterns: &[u8], path: &[u8]) -> Option<Entry> {
    let last = entries.partition_point(|entry| entry.literal(patterns) <= path);
    let mut pairs = None;
    let mut best: Option<Entry> = None;
    for entry in chain(entries, last.checked_sub(1)) {
        let (literal, pattern) = (entry.literal(patterns), entry.pattern(patterns));
        let tail = &pattern[literal.len()..];
        if best.is_none_or(|best| best.rank() <= entry.rank())
            && (tail.is_empty() || pairs.get_or_insert_with(|| Pairs::of(path)).may_match(tail))
            && path.strip_prefix(literal).is_some_and(|rest| tail_matches(tail, rest))
        {
            best = Some(entry);
        }
    }
    best
}

impl RuleIndex {
    pub fn new(lines: &[Line]) -> Self {
        if lines.iter().all(|line| line.allow || line.pattern.is_empty()) {
            return Self::default();
        }
        let mut patterns = String::new();
        let mut entries = Vec::with_capacity(lines.len());
        for line in lines.iter().filter(|line| matches!(line.pattern, [b'/' | b'*', ..])) {
            let normal = normal_pattern(line.pattern);
            for pattern in with_encoded_query(&normal).iter().chain([&normal]) {
                // The limit on the file keeps every offset far below 2^32.
                let start = patterns.len() as u32;
                patterns.push_str(pattern);
                entries.push(Entry {
                    start,
                    literal_end: start + pattern.find(['*', '$']).unwrap_or(pattern.len()) as u32,
                    end: patterns.len() as u32,
                    back: 0,
                    line: line.number,
                    allow: line.allow.into(),
                });
            }
        }
        let bytes = patterns.as_bytes();
        entries.sort_unstable_by_key(|entry| {
            (entry.literal(bytes), entry.pattern(bytes), Reverse(entry.rank()))
        });
        entries.dedup_by_key(|entry| entry.pattern(bytes));
        link(&mut entries, bytes);
        Self { patterns: patterns.into(), entries: entries.into() }
    }

    /// The entries, and the text of their patterns.
    pub fn parts(&self) -> (&[Entry], &[u8]) {
        (&self.entries, self.patterns.as_bytes())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn heap_bytes(&self) -> usize {
        self.patterns.len() + size_of_val(&*self.entries)
    }

    pub fn disallowed_by(&self, path: &[u8]) -> Option<Rule<'_>> {
        let (entries, patterns) = self.parts();
        best_match(entries, patterns, path)?.barring(patterns)
    }
}

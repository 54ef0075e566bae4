//! An index that finds the most specific rule for a path without trying every rule.
//!
//! Rules are sorted by their literal start, and each points to the nearest earlier rule whose
//! start is a prefix of its own. Every rule whose start is a prefix of a path then lies on the
//! chain from the last rule that sorts at or before the path.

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    /// The pattern is `patterns[start..end]`, and has no `*` or `$` before `literal_end`.
    start: u32,
    literal_end: u32,
    end: u32,
    /// How far back the next entry of the chain is, or zero.
    back: u32,
    line: u32,
    allow: bool,
}

impl Entry {
    fn literal(self, patterns: &str) -> &[u8] {
        &patterns.as_bytes()[self.start as usize..self.literal_end as usize]
    }

    fn pattern(self, patterns: &str) -> &str {
        &patterns[self.start as usize..self.end as usize]
    }

    /// The longer pattern wins, then `Allow`, then the earlier line.
    fn rank(self) -> (u32, bool, std::cmp::Reverse<u32>) {
        (self.end - self.start, self.allow, std::cmp::Reverse(self.line))
    }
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
                    allow: line.allow,
                });
            }
        }
        entries.sort_unstable_by_key(|entry| {
            (entry.literal(&patterns), entry.pattern(&patterns), std::cmp::Reverse(entry.rank()))
        });
        entries.dedup_by_key(|entry| entry.pattern(&patterns));

        let mut chain: Vec<usize> = Vec::new();
        for index in 0..entries.len() {
            let literal = entries[index].literal(&patterns);
            while chain.pop_if(|at| !literal.starts_with(entries[*at].literal(&patterns))).is_some()
            {
            }
            entries[index].back = chain.last().map_or(0, |before| (index - before) as u32);
            chain.push(index);
        }
        Self { patterns: patterns.into(), entries: entries.into() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn heap_bytes(&self) -> usize {
        self.patterns.len() + size_of_val(&*self.entries)
    }

    pub fn disallowed_by(&self, path: &[u8]) -> Option<Rule<'_>> {
        let patterns = &*self.patterns;
        let last = self.entries.partition_point(|entry| entry.literal(patterns) <= path);
        let chain = std::iter::successors(last.checked_sub(1), |&index| {
            let back = self.entries[index].back as usize;
            (back > 0).then(|| index - back)
        });
        let mut pairs = None;
        let mut best: Option<Entry> = None;
        for entry in chain.map(|index| self.entries[index]) {
            if best.is_some_and(|best| best.rank() > entry.rank()) {
                continue;
            }
            let literal = entry.literal(patterns);
            let Some(rest) = path.strip_prefix(literal) else { continue };
            let tail = &entry.pattern(patterns).as_bytes()[literal.len()..];
            if tail.is_empty()
                || pairs.get_or_insert_with(|| Pairs::of(path)).may_match(tail)
                    && tail_matches(tail, rest)
            {
                best = Some(entry);
            }
        }
        let entry = best.filter(|entry| !entry.allow)?;
        Some(Rule { line: entry.line, pattern: entry.pattern(patterns) })
    }
}

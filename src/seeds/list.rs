//! A file of seeds: one a line, with blank lines and `#` comments.

use std::collections::VecDeque;
use std::io;

use super::address::{BadSeed, is_plainly_local, parse_url};
use super::skipped::Skipped;
use crate::crawl::Seed;
use crate::lines::{Block, Reader};

pub(super) struct List {
    /// `None` after the end or an error.
    reader: Option<Reader>,
    block: Block,
    parsed: VecDeque<Seed>,
    skipped: Skipped,
}

impl List {
    pub fn new(reader: Reader) -> Self {
        Self {
            skipped: Skipped::new(reader.name(), "line"),
            reader: Some(reader),
            block: Block::default(),
            parsed: VecDeque::new(),
        }
    }

    fn parse_block(&mut self) {
        for (number, line) in self.block.lines() {
            // Some spreadsheets end lines with a lone CR.
            for line in line.split(|&byte| byte == b'\r') {
                match parse_line(line) {
                    Ok(seed) => self.parsed.extend(seed),
                    Err(problem) => self.skipped.line(number, problem),
                }
            }
        }
    }
}

impl Iterator for List {
    type Item = io::Result<Seed>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.parsed.is_empty() {
            let mut reader = self.reader.take()?;
            match reader.read_block(&mut self.block) {
                Ok(true) => {
                    self.parse_block();
                    self.reader = Some(reader);
                }
                Ok(false) => self.skipped.finish(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.parsed.pop_front().map(Ok)
    }
}

/// `None` for a blank line or a comment.
pub(super) fn parse_line(line: &[u8]) -> Result<Option<Seed>, BadSeed> {
    // A `#` inside a URL starts its fragment, so a comment needs a space before it.
    let comment = memchr::memchr_iter(b'#', line)
        .find(|&at| at == 0 || line[at - 1].is_ascii_whitespace())
        .unwrap_or(line.len());
    let text = str::from_utf8(&line[..comment]).map_err(|_| BadSeed::Encoding)?;
    // Joined files have byte order marks inside, and pasted text has zero-width spaces.
    let text = text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}\x1a".contains(c));
    let unquote = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    let text = unquote('"').or_else(|| unquote('\'')).unwrap_or(text);
    if text.is_empty() || text.starts_with('#') {
        return Ok(None);
    }
    if text.contains('\0') {
        return Err(BadSeed::Encoding);
    }
    if text.contains(char::is_whitespace) {
        return Err(BadSeed::InnerSpace);
    }
    let url = parse_url(text)?;
    Ok(Some(Seed { trusted: is_plainly_local(&url, text), url }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn good_lines_are_kept_around_bad_ones() {
        let text = b"# caf\xe9\n\n  a.example/x#top \t# note\nURL\n\"b.example\"\rlocalhost:1\n\
            c.example d.example\n\xef\xbb\xbf# joined\nhttp://e.example/\xe9\n\xc2\xa0f.example";
        let mut list = List::new(Reader::new("list", &text[..]).unwrap());
        let seeds = list.by_ref().map(Result::unwrap);
        let seeds: Vec<_> = seeds.map(|seed| format!("{} {}", seed.url, seed.trusted)).collect();
        assert_eq!(
            seeds,
            [
                "https://a.example/x#top false",
                "https://b.example/ false",
                "http://localhost:1/ true",
                "https://f.example/ false"
            ]
        );
        assert_eq!(list.skipped.count, 3);
    }
}

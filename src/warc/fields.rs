//! The named fields at the head of a WARC record or an HTTP message.

use std::io::{self, BufRead, Read};

use super::invalid;

/// More than the longest head that a crawl takes.
const MAX_BYTES: u64 = 512 << 10;

#[derive(Clone, Debug, Default)]
pub struct Fields {
    /// A line for each.
    text: String,
}

impl Fields {
    /// Reads up to an empty line or the end of the input, and joins folded lines.
    pub(super) fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let (mut input, mut text, mut line) = (input.take(MAX_BYTES), String::new(), Vec::new());
        while input.read_until(b'\n', &mut line)? > 0 && !matches!(&line[..], b"\r\n" | b"\n") {
            text.push(if line.starts_with(b" ") || line.starts_with(b"\t") { ' ' } else { '\n' });
            text.push_str(&String::from_utf8_lossy(line.trim_ascii()));
            line.clear();
        }
        if input.limit() == 0 {
            Err(invalid("a head is longer than 512 KiB"))
        } else {
            Ok(Self { text })
        }
    }

    /// Each name and value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.text.split('\n').filter_map(|line| line.split_once(':'));
        pairs.map(|(name, value)| (name.trim_ascii(), value.trim_ascii()))
    }

    /// The first value of this name, in whatever case.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

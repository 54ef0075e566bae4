//! Reads a list as people save it, in blocks of whole lines.
//!
//! Input may be gzip or zstd, may start with a UTF-8 or UTF-16 byte order mark, may end its lines
//! with CRLF or all with CR, and may lack the final newline. Other bytes pass through, valid UTF-8
//! or not.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// A longer line is an error.
pub const MAX_LINE_BYTES: usize = 8 << 20;
/// How much is read at a time. A block is about this large, unless a line is longer.
pub const BLOCK_BYTES: usize = 256 << 10;
/// The largest window that zstd uses without `--long` or `--ultra`.
pub const USUAL_WINDOW: u64 = 8 << 20;
const MAX_WINDOW: u64 = 128 << 20;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const ZSTD_HEADER_BYTES: u64 = 14;

/// Whole lines. Reuse one block for every read, and nothing is allocated.
#[derive(Debug, Default)]
pub struct Block {
    bytes: Vec<u8>,
    first_line: u64,
}

impl Block {
    /// Each line without its ending, after its number in the input, counted from 1.
    #[inline]
    pub fn lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let mut start = 0;
        (self.first_line..).zip(line_ends(&self.bytes).map(move |end| {
            let line = &self.bytes[start..end];
            start = end + 1;
            line.strip_suffix(b"\r").unwrap_or(line)
        }))
    }
}

/// Where each `\n` is. Lines are often a few bytes long, so one look at 64 bytes finds several.
#[inline]
fn line_ends(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let (mut next_window, mut ends) = (0, 0);
    std::iter::from_fn(move || {
        while ends == 0 {
            let rest = bytes.get(next_window..)?;
            ends = rest.first_chunk().map(newline_bits).unwrap_or_else(|| {
                newline_bits(&std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)))
            });
            next_window += 64;
        }
        let end = next_window - 64 + ends.trailing_zeros() as usize;
        ends &= ends - 1;
        Some(end)
    })
}

/// A bit for each byte. The comparison is vectorised, and a product gathers eight of its results.
#[inline(never)]
fn newline_bits(window: &[u8; 64]) -> u64 {
    let flags: [u8; 64] = std::array::from_fn(|index| u8::from(window[index] == b'\n'));
    flags.as_chunks().0.iter().rev().fold(0, |bits, &eight| {
        bits << 8 | u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// A list that is being read. Its errors name it.
pub struct Reader {
    name: String,
    text: Box<dyn Read + Send>,
    window: u64,
    /// The start of a line that the last block did not finish.
    unfinished: Vec<u8>,
    next_line: u64,
    at_end: bool,
    /// Whether lines end in CR alone, once the first read has shown it.
    ends_in_cr: Option<bool>,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| named(&name, &error))?;
        Self::new(name, crate::disk::read_once(file))
    }

    pub fn stdin() -> io::Result<Self> {
        Self::new("standard input", io::stdin())
    }

    pub fn new(name: impl Into<String>, input: impl Read + Send + 'static) -> io::Result<Self> {
        let name = name.into();
        let (bytes, window) = decompress(input).map_err(|error| named(&name, &error))?;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self {
            name,
            text: Box::new(text),
            window,
            unfinished: Vec::new(),
            next_line: 1,
            at_end: false,
            ends_in_cr: None,
        })
    }

    /// The path, or "standard input".
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Up to [`BLOCK_BYTES`] of the text that is next to be read, which stays unread.
    pub fn peek(&mut self) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut head)?;
        let mut rest = std::mem::replace(&mut self.text, Box::new(io::empty()));
        // A terminal would wait for a second end of input.
        if head.len() < BLOCK_BYTES {
            rest = Box::new(io::empty());
        }
        self.text = Box::new(Cursor::new(head.clone()).chain(rest));
        Ok(head)
    }

    /// The most memory that a decompressor's window takes, and at least [`USUAL_WINDOW`].
    pub fn window(&self) -> u64 {
        self.window
    }

    /// Replaces `block` with the next lines. Returns `false` once there are none.
    pub fn read_block(&mut self, block: &mut Block) -> io::Result<bool> {
        let bytes = &mut block.bytes;
        bytes.clear();
        bytes.append(&mut self.unfinished);
        while !self.at_end {
            let start = bytes.len();
            bytes.reserve(BLOCK_BYTES + 1);
            let read = self.text.by_ref().take(BLOCK_BYTES as u64).read_to_end(bytes);
            self.at_end = read.map_err(|error| named(&self.name, &error))? < BLOCK_BYTES;
            if *self.ends_in_cr.get_or_insert_with(|| has_only_cr_endings(bytes)) {
                bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
            }
            if self.at_end && bytes.last().is_some_and(|&last| last != b'\n') {
                bytes.push(b'\n');
            }
            let first_end = memchr::memchr(b'\n', &bytes[start..]);
            if first_end.map_or(bytes.len(), |end| start + end) > MAX_LINE_BYTES {
                let (name, line, limit) = (&self.name, self.next_line, MAX_LINE_BYTES >> 20);
                let message = format!("{name}:{line}: the line is longer than {limit} MiB");
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
            if let Some(last_end) = memchr::memrchr(b'\n', &bytes[start..]) {
                self.unfinished.extend(bytes.drain(start + last_end + 1..));
                break;
            }
        }
        block.first_line = self.next_line;
        self.next_line += memchr::memchr_iter(b'\n', bytes).count() as u64;
        Ok(!bytes.is_empty())
    }
}

/// The text after decompression, for a format that has no lines. Do not mix it with blocks.
impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.text.read(buffer).map_err(|error| named(&self.name, &error))
    }
}

/// A CR at the very end may be half of a CRLF.
fn has_only_cr_endings(start: &[u8]) -> bool {
    !start.contains(&b'\n') && start.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r'))
}

fn decompress(mut input: impl Read + Send + 'static) -> io::Result<(Box<dyn Read + Send>, u64)> {
    let mut magic = Vec::new();
    input.by_ref().take(4).read_to_end(&mut magic)?;
    let mut window = USUAL_WINDOW;
    if magic == ZSTD_MAGIC {
        input.by_ref().take(ZSTD_HEADER_BYTES).read_to_end(&mut magic)?;
        window = zstd_window(&magic).unwrap_or(0).clamp(window, MAX_WINDOW).next_power_of_two();
    }
    let whole = Cursor::new(magic.clone()).chain(input);
    let bytes: Box<dyn Read + Send> = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        // A frame, or the skippable frame that pzstd puts first.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut decoder = zstd::Decoder::new(whole)?;
            decoder.window_log_max(window.ilog2())?;
            Box::new(decoder)
        }
        _ => Box::new(whole),
    };
    Ok((bytes, window))
}

/// The window in a frame's header (RFC 8878 3.1.1.1).
fn zstd_window(frame: &[u8]) -> Option<u64> {
    let &[flags, descriptor] = frame.get(4..)?.first_chunk()?;
    let is_single_segment = flags & 0x20 != 0;
    if is_single_segment {
        return zstd::zstd_safe::get_frame_content_size(frame).ok()?;
    }
    Some((8 + u64::from(descriptor & 7)) << (7 + (descriptor >> 3)))
}

fn named(name: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read {name}: {error}"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn read(input: impl Into<Vec<u8>>) -> io::Result<Vec<Vec<u8>>> {
        let mut reader = Reader::new("list", Cursor::new(input.into()))?;
        let (mut block, mut lines) = (Block::default(), Vec::new());
        while reader.read_block(&mut block)? {
            for (number, line) in block.lines() {
                lines.push(line.to_vec());
                assert_eq!(number, lines.len() as u64);
            }
        }
        Ok(lines)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn every_way_to_save_a_list_gives_the_same_lines() {
        let units = || "\u{feff}a\r\n\r\né\r\n".encode_utf16();
        let little_endian: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
        for input in [
            "a\n\né\n".into(),
            "a\n\né".into(),
            "a\r\ré\r".into(),
            "\u{feff}a\r\n\r\né\r\n".into(),
            units().flat_map(u16::to_be_bytes).collect(),
            gzip(&little_endian),
            little_endian,
            [gzip(b"a\n"), gzip("\né".as_bytes())].concat(),
            zstd::encode_all("a\n\né".as_bytes(), 1).unwrap(),
        ] {
            assert_eq!(read(input).unwrap(), ["a", "", "é"].map(str::as_bytes));
        }
    }

    #[test]
    fn short_inputs_and_other_encodings_pass_through() {
        assert!(read("").unwrap().is_empty());
        assert!(read("\u{feff}").unwrap().is_empty());
        assert_eq!(read("a\rb\n").unwrap(), [b"a\rb"]);
        assert_eq!(read("x").unwrap(), [b"x"]);
        assert_eq!(read(b"\xef\xbb\xbfcaf\xe9\n").unwrap(), [b"caf\xe9"]);
    }

    #[test]
    fn lines_survive_any_block_boundary() {
        for first in (BLOCK_BYTES - 6..BLOCK_BYTES + 2).chain([MAX_LINE_BYTES - 1]) {
            let lines = [vec![b'a'; first], b"bc".to_vec(), vec![b'd'; BLOCK_BYTES - 4]];
            assert!(read(lines.join(&b"\r\n"[..])).unwrap() == lines, "{first}");
        }
    }

    #[test]
    fn an_overlong_line_and_a_cut_archive_are_errors() {
        let error = read([&b"a\n"[..], &vec![b'b'; MAX_LINE_BYTES + 1]].concat()).unwrap_err();
        assert_eq!(error.to_string(), "list:2: the line is longer than 8 MiB");
        for whole in [gzip(b"a\nb\n"), zstd::encode_all(&b"a\nb\n"[..], 1).unwrap()] {
            let error = read(&whole[..whole.len() - 2]).unwrap_err();
            assert!(error.to_string().starts_with("cannot read list: "), "{error}");
        }
    }
}

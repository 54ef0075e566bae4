//! Reads sitemaps: XML, indexes, plain text, and RSS and Atom feeds, gzipped or not.

mod entries;
#[cfg(test)]
mod tests;
mod xml;

use std::io::Write;

use encoding_rs::Encoding;
use flate2::write::MultiGzDecoder;

use super::LinkKind;
use super::charset::{self, Input, Reader};
use super::links::Sink;
use super::markup::Tokenizer;
use super::reference::LinkBytes;
use super::sniff::GZIP_MAGIC;
use entries::Entries;
use xml::{Xml, XmlHandler};

#[derive(Clone, Copy)]
struct Limits {
    /// Before and after decompression.
    bytes: usize,
    entries: u64,
}

/// The protocol's limits.
impl Default for Limits {
    fn default() -> Self {
        Self { bytes: MAX_BYTES, entries: 50_000 }
    }
}

const MAX_BYTES: usize = 50 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SitemapInfo {
    pub entries: u64,
    /// Entries may be missing: the file passed 50 MiB or 50,000 entries, or its gzip is damaged.
    pub truncated: bool,
}

/// A streaming reader for one sitemap.
#[derive(Default)]
pub struct SitemapReader {
    packing: Packing,
    received: usize,
    plain: Plain,
}

#[derive(Default)]
enum Packing {
    #[default]
    Unknown,
    Plain,
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Ended,
}

impl SitemapReader {
    pub fn new() -> Self {
        Self::default()
    }

    /// A reader for a sitemap of any size, such as the user's own file.
    pub fn without_limits() -> Self {
        let mut reader = Self::default();
        reader.plain.document.entries.limits = Limits { bytes: usize::MAX, entries: u64::MAX };
        reader
    }

    pub fn push(&mut self, chunk: &[u8], sink: &mut impl FnMut(LinkKind, &str)) {
        let mut bytes = within_limit(chunk, self.plain.max_bytes(), &mut self.received);
        if let (Packing::Unknown, Some(&first)) = (&self.packing, bytes.first()) {
            // No text starts with this control character, so one byte decides.
            self.packing = if first == GZIP_MAGIC[0] {
                Packing::Gzip(Box::new(MultiGzDecoder::new(Vec::new())))
            } else {
                Packing::Plain
            };
        }
        if let Packing::Plain = self.packing {
            self.plain.push(bytes, sink);
        }
        while let Packing::Gzip(gzip) = &mut self.packing
            && !bytes.is_empty()
            && !self.plain.is_full()
        {
            // One write inflates one buffer at most, which bounds memory.
            let written = gzip.write(bytes);
            self.plain.push(gzip.get_ref(), sink);
            gzip.get_mut().clear();
            match written {
                Ok(len @ 1..) => bytes = &bytes[len..],
                _ => self.end_gzip(sink),
            }
        }
    }

    /// Whether a limit has been passed, so that further chunks would be ignored.
    pub fn is_full(&self) -> bool {
        self.received > self.plain.max_bytes() || self.plain.is_full()
    }

    pub fn finish(mut self, sink: &mut impl FnMut(LinkKind, &str)) -> SitemapInfo {
        self.end_gzip(sink);
        self.plain.cut |= self.is_full();
        self.plain.finish(sink)
    }

    fn end_gzip(&mut self, sink: Sink) {
        if let Packing::Gzip(mut gzip) = std::mem::replace(&mut self.packing, Packing::Ended) {
            let failed = gzip.try_finish().is_err();
            self.plain.push(gzip.get_ref(), sink);
            // Bytes after a whole member that begin no other are padding.
            self.plain.cut |= failed && (gzip.header().is_some() || self.plain.received == 0);
        }
    }
}

/// Counts `chunk`, and returns the part of it that lies within the limit.
fn within_limit<'a>(chunk: &'a [u8], limit: usize, received: &mut usize) -> &'a [u8] {
    let room = limit.saturating_sub(*received);
    *received = received.saturating_add(chunk.len());
    &chunk[..chunk.len().min(room)]
}

/// The sitemap after decompression.
#[derive(Default)]
struct Plain {
    received: usize,
    /// The end is missing, so the last line may be incomplete.
    cut: bool,
    input: Input,
    document: Document,
}

#[derive(Default)]
struct Document {
    format: Format,
    entries: Entries,
}

#[derive(Default)]
enum Format {
    #[default]
    Unknown,
    Lines(LinkBytes),
    Xml(Tokenizer, Xml),
}

impl Plain {
    fn max_bytes(&self) -> usize {
        self.document.entries.limits.bytes
    }

    fn is_full(&self) -> bool {
        self.received > self.max_bytes() || self.document.entries.overflowed
    }

    fn push(&mut self, chunk: &[u8], sink: Sink) {
        if !self.is_full() {
            let bytes = within_limit(chunk, self.max_bytes(), &mut self.received);
            self.input.push(bytes, false, &mut Scanning(&mut self.document, sink));
        }
    }

    fn finish(mut self, sink: Sink) -> SitemapInfo {
        self.input.push(&[], true, &mut Scanning(&mut self.document, sink));
        let Document { format, entries } = &mut self.document;
        match format {
            Format::Lines(line) if !self.cut => entries.line(line, sink),
            Format::Xml(tokenizer, xml) => tokenizer.finish(&mut XmlHandler { xml, entries, sink }),
            _ => {}
        }
        entries.links.finish(sink);
        SitemapInfo { entries: entries.count, truncated: self.cut || entries.overflowed }
    }
}

struct Scanning<'a>(&'a mut Document, Sink<'a>);

impl Reader for Scanning<'_> {
    fn declared(&mut self, head: &[u8]) -> Option<&'static Encoding> {
        charset::in_xml_declaration(head)
    }

    fn begin(&mut self, encoding: Option<&'static Encoding>) {
        if let Some(encoding) = encoding {
            self.0.entries.links.begin(encoding);
        }
    }

    fn read(&mut self, bytes: &[u8]) {
        self.0.entries.links.observe(bytes);
        self.parse(bytes);
    }
}

impl Scanning<'_> {
    fn parse(&mut self, mut bytes: &[u8]) {
        let Document { format, entries } = self.0;
        if let Format::Unknown = format {
            bytes = bytes.trim_ascii_start();
            *format = match bytes.first() {
                None => return,
                Some(b'<') => Format::Xml(Tokenizer::default(), Xml::default()),
                Some(_) => Format::Lines(LinkBytes::default()),
            };
        }
        if let Format::Lines(line) = format {
            // A line of tags shows XML that came after a server's warning in plain text.
            while let Some(end) = memchr::memchr3(b'\n', b'\r', b'<', bytes) {
                line.extend(&bytes[..end]);
                if bytes[end] != b'<' {
                    entries.line(line, self.1);
                    line.clear();
                } else if entries.count == 0 && line.get().is_some_and(<[u8]>::is_empty) {
                    *format = Format::Xml(Tokenizer::default(), Xml::default());
                    return self.parse(&bytes[end..]);
                } else {
                    line.extend(b"<");
                }
                bytes = &bytes[end + 1..];
            }
            line.extend(bytes);
        } else if let Format::Xml(tokenizer, xml) = format {
            tokenizer.push(bytes, &mut XmlHandler { xml, entries, sink: self.1 });
        }
    }
}

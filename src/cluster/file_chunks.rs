//! A partition's append-only files as messages, and back.
//!
//! A chunk names its file and offset. Writing one cuts the file off after it, so the chunks of an
//! owner that never committed are overwritten by those of the next.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::disk::{Open, PinnedPath};
use crate::layout::{CrawlDir, Manifest};
use crate::output::PageFiles;
use crate::store::{Error, OnPath, Position, create_dir, take_number};

const HEAD: usize = 1 + 4 + 8 + 4;
/// No message is larger once it is decompressed.
const MAX_PLAIN: u64 = 4 << 20;

/// A file that travels. The order of the variants is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Journal,
    Links,
    Timeline,
    Pages,
    CompressedPages,
    /// What the answers to seeds have opened.
    Seeds,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Journal,
        Self::Links,
        Self::Timeline,
        Self::Pages,
        Self::CompressedPages,
        Self::Seeds,
    ];

    fn path(self, dir: &CrawlDir, number: u32) -> PinnedPath {
        match (self, PageFiles::new(dir.root(), self == Self::CompressedPages)) {
            (Self::Journal, _) => dir.state().join("journal"),
            (Self::Links, _) => dir.state().join("links"),
            (Self::Timeline, _) => dir.state().join("timeline"),
            (Self::Seeds, _) => dir.seeds(),
            (_, PageFiles::Plain(path)) => path,
            (_, PageFiles::Compressed(series)) => series.path(number),
        }
    }

    fn end(self, manifest: &Manifest) -> Position {
        let bytes = match self {
            Self::Journal => manifest.register.journal_bytes,
            Self::Links => manifest.outputs.links_bytes,
            Self::Timeline => manifest.timeline_bytes,
            Self::Seeds => manifest.seeds_bytes,
            _ if manifest.fixed.compress == (self == Self::CompressedPages) => {
                return manifest.outputs.pages;
            }
            _ => 0,
        };
        Position { bytes, ..Position::default() }
    }
}

/// What the files in a directory gained between two manifests.
pub struct Growth<'a> {
    dir: &'a CrawlDir,
    /// Last first.
    spans: Vec<(Kind, u32, Range<u64>)>,
}

impl<'a> Growth<'a> {
    pub fn between(dir: &'a CrawlDir, old: &Manifest, new: &Manifest) -> Result<Self, Error> {
        let mut spans = Vec::new();
        for kind in Kind::ALL {
            let (from, to) = (kind.end(old), kind.end(new));
            for number in from.file..=to.file {
                let (path, start) =
                    (kind.path(dir, number), if number == from.file { from.bytes } else { 0 });
                let end =
                    if number == to.file { to.bytes } else { path.len().on("read", &path)? };
                spans.extend((start < end).then_some((kind, number, start..end)));
            }
        }
        spans.reverse();
        Ok(Self { dir, spans })
    }

    /// The next chunks, in at most `limit` bytes.
    pub fn next_message(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        let mut message = Vec::new();
        while let Some((kind, number, span)) = self.spans.last_mut()
            && message.len() + HEAD < limit
        {
            let length = (span.end - span.start).min((limit - message.len() - HEAD) as u64);
            message.push(*kind as u8);
            message.extend(number.to_le_bytes());
            message.extend(span.start.to_le_bytes());
            message.extend((length as u32).to_le_bytes());
            let (path, at) = (kind.path(self.dir, *number), message.len());
            message.resize(at + length as usize, 0);
            let read = |file: File| file.read_exact_at(&mut message[at..], span.start);
            path.open(Open::Read).and_then(read).on("read", &path)?;
            span.start += length;
            self.spans.pop_if(|(.., span)| span.is_empty());
        }
        Ok((!message.is_empty()).then_some(message))
    }
}

/// Writes the chunks of a message into `dir`, and tells `written` of each file.
pub fn apply(
    dir: &CrawlDir,
    mut message: &[u8],
    mut written: impl FnMut(PinnedPath),
) -> Result<(), Error> {
    let damaged = |path: &PinnedPath, detail: &str| Error::Damaged {
        path: path.shown().into(),
        detail: detail.into(),
    };
    while !message.is_empty() {
        let (path, offset, bytes) = take_chunk(dir, &mut message)
            .ok_or_else(|| damaged(dir.root(), "its stream has a message that makes no sense"))?;
        create_dir(&path.parent())?;
        let file = path.open(Open::Create).on("open", &path)?;
        if file.metadata().on("read", &path)?.len() < offset {
            return Err(damaged(&path, "a chunk of it is missing"));
        }
        file.set_len(offset).and_then(|()| file.write_all_at(bytes, offset)).on("write", &path)?;
        written(path);
    }
    Ok(())
}

fn take_chunk<'a>(dir: &CrawlDir, rest: &mut &'a [u8]) -> Option<(PinnedPath, u64, &'a [u8])> {
    let kind = Kind::ALL.get(take_number(rest, 1)? as usize)?;
    let (number, offset) = (take_number(rest, 4)? as u32, take_number(rest, 8)?);
    let length = take_number(rest, 4)? as usize;
    Some((kind.path(dir, number), offset, rest.split_off(..length)?))
}

/// Every message in a stream is one zstd frame with a checksum.
pub fn compress(plain: &[u8]) -> Vec<u8> {
    let frame = zstd::bulk::Compressor::new(1).and_then(|mut compressor| {
        compressor.include_checksum(true)?;
        compressor.compress(plain)
    });
    frame.expect("compressing in memory does not fail")
}

pub fn decompress(frame: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    zstd::Decoder::with_buffer(frame)?.take(MAX_PLAIN).read_to_end(&mut plain)?;
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Writes a journal and compressed page files, and returns their manifest.
    fn write(dir: &CrawlDir, journal: &str, pages: &[&str]) -> Manifest {
        let files = (0..).zip(pages).map(|(n, text)| (Kind::CompressedPages.path(dir, n), text));
        for (path, text) in files.chain([(Kind::Journal.path(dir, 0), &journal)]) {
            create_dir(&path.parent()).unwrap();
            fs::write(path.shown(), text).unwrap();
        }
        let mut manifest = Manifest::default();
        (manifest.fixed.compress, manifest.register.journal_bytes) = (true, journal.len() as u64);
        let last = pages.len() - 1;
        manifest.outputs.pages =
            Position { file: last as u32, bytes: pages[last].len() as u64, end_hash: None };
        manifest
    }

    fn send(from: &CrawlDir, old: &Manifest, new: &Manifest, to: &CrawlDir) -> Result<(), Error> {
        let mut growth = Growth::between(from, old, new)?;
        while let Some(message) = growth.next_message(HEAD + 3)? {
            assert!(message.len() <= HEAD + 3);
            apply(to, &decompress(&compress(&message)).unwrap(), drop)?;
        }
        Ok(())
    }

    #[test]
    fn a_new_owners_chunks_replace_those_that_were_never_committed() {
        let folder = tempfile::tempdir().unwrap();
        let [from, to, late] =
            &["from", "to", "late"].map(|name| CrawlDir::named(folder.path()).below(name));
        let committed = write(from, "journal", &["one"]);
        send(from, &Manifest::default(), &committed, to).unwrap();
        send(from, &committed, &write(from, "journal, lost", &["one, long lost"]), to).unwrap();
        let next = write(from, "journal 2", &["one 2", "two"]);
        send(from, &committed, &next, to).unwrap();
        let read = |kind: Kind, number| fs::read_to_string(kind.path(to, number).shown()).unwrap();
        assert_eq!(read(Kind::Journal, 0), "journal 2");
        assert_eq!([0, 1].map(|number| read(Kind::CompressedPages, number)), ["one 2", "two"]);
        assert!(matches!(send(from, &committed, &next, late), Err(Error::Damaged { .. })));
    }
}

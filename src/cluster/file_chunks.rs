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

use crate::store::{Error, FileSet, OnPath, Position, create_dir, take_number};

const HEAD: usize = 1 + 4 + 8 + 4;
/// No message is larger once it is decompressed.
const MAX_PLAIN: u64 = 4 << 20;

/// The files in `dir` that travel, each with its number in the streams and its end in `manifest`.
fn shared_files(
    dir: &CrawlDir,
    manifest: &Manifest,
) -> impl Iterator<Item = (u8, FileSet, Position)> + use<> {
    manifest.saved_files(dir).filter_map(|saved| Some((saved.stream_id?, saved.files, saved.end)))
}

/// A part of one file.
struct Span {
    stream_id: u8,
    file: u32,
    path: PinnedPath,
    bytes: Range<u64>,
}

/// What the files in a directory gained between two manifests.
pub struct Growth {
    /// Last first.
    spans: Vec<Span>,
}

impl Growth {
    pub fn between(dir: &CrawlDir, old: &Manifest, new: &Manifest) -> Result<Self, Error> {
        let mut spans = Vec::new();
        for ((stream_id, files, from), (.., to)) in
            shared_files(dir, old).zip(shared_files(dir, new))
        {
            for file in from.file..=to.file {
                let (path, start) =
                    (files.file(file), if file == from.file { from.bytes } else { 0 });
                let end = if file == to.file { to.bytes } else { path.len().on("read", &path)? };
                spans.extend((start < end).then_some(Span {
                    stream_id,
                    file,
                    path,
                    bytes: start..end,
                }));
            }
        }
        spans.reverse();
        Ok(Self { spans })
    }

    /// The next chunks, in at most `limit` bytes.
    pub fn next_message(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        let mut message = Vec::new();
        while let Some(Span { stream_id, file, path, bytes: span }) = self.spans.last_mut()
            && message.len() + HEAD < limit
        {
            let length = (span.end - span.start).min((limit - message.len() - HEAD) as u64);
            message.push(*stream_id);
            message.extend(file.to_le_bytes());
            message.extend(span.start.to_le_bytes());
            message.extend((length as u32).to_le_bytes());
            let at = message.len();
            message.resize(at + length as usize, 0);
            let read = |file: File| file.read_exact_at(&mut message[at..], span.start);
            path.open(Open::Read).and_then(read).on("read", path)?;
            span.start += length;
            self.spans.pop_if(|span| span.bytes.is_empty());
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
    let files: Vec<_> =
        shared_files(dir, &Manifest::default()).map(|(id, files, _)| (id, files)).collect();
    while !message.is_empty() {
        let (path, offset, bytes) = take_chunk(&files, &mut message)
            .ok_or_else(|| damaged(dir.root(), "its stream has a malformed message"))?;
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

fn take_chunk<'a>(
    files: &[(u8, FileSet)],
    rest: &mut &'a [u8],
) -> Option<(PinnedPath, u64, &'a [u8])> {
    let stream_id = take_number(rest, 1)? as u8;
    let (_, files) = files.iter().find(|(id, _)| *id == stream_id)?;
    let (number, offset) = (take_number(rest, 4)? as u32, take_number(rest, 8)?);
    let length = take_number(rest, 4)? as usize;
    Some((files.file(number), offset, rest.split_off(..length)?))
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
    use crate::output::PageFiles;

    fn pages_in(dir: &CrawlDir) -> PageFiles {
        PageFiles::new(dir.root(), true)
    }

    /// Writes a journal and compressed page files, and returns their manifest.
    fn write(dir: &CrawlDir, journal: &str, pages: &[&str]) -> Manifest {
        let files = (0..).zip(pages).map(|(n, text)| (pages_in(dir).files().file(n), text));
        for (path, text) in files.chain([(dir.journal(), &journal)]) {
            create_dir(&path.parent()).unwrap();
            fs::write(path.shown(), text).unwrap();
        }
        let mut manifest = Manifest::default();
        manifest.urls.table.journal_bytes = journal.len() as u64;
        let last = pages.len() - 1;
        manifest.outputs.set(
            pages_in(dir).kind(),
            Position { file: last as u32, ..Position::at(pages[last].len() as u64) },
        );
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
        let read = |path: PinnedPath| fs::read_to_string(path.shown()).unwrap();
        assert_eq!(read(to.journal()), "journal 2");
        assert_eq!([0, 1].map(|number| read(pages_in(to).files().file(number))), ["one 2", "two"]);
        assert!(matches!(send(from, &committed, &next, late), Err(Error::Damaged { .. })));
    }
}

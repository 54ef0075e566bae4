//! The page records: `pages.jsonl`, or `pages/NNNNN.jsonl.zst`.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use zstd::stream::raw::CParameter;
use zstd::stream::write::Encoder;

use super::kind::{Output, OutputKind};
use super::options::OutputOptions;
use super::torn;
use crate::disk::{Open, PinnedPath};
use crate::layout::CrawlDir;
use crate::process::PageResult;
use crate::store::{
    Access, AppendFile, Error, FileSet, OnPath, Position, Rotating, Series, Unsynced,
};
use crate::urldb::JournalOffset;

const RECORD_START: &[u8] = br#"{"url":""#;
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

pub const PLAIN: OutputKind = OutputKind {
    name: "pages",
    stream_id: Some(3),
    is_wanted: |options| !options.compress,
    files: |dir| PageFiles::new(dir.root(), false).0,
    open,
    is_own_tail: |tail| {
        let mut is_own = true;
        while is_own && !tail.fill_buf()?.is_empty() {
            is_own = torn::begins_as(&mut *tail, RECORD_START);
            tail.skip_until(b'\n')?;
        }
        Ok(is_own)
    },
};

pub const COMPRESSED: OutputKind = OutputKind {
    name: "compressed_pages",
    stream_id: Some(4),
    is_wanted: |options| options.compress,
    files: |dir| PageFiles::new(dir.root(), true).0,
    open,
    is_own_tail: |tail| {
        Ok(torn::is_zeros(tail)?
            || torn::has_magic(tail, ZSTD_MAGIC)?
                && torn::begins_as(zstd::Decoder::with_buffer(tail)?, RECORD_START))
    },
};

fn open(dir: &CrawlDir, end: Position, options: &OutputOptions) -> Result<Box<dyn Output>, Error> {
    let files = PageFiles::new(dir.root(), options.compress);
    Ok(Box::new(PageWriter::open(files, end, options.rotate_size)?))
}

/// Where a crawl's page records are. A series is compressed, and a single file is not.
#[derive(Clone, Debug)]
pub struct PageFiles(FileSet);

impl PageFiles {
    pub fn new(dir: &PinnedPath, compress: bool) -> Self {
        Self(match compress {
            true => FileSet::Series(Series { dir: dir.join("pages"), extension: "jsonl.zst" }),
            false => FileSet::Single(dir.join("pages.jsonl")),
        })
    }

    pub fn is_compressed(&self) -> bool {
        matches!(self.0, FileSet::Series(_))
    }

    pub fn kind(&self) -> &'static OutputKind {
        if self.is_compressed() { &COMPRESSED } else { &PLAIN }
    }

    pub fn files(&self) -> &FileSet {
        &self.0
    }

    /// Calls `take` with each line between two checkpoints, newline included, while it returns true.
    pub fn for_each_line<E: From<Error>>(
        &self,
        Range { start, end }: Range<Position>,
        mut take: impl FnMut(&[u8]) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut line = Vec::new();
        for number in start.file..=end.file {
            let path = self.0.file(number);
            let first = if number == start.file { start.bytes } else { 0 };
            let last = if number == end.file { end.bytes } else { path.len().on("read", &path)? };
            if first == last && path.exists() || last == 0 && number == end.file {
                continue;
            }
            let mut file = path.open(Open::Read).on("open", &path)?;
            file.seek(SeekFrom::Start(first)).on("read", &path)?;
            let bytes = file.take(last.saturating_sub(first));
            let text: Box<dyn Read> = match self.is_compressed() {
                true => Box::new(zstd::Decoder::new(bytes).on("read", &path)?),
                false => Box::new(bytes),
            };
            let mut lines = BufReader::with_capacity(256 << 10, text);
            while lines.read_until(b'\n', &mut line).on("read", &path)? > 0 {
                if !take(&line)? {
                    return Ok(());
                }
                line.clear();
            }
        }
        Ok(())
    }

    /// The error for a line that is not a page record.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        let detail = format!("a line is no page record ({cause})");
        Error::Damaged { path: self.0.path().shown().into(), detail }
    }
}

/// Appends page records.
pub struct PageWriter(Target);

#[expect(clippy::large_enum_variant, reason = "a crawl has one")]
enum Target {
    Plain(AppendFile),
    /// Each checkpoint ends a frame, so a file can be cut back to any of them.
    Compressed {
        files: Rotating,
        frame: Option<Encoder<'static, Vec<u8>>>,
        rotate_size: u64,
    },
}

impl PageWriter {
    pub fn open(files: PageFiles, end: Position, rotate_size: u64) -> Result<Self, Error> {
        Ok(Self(match files.0 {
            FileSet::Single(path) => {
                let mut file = AppendFile::open(path, end.bytes, Access::Write)?;
                file.flush()?;
                Target::Plain(file)
            }
            FileSet::Series(series) => {
                Target::Compressed { files: Rotating::open(series, end)?, frame: None, rotate_size }
            }
        }))
    }

    /// Writes a line with its newline, or a piece of one.
    pub fn append(&mut self, text: &[u8]) -> Result<(), Error> {
        let (files, frame, rotate_size) = match &mut self.0 {
            Target::Plain(file) => return file.append(text),
            Target::Compressed { files, frame, rotate_size } => (files, frame, *rotate_size),
        };
        for piece in text.chunks(32 << 10) {
            let compressed = compress(frame, piece).on("compress", files.current().path())?;
            files.current().append(compressed)?;
            compressed.clear();
        }
        if text.ends_with(b"\n") && files.current().len() >= rotate_size {
            end_frame(frame, files)?;
            files.rotate()?;
        }
        Ok(())
    }

    /// See [`Output::mark`].
    pub fn end(&mut self, unsynced: &mut Unsynced) -> Result<Position, Error> {
        match &mut self.0 {
            Target::Plain(file) => Position::mark(0, file, unsynced),
            Target::Compressed { files, frame, .. } => {
                end_frame(frame, files).and_then(|()| files.mark(unsynced))
            }
        }
    }
}

impl Output for PageWriter {
    fn write(&mut self, result: &PageResult, _: JournalOffset) -> Result<(), Error> {
        result.record.line().for_each(|piece| self.append(piece))
    }

    fn mark(&mut self, unsynced: &mut Unsynced) -> Result<Position, Error> {
        self.end(unsynced)
    }
}

/// Adds `text` to the frame, which is begun if need be. Returns the bytes that are ready.
fn compress<'a>(
    frame: &'a mut Option<Encoder<'static, Vec<u8>>>,
    text: &[u8],
) -> io::Result<&'a mut Vec<u8>> {
    let encoder = match frame {
        Some(encoder) => encoder,
        absent => {
            let encoder = absent.insert(Encoder::new(Vec::new(), 3)?);
            encoder.set_parameter(CParameter::WindowLog(20))?;
            encoder.include_checksum(true)?;
            encoder
        }
    };
    encoder.write_all(text).map(|()| encoder.get_mut())
}

fn end_frame(
    frame: &mut Option<Encoder<'static, Vec<u8>>>,
    files: &mut Rotating,
) -> Result<(), Error> {
    let Some(encoder) = frame.take() else { return Ok(()) };
    let rest = encoder.finish().on("compress", files.current().path())?;
    files.current().append(&rest)
}

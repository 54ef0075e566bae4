use std::io::{self, BufRead, BufReader, Read, Write};

use zstd::stream::raw::CParameter;
use zstd::stream::write::Encoder;

use super::{Page, torn};
use crate::disk::{Open, PinnedPath};
use crate::store::{Access, AppendFile, Error, OnPath, Position, Rotating, Series, Unsynced, tail};

const BATCH: usize = 32 << 10;
const RECORD_START: &[u8] = br#"{"url":""#;
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Where a crawl's page records are.
#[derive(Clone, Debug)]
pub enum PageFiles {
    Plain(PinnedPath),
    Compressed(Series),
}

impl PageFiles {
    pub fn new(dir: &PinnedPath, compress: bool) -> Self {
        if compress {
            Self::Compressed(Series { dir: dir.join("pages"), extension: "jsonl.zst" })
        } else {
            Self::Plain(dir.join("pages.jsonl"))
        }
    }

    /// The one file or directory that holds them all.
    pub fn path(&self) -> &PinnedPath {
        match self {
            Self::Plain(path) => path,
            Self::Compressed(series) => &series.dir,
        }
    }

    /// Calls `take` with each line up to `end`, newline included, while it returns true.
    pub fn for_each_line<E: From<Error>>(
        &self,
        end: Position,
        mut take: impl FnMut(&[u8]) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut line = Vec::new();
        for file in 0..end.file + u32::from(end.bytes > 0) {
            let path = match self {
                Self::Plain(path) => path.clone(),
                Self::Compressed(series) => series.path(file),
            };
            let limit = if file == end.file { end.bytes } else { u64::MAX };
            let bytes = path.open(Open::Read).on("open", &path)?.take(limit);
            let text: Box<dyn Read> = match self {
                Self::Plain(_) => Box::new(bytes),
                Self::Compressed(_) => Box::new(zstd::Decoder::new(bytes).on("read", &path)?),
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

    /// Fails unless all that lies past `end` is records that were not committed. If the crawl
    /// `was_closed`, it left none.
    pub fn check_tail(&self, end: Position, was_closed: bool) -> Result<(), Error> {
        match self {
            Self::Plain(path) => tail::check(path, end, &|tail| {
                let mut is_own = !was_closed;
                while is_own && !tail.fill_buf()?.is_empty() {
                    is_own = torn::begins_as(&mut *tail, RECORD_START);
                    tail.skip_until(b'\n')?;
                }
                Ok(is_own)
            }),
            Self::Compressed(series) => series.check_tail(end, &|tail| {
                Ok(!was_closed
                    && (torn::is_zeros(tail)?
                        || torn::has_magic(tail, ZSTD_MAGIC)?
                            && torn::begins_as(zstd::Decoder::with_buffer(tail)?, RECORD_START)))
            }),
        }
    }

    /// The error for a line that is not a page record.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        let detail = format!("a line is no page record ({cause})");
        Error::Damaged { path: self.path().shown().into(), detail }
    }
}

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

/// Appends page records.
pub struct PageWriter {
    text: Vec<u8>,
    target: Target,
    path: PinnedPath,
}

impl PageWriter {
    pub fn open(files: PageFiles, end: Position, rotate_size: u64) -> Result<Self, Error> {
        let path = files.path().clone();
        let target = match files {
            PageFiles::Plain(path) => {
                let mut file = AppendFile::open(path, end.bytes, Access::Write)?;
                file.flush()?;
                Target::Plain(file)
            }
            PageFiles::Compressed(series) => {
                Target::Compressed { files: Rotating::open(series, end)?, frame: None, rotate_size }
            }
        };
        Ok(Self { text: Vec::new(), target, path })
    }

    pub fn write_page(&mut self, page: &Page) -> Result<(), Error> {
        let written = serde_json::to_writer(&mut *self, page).map_err(io::Error::from);
        self.store_error(written)?;
        self.write_line(b"\n")
    }

    /// Writes a line, or the end of one.
    pub fn write_line(&mut self, line: &[u8]) -> Result<(), Error> {
        let written = self.write_all(line);
        self.store_error(written)?;
        if let Target::Compressed { files, rotate_size, .. } = &mut self.target
            && files.current().len() >= *rotate_size
        {
            self.pass_on(true)?;
            if let Target::Compressed { files, .. } = &mut self.target {
                files.rotate()?;
            }
        }
        Ok(())
    }

    /// Takes the store's own error back out of the one that `Write` had to return.
    fn store_error(&self, result: io::Result<()>) -> Result<(), Error> {
        result.or_else(|error| {
            error.downcast().map_or_else(|io| Err(io).on("write", &self.path), Err)
        })
    }

    fn pass_on(&mut self, end_frame: bool) -> Result<(), Error> {
        match &mut self.target {
            Target::Plain(file) => file.append(&self.text)?,
            Target::Compressed { frame: None, .. } if self.text.is_empty() => {}
            Target::Compressed { files, frame, .. } => {
                let bytes = compress(frame, &self.text, end_frame).on("compress", &self.path)?;
                files.current().append(&bytes)?;
            }
        }
        self.text.clear();
        Ok(())
    }

    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<Position, Error> {
        self.pass_on(true)?;
        match &mut self.target {
            Target::Plain(file) => Position::mark(0, file, unsynced),
            Target::Compressed { files, .. } => files.mark(unsynced),
        }
    }
}

fn compress(
    frame: &mut Option<Encoder<'_, Vec<u8>>>,
    text: &[u8],
    end: bool,
) -> io::Result<Vec<u8>> {
    let mut encoder = match frame.take() {
        Some(encoder) => encoder,
        None => {
            let mut encoder = Encoder::new(Vec::new(), 3)?;
            encoder.set_parameter(CParameter::WindowLog(20))?;
            encoder.include_checksum(true)?;
            encoder
        }
    };
    encoder.write_all(text)?;
    if end { encoder.finish() } else { Ok(std::mem::take(frame.insert(encoder).get_mut())) }
}

/// Takes a record of any size through a small buffer.
impl Write for PageWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.text.len() + bytes.len() <= BATCH {
            self.text.extend_from_slice(bytes);
            return Ok(());
        }
        bytes
            .chunks(BATCH)
            .try_for_each(|piece| self.flush().map(|()| self.text.extend_from_slice(piece)))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.pass_on(false).map_err(io::Error::other)
    }
}

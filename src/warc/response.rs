//! The HTTP response in a record's block.

use std::io::{self, BufRead, Read, Write};

use super::{Fields, invalid};
use crate::fetch::{Coding, Decoder};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    pub status: u16,
    pub headers: Fields,
}

/// How a body ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BodyEnd {
    Whole,
    /// It is longer than the limit.
    Cut,
    /// Its chunks or its compression stop short or are damaged. What came before was written.
    Damaged,
}

impl Response {
    /// Reads the head, past any interim responses.
    pub fn read(block: &mut impl BufRead) -> io::Result<Self> {
        loop {
            let mut line = Vec::new();
            block.take(8 << 10).read_until(b'\n', &mut line)?;
            let code =
                str::from_utf8(line.split(u8::is_ascii_whitespace).nth(1).unwrap_or_default());
            let status =
                code.ok().and_then(|code| code.parse().ok()).filter(|_| line.starts_with(b"HTTP/"));
            let status = status.ok_or_else(|| invalid("a response has no status line"))?;
            let headers = Fields::read(block)?;
            if !matches!(status, 100 | 102 | 103) {
                return Ok(Self { status, headers });
            }
        }
    }

    pub(crate) fn coding(&self) -> Option<Coding> {
        Coding::named(self.headers.get("content-encoding")?)
    }

    /// Writes up to `limit` bytes of the body to `out`, without its chunks and compression. Some
    /// tools remove those and keep their headers, so a body that has neither is taken as it is.
    pub fn read_body(
        &self,
        block: &mut impl BufRead,
        limit: u64,
        out: &mut impl Write,
    ) -> io::Result<BodyEnd> {
        let mut body = Body {
            out,
            room: limit,
            coding: self.coding(),
            decoder: None,
            buffer: Vec::new(),
            end: BodyEnd::Whole,
        };
        let transfer = self.headers.get("transfer-encoding").unwrap_or_default();
        if transfer.to_ascii_lowercase().contains("chunked") {
            body.copy_chunks(block)?;
        } else {
            body.copy(block)?;
        }
        let is_short =
            body.end == BodyEnd::Whole && body.decoder.is_some_and(|it| it.is_cut_short());
        Ok(if is_short { BodyEnd::Damaged } else { body.end })
    }
}

struct Body<'a, W> {
    out: &'a mut W,
    room: u64,
    /// Taken at the first byte.
    coding: Option<Coding>,
    decoder: Option<Decoder>,
    buffer: Vec<u8>,
    end: BodyEnd,
}

impl<W: Write> Body<'_, W> {
    fn copy(&mut self, input: &mut impl BufRead) -> io::Result<()> {
        while self.end == BodyEnd::Whole
            && let bytes @ [_, ..] = input.fill_buf()?
        {
            let count = bytes.len();
            self.decode(bytes)?;
            input.consume(count);
        }
        Ok(())
    }

    fn copy_chunks(&mut self, block: &mut impl BufRead) -> io::Result<()> {
        let (mut line, mut is_first) = (Vec::new(), true);
        while self.end == BodyEnd::Whole {
            line.clear();
            block.take(256).read_until(b'\n', &mut line)?;
            let digits = line.split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii();
            let size = str::from_utf8(digits).ok().and_then(|it| u64::from_str_radix(it, 16).ok());
            match size.filter(|_| line.ends_with(b"\n")) {
                Some(0) => break,
                Some(size) => self.copy(&mut block.take(size))?,
                None if is_first => return self.copy(&mut line.chain(block)),
                None if line.ends_with(b"\n") && digits.is_empty() => {}
                None => self.end = BodyEnd::Damaged,
            }
            is_first = false;
        }
        Ok(())
    }

    fn decode(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let is_compressed = |coding: &Coding| match coding {
            Coding::Gzip => bytes.starts_with(b"\x1f"),
            Coding::Zstd => bytes.starts_with(b"\x28"),
            Coding::Deflate | Coding::Brotli => {
                !bytes.starts_with(b"<!") && !bytes.starts_with(b"<h")
            }
        };
        if let Some(coding) = self.coding.take().filter(is_compressed) {
            (self.decoder, self.buffer) = (Some(Decoder::new(coding)), vec![0; 32 << 10]);
        }
        while self.end == BodyEnd::Whole {
            let piece = match self.decoder.as_mut().map(|it| it.step(&mut bytes, &mut self.buffer))
            {
                None => std::mem::take(&mut bytes),
                Some(Ok(count)) => &self.buffer[..count],
                Some(Err(_)) => {
                    self.end = BodyEnd::Damaged;
                    break;
                }
            };
            let fits = self.room.min(piece.len() as u64) as usize;
            self.out.write_all(&piece[..fits])?;
            self.room -= fits as u64;
            match piece.len() {
                0 => break,
                len if len > fits => self.end = BodyEnd::Cut,
                _ => {}
            }
        }
        Ok(())
    }
}

use std::io::{self, BufRead, Read};

use jiff::Timestamp;

use super::stream::{Stream, read_buffered};
use super::{Fields, invalid};

/// The head of a record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    pub fields: Fields,
    /// The length of its block.
    pub length: u64,
    /// Where a new [`Reader`] can start to get this record. `None` if it shares its gzip member
    /// with the record before.
    pub offset: Option<u64>,
}

impl Record {
    /// Its `WARC-Type`, such as `response` or `revisit`.
    pub fn kind(&self) -> &str {
        self.fields.get("WARC-Type").unwrap_or_default()
    }

    /// Its URL, without the angle brackets that some tools write.
    pub fn target(&self) -> Option<&str> {
        let target = self.fields.get("WARC-Target-URI")?;
        Some(target.strip_prefix('<').and_then(|it| it.strip_suffix('>')).unwrap_or(target))
    }

    pub fn date(&self) -> Option<Timestamp> {
        self.fields.get("WARC-Date")?.parse().ok()
    }

    pub fn is_truncated(&self) -> bool {
        self.fields.get("WARC-Truncated").is_some()
    }

    /// Whether its block is for [`Response::read`](super::Response::read).
    pub fn is_http_response(&self) -> bool {
        let scheme = self.target().and_then(|url| url.get(..4));
        self.kind().eq_ignore_ascii_case("response")
            && scheme.is_some_and(|it| it.eq_ignore_ascii_case("http"))
    }
}

/// Gives one record after another. Reading from it gives the block of the latest.
pub struct Reader<R> {
    stream: Stream<R>,
    /// What is left of the block.
    left: u64,
}

impl<R: Read> Reader<R> {
    /// `input` is at a record, which is at `offset` in its file.
    pub fn new(input: R, offset: u64) -> io::Result<Self> {
        Ok(Self { stream: Stream::new(input, offset)?, left: 0 })
    }

    pub fn is_compressed(&self) -> bool {
        self.stream.is_compressed()
    }

    /// Passes over the rest of the latest record. Returns where the next begins or the file ends,
    /// as [`Record::offset`] would.
    pub fn next_offset(&mut self) -> io::Result<Option<u64>> {
        while self.left > 0 {
            let count = self.fill_buf()?.len();
            self.consume(count);
        }
        while let [b'\r' | b'\n', ..] = self.stream.fill_buf()? {
            self.stream.consume(1);
        }
        Ok(self.stream.offset())
    }

    /// `None` at the end of the input.
    pub fn next_record(&mut self) -> io::Result<Option<Record>> {
        let offset = self.next_offset()?;
        let mut version = Vec::new();
        if self.stream.by_ref().take(16).read_until(b'\n', &mut version)? == 0 {
            return Ok(None);
        }
        if !version.starts_with(b"WARC/") {
            return Err(invalid("no WARC record begins here"));
        }
        let fields = Fields::read(&mut self.stream)?;
        let length = fields.get("Content-Length").and_then(|length| length.parse().ok());
        self.left = length.ok_or_else(|| invalid("a record has no valid Content-Length"))?;
        Ok(Some(Record { fields, length: self.left, offset }))
    }
}

impl<R: Read> BufRead for Reader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.left == 0 {
            return Ok(&[]);
        }
        match self.stream.fill_buf()? {
            [] => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it ends within a record")),
            bytes => Ok(&bytes[..self.left.min(bytes.len() as u64) as usize]),
        }
    }

    fn consume(&mut self, amount: usize) {
        self.stream.consume(amount);
        self.left -= amount as u64;
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, out)
    }
}

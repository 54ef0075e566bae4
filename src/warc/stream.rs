//! A WARC file's bytes, decompressed, with the places at which reading could begin again.

use std::io::{self, BufRead, BufReader, Read};

use flate2::{Decompress, FlushDecompress, Status};

use super::invalid;

const BUFFER: usize = 64 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

pub struct Stream<R> {
    input: BufReader<io::Chain<io::Cursor<Vec<u8>>, R>>,
    /// Where the unread input begins in the file.
    offset: u64,
    gzip: Option<Gzip>,
}

struct Gzip {
    /// `None` between two members.
    member: Option<Decompress>,
    /// Where the latest member begins in the file, while none of its bytes has been consumed.
    fresh_start: Option<u64>,
    buffer: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl<R: Read> Stream<R> {
    pub fn new(mut input: R, offset: u64) -> io::Result<Self> {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic)?;
        if matches!(magic[..], [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18]) {
            return Err(invalid("it is compressed with zstd; decompress it first"));
        }
        let gzip = magic.starts_with(GZIP_MAGIC).then(|| Gzip {
            member: None,
            fresh_start: None,
            buffer: vec![0; BUFFER],
            unread: 0..0,
        });
        Ok(Self {
            input: BufReader::with_capacity(BUFFER, io::Cursor::new(magic).chain(input)),
            offset,
            gzip,
        })
    }

    pub fn is_compressed(&self) -> bool {
        self.gzip.is_some()
    }

    /// After `fill_buf`, where a reader could start to get the same bytes. `None` within a member.
    pub fn offset(&self) -> Option<u64> {
        match &self.gzip {
            Some(gzip) if !gzip.unread.is_empty() => gzip.fresh_start,
            _ => Some(self.offset),
        }
    }
}

impl<R: Read> BufRead for Stream<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let Some(gzip) = &mut self.gzip else { return self.input.fill_buf() };
        while gzip.unread.is_empty() {
            let input = self.input.fill_buf()?;
            let member = match &mut gzip.member {
                Some(member) => member,
                None if input.is_empty() => break,
                absent => {
                    gzip.fresh_start = Some(self.offset);
                    absent.insert(Decompress::new_gzip(15))
                }
            };
            let (read, written) = (member.total_in(), member.total_out());
            let status = (member.decompress(input, &mut gzip.buffer, FlushDecompress::None))
                .map_err(|_| invalid("its gzip data is damaged"))?;
            let (read, written) = (member.total_in() - read, member.total_out() - written);
            self.input.consume(read as usize);
            self.offset += read;
            gzip.unread = 0..written as usize;
            match status {
                Status::StreamEnd => gzip.member = None,
                _ if read + written == 0 => {
                    return Err(io::Error::new(
                        io::ErrorKind::UnexpectedEof,
                        "its gzip data stops short",
                    ));
                }
                _ => {}
            }
        }
        Ok(&gzip.buffer[gzip.unread.clone()])
    }

    fn consume(&mut self, amount: usize) {
        match &mut self.gzip {
            Some(gzip) => {
                gzip.unread.start += amount;
                gzip.fresh_start.take_if(|_| amount > 0);
            }
            None => {
                self.input.consume(amount);
                self.offset += amount as u64;
            }
        }
    }
}

impl<R: Read> Read for Stream<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, out)
    }
}

pub fn read_buffered(input: &mut impl BufRead, out: &mut [u8]) -> io::Result<usize> {
    let count = input.fill_buf()?.read(out)?;
    input.consume(count);
    Ok(count)
}

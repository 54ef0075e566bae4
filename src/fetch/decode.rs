use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::{Decompress, FlushDecompress, Status};
use reqwest::header::{CONTENT_ENCODING, HeaderMap};
use zstd::stream::raw::{self, DParameter, Operation};

use super::{ErrorCode, Failure};

/// A body's `Content-Encoding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

/// Three groups of up to 256 prefix codes.
const BROTLI_TABLES: u64 = 3 << 20;
const BROTLI_WINDOW: u32 = 16 << 20;

impl Coding {
    /// The most that [`Self::large_window`] returns.
    pub const LARGEST_WINDOW: u64 = BROTLI_WINDOW as u64 + BROTLI_TABLES;

    /// As in a browser, a name that is no compression (`identity`, `none`, `utf-8`) means none.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        Self::named(headers.get(CONTENT_ENCODING)?.to_str().ok()?)
    }

    /// [`Self::of`] for the header's value.
    pub fn named(header: &str) -> Option<Self> {
        let last = header.rsplit(',').next()?;
        match last.trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn has_large_window(self) -> bool {
        matches!(self, Self::Brotli | Self::Zstd)
    }

    /// The most memory that decoding takes, where that is more than a request's own share.
    pub fn large_window(self, first_byte: u8) -> Option<u64> {
        match self {
            Self::Gzip | Self::Deflate => None,
            Self::Brotli => {
                // RFC 7932 9.1. The other codes mean 128 KiB or less.
                let bits = if first_byte & 1 == 1 { 17 + (first_byte >> 1 & 7) } else { 17 };
                Some((1 << bits) + BROTLI_TABLES)
            }
            Self::Zstd => Some(9 << 20),
        }
    }
}

enum Stream {
    Flate(Box<Decompress>),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    Zstd(raw::Decoder<'static>),
}

/// Decompresses a step at a time, so that the caller decides how much output there is at once.
pub struct Decoder {
    coding: Coding,
    /// `None` before the first byte and after the end of a stream.
    stream: Option<Stream>,
    /// A whole stream was read, so anything that is not another one is trailing junk.
    ended_once: bool,
    in_junk: bool,
}

impl Decoder {
    pub fn new(coding: Coding) -> Self {
        Self { coding, stream: None, ended_once: false, in_junk: false }
    }

    /// Whether the input so far stops short of the end of its first stream.
    pub fn is_cut_short(&self) -> bool {
        self.stream.is_some() && !self.ended_once
    }

    /// Takes bytes off `input` and returns how many it wrote to `output`. Zero means that it needs
    /// more input.
    pub fn step(&mut self, input: &mut &[u8], output: &mut [u8]) -> Result<usize, Failure> {
        while !self.in_junk {
            let stream = match (&mut self.stream, input.first()) {
                (Some(stream), _) => stream,
                (None, None) => return Ok(0),
                (absent, Some(&first)) => absent.insert(Stream::new(self.coding, first)?),
            };
            match stream.step(input, output) {
                Ok((read, written, ended)) => {
                    *input = &input[read..];
                    if ended {
                        (self.stream, self.ended_once) = (None, true);
                        self.in_junk = matches!(self.coding, Coding::Deflate | Coding::Brotli);
                    }
                    if written > 0 || (read == 0 && !ended) {
                        return Ok(written);
                    }
                }
                Err(_) if self.ended_once => self.in_junk = true,
                Err(failure) => return Err(failure),
            }
        }
        *input = &[];
        Ok(0)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorCode::BadEncoding, format!("cannot decompress the body: {cause}"))
}

impl Stream {
    fn new(coding: Coding, first_byte: u8) -> Result<Self, Failure> {
        Ok(match coding {
            Coding::Gzip => Self::Flate(Box::new(Decompress::new_gzip(15))),
            // Servers send "deflate" with and without its zlib header, whose method is 8.
            Coding::Deflate => Self::Flate(Box::new(Decompress::new(first_byte & 0x8f == 8))),
            Coding::Brotli => {
                let heap = StandardAlloc::default();
                let mut state = Box::new(BrotliState::new_strict(heap, heap, heap));
                // A buffer that grows is held twice while it is copied. The stream's window caps this.
                state.set_initial_ring_buffer_size(BROTLI_WINDOW);
                Self::Brotli(state)
            }
            Coding::Zstd => {
                let mut decoder = raw::Decoder::new().map_err(damaged)?;
                // RFC 9659 limits the window to 8 MB.
                decoder.set_parameter(DParameter::WindowLogMax(23)).map_err(damaged)?;
                Self::Zstd(decoder)
            }
        })
    }

    /// Returns the bytes read, the bytes written, and whether the stream ended.
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize, bool), Failure> {
        match self {
            Self::Flate(flate) => {
                let before = (flate.total_in(), flate.total_out());
                let status =
                    flate.decompress(input, output, FlushDecompress::None).map_err(damaged)?;
                let (read, written) = (flate.total_in() - before.0, flate.total_out() - before.1);
                Ok((read as usize, written as usize, status == Status::StreamEnd))
            }
            Self::Brotli(state) => {
                let (mut read, mut written) = (0, 0);
                let (left, room) = (&mut input.len(), &mut output.len());
                match BrotliDecompressStream(
                    left,
                    &mut read,
                    input,
                    room,
                    &mut written,
                    output,
                    &mut 0,
                    state,
                ) {
                    BrotliResult::ResultFailure => Err(damaged("invalid brotli")),
                    result => Ok((read, written, matches!(result, BrotliResult::ResultSuccess))),
                }
            }
            Self::Zstd(decoder) => {
                let status = decoder.run_on_buffers(input, output).map_err(damaged)?;
                Ok((status.bytes_read, status.bytes_written, status.remaining == 0))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

    use super::*;

    fn all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn decode(coding: Coding, wire: &[u8], chunk: usize) -> (Vec<u8>, bool) {
        let (mut decoder, mut decoded, mut window) = (Decoder::new(coding), Vec::new(), [0; 777]);
        for mut input in wire.chunks(chunk) {
            while let written @ 1.. = decoder.step(&mut input, &mut window).unwrap() {
                decoded.extend(&window[..written]);
            }
            assert!(input.is_empty());
        }
        (decoded, decoder.is_cut_short())
    }

    #[test]
    fn a_brotli_stream_is_charged_for_the_window_that_it_declares() {
        for bits in 10..=24 {
            let wire = all(brotli::CompressorReader::new(&b"text"[..], 4096, 5, bits));
            let charged = Coding::Brotli.large_window(wire[0]);
            assert_eq!(charged, Some((1 << bits.max(17)) + BROTLI_TABLES), "{bits}");
        }
    }

    #[test]
    fn every_coding_decodes_in_any_chunks_and_notices_a_cut() {
        let text: Vec<u8> =
            (0..9000).flat_map(|n| format!("<p>{}", n % 700).into_bytes()).collect();
        let (text, level) = (&text[..], Compression::default());
        let halves =
            text.chunks(text.len() / 2 + 1).flat_map(|half| all(GzEncoder::new(half, level)));
        for (coding, wire) in [
            (Coding::Gzip, all(GzEncoder::new(text, level))),
            (Coding::Gzip, halves.collect()),
            (Coding::Deflate, all(ZlibEncoder::new(text, level))),
            (Coding::Deflate, all(DeflateEncoder::new(text, level))),
            (Coding::Brotli, all(brotli::CompressorReader::new(text, 4096, 5, 22))),
            (Coding::Zstd, zstd::encode_all(text, 3).unwrap()),
        ] {
            let with_junk = [&wire[..], b"\n<!-- served in 3 ms -->"].concat();
            for chunk in [1, 100, 1 << 20] {
                assert_eq!(decode(coding, &wire, chunk), (text.to_vec(), false), "{coding:?}");
                assert_eq!(decode(coding, &with_junk, chunk), (text.to_vec(), false), "{coding:?}");
                assert!(decode(coding, &wire[..wire.len() / 4], chunk).1, "{coding:?}");
            }
        }
    }
}

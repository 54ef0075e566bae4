//! Bodies put together from pieces, so that serving gzip compresses nothing per request.
//!
//! Text that many pages share is deflated once, into blocks that refer to nothing before them.
//! Text that is a page's own goes between those as stored blocks.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

pub(super) const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty final block, the checksum and the length.
pub(super) const GZIP_END_BYTES: usize = 10;
const MAX_STORED: usize = u16::MAX as usize;

/// Text that many pages share.
pub(super) struct Shared {
    plain: Vec<u8>,
    deflated: Vec<u8>,
}

impl Shared {
    pub fn new(plain: Vec<u8>, gzip: bool) -> io::Result<Self> {
        let mut deflated = Vec::new();
        if gzip {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&plain)?;
            // A flush ends on a byte boundary without marking a block as the last.
            encoder.flush()?;
            deflated.clone_from(encoder.get_ref());
        }
        Ok(Self { plain, deflated })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Shared(&'a Shared),
    Own(&'a [u8]),
}

impl<'a> Piece<'a> {
    pub fn plain(self) -> &'a [u8] {
        match self {
            Self::Shared(shared) => &shared.plain,
            Self::Own(text) => text,
        }
    }

    pub fn deflated_len(self) -> usize {
        match self {
            Self::Shared(shared) => shared.deflated.len(),
            Self::Own(text) => text.len() + 5 * text.len().div_ceil(MAX_STORED),
        }
    }

    pub fn write_deflated(self, crc: &mut Crc, out: &mut Vec<u8>) {
        crc.update(self.plain());
        match self {
            Self::Shared(shared) => out.extend_from_slice(&shared.deflated),
            Self::Own(text) => {
                for block in text.chunks(MAX_STORED) {
                    let length = block.len() as u16;
                    out.push(0);
                    out.extend(length.to_le_bytes());
                    out.extend((!length).to_le_bytes());
                    out.extend_from_slice(block);
                }
            }
        }
    }
}

pub(super) fn write_gzip_end(crc: &Crc, out: &mut Vec<u8>) {
    out.extend([3, 0]);
    out.extend(crc.sum().to_le_bytes());
    out.extend(crc.amount().to_le_bytes());
}

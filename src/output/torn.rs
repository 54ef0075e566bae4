//! Recognising the start of output that a kill or a power loss may have torn anywhere.

use std::io::{self, BufRead, Read};

/// A power loss can leave a file's length without its bytes.
pub fn is_zeros(bytes: &mut impl BufRead) -> io::Result<bool> {
    Ok(bytes.fill_buf()?.first() == Some(&0))
}

/// Whether the next bytes, as far as they go, are `magic`. None is consumed.
pub fn has_magic(bytes: &mut impl BufRead, magic: &[u8]) -> io::Result<bool> {
    Ok(begins_as(bytes.fill_buf()?, magic))
}

/// Whether as much as can be read, up to any zero, agrees with `expected`.
pub fn begins_as(text: impl Read, expected: &[u8]) -> bool {
    let mut start = Vec::new();
    _ = text.take(expected.len() as u64).read_to_end(&mut start);
    start.iter().zip(expected).take_while(|&(&byte, _)| byte != 0).all(|(one, other)| one == other)
}

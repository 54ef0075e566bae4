//! The bytes that the tokenizer may look at in one step, searched as vectors.

use wide::u8x32;

pub const WINDOW: usize = 32;

pub type Window = [u8; WINDOW];

#[inline(always)]
fn equal(bytes: u8x32, byte: u8) -> u8x32 {
    bytes.simd_eq(u8x32::splat(byte))
}

#[inline(always)]
fn within(bytes: u8x32, first: u8, last: u8) -> u8x32 {
    let offset = bytes - u8x32::splat(first);
    offset.min(u8x32::splat(last - first)).simd_eq(offset)
}

/// The index of the first of `needles`, or `WINDOW`.
#[inline(always)]
pub fn find<const N: usize>(window: &Window, needles: [u8; N]) -> usize {
    let bytes = u8x32::from(*window);
    let hits = needles.iter().fold(u8x32::splat(0), |hits, &needle| hits | equal(bytes, needle));
    hits.to_bitmask().trailing_zeros() as usize
}

/// The index of the first white space or one of `needles`, or `WINDOW`.
#[inline(always)]
pub fn find_space_or<const N: usize>(window: &Window, needles: [u8; N]) -> usize {
    let bytes = u8x32::from(*window);
    let spaces = (within(bytes, b'\t', b'\r') ^ equal(bytes, 0x0b)) | equal(bytes, b' ');
    let hits = needles.iter().fold(spaces, |hits, &needle| hits | equal(bytes, needle));
    hits.to_bitmask().trailing_zeros() as usize
}

#[inline(always)]
pub fn lower_case(window: &Window) -> Window {
    let bytes = u8x32::from(*window);
    (bytes | (within(bytes, b'A', b'Z') & u8x32::splat(0x20))).to_array()
}

/// Whether the window starts with `opening` and then the whole tag name `name`.
pub fn starts_tag(window: &Window, opening: &[u8], name: &[u8]) -> bool {
    window.strip_prefix(opening).is_some_and(|rest| {
        let next = rest[name.len()];
        rest[..name.len()].eq_ignore_ascii_case(name)
            && (next.is_ascii_whitespace() || next == b'/' || next == b'>')
    })
}

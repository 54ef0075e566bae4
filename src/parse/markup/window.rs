//! The bytes that the tokenizer may look at in one step, searched as vectors.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x32, u8x32};

pub const WINDOW: usize = 32;

pub type Window = [u8; WINDOW];

#[inline(always)]
fn within<S: Simd>(bytes: u8x32<S>, first: u8, last: u8) -> mask8x32<S> {
    (bytes - first).simd_le(last - first)
}

#[inline(always)]
fn first<S: Simd>(hits: mask8x32<S>) -> usize {
    (hits.to_bitmask() as u32).trailing_zeros() as usize
}

/// The index of `needle` in `bytes`, or else their length. It is expected to be near.
#[inline(always)]
pub fn find(simd: impl Simd, bytes: &[u8], needle: u8) -> usize {
    let mut at = 0;
    while at < 8 * WINDOW
        && let Some(window) = bytes[at..].first_chunk()
    {
        let found = first(u8x32::load_array(simd, *window).simd_eq(needle));
        at += found;
        if found < WINDOW {
            return at;
        }
    }
    memchr::memchr(needle, &bytes[at..]).map_or(bytes.len(), |found| at + found)
}

/// The index of the first white space or one of `needles`, or `WINDOW`.
#[inline(always)]
pub fn find_space_or<const N: usize>(simd: impl Simd, window: &Window, needles: [u8; N]) -> usize {
    let bytes = u8x32::load_array(simd, *window);
    let mut hits = (within(bytes, b'\t', b'\r') ^ bytes.simd_eq(0x0b)) | bytes.simd_eq(b' ');
    for needle in needles {
        hits |= bytes.simd_eq(needle);
    }
    first(hits)
}

#[inline(always)]
pub fn lower_case(simd: impl Simd, window: &Window) -> Window {
    let bytes = u8x32::load_array(simd, *window);
    within(bytes, b'A', b'Z').select(bytes | 0x20, bytes).to_array()
}

/// Whether the window starts with `opening` and then the whole tag name `name`.
pub fn starts_tag(window: &Window, opening: &[u8], name: &[u8]) -> bool {
    window.strip_prefix(opening).is_some_and(|rest| {
        let next = rest[name.len()];
        rest[..name.len()].eq_ignore_ascii_case(name)
            && (next.is_ascii_whitespace() || next == b'/' || next == b'>')
    })
}

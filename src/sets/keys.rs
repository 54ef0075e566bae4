//! From text to keys, and back.
//!
//! An integer's or address's key is binary, so that keys sort by value.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZeroUsize;

use crate::link::{self, Identity, ScopeOptions};
use crate::seeds::{self, BadSeed};

/// What is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Keys {
    /// Each line, byte for byte
    Line,
    /// Each whitespace-separated word
    Word,
    /// URLs, as the crawler tells pages apart
    Url,
    /// Signed 64-bit integers
    Int,
    /// IPv4 and IPv6 addresses
    Ip,
}

/// Why some text is no key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadKey {
    #[error("there is no field {0}")]
    NoField(NonZeroUsize),
    #[error("\"{0}\" is not a signed 64-bit integer")]
    Int(String),
    #[error("\"{0}\" is not an IP address")]
    Ip(String),
    #[error("only http:// and https:// URLs are keys")]
    Scheme,
    #[error(transparent)]
    Url(#[from] BadSeed),
}

#[derive(Clone, Copy)]
pub(super) enum Key<'a> {
    Bytes(&'a [u8]),
    /// An IPv4 address, or an integer with its sign bit flipped.
    Number(u64),
}

const SIGN: u64 = 1 << 63;
const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

/// Turns text into keys of one kind.
pub(super) struct Parser {
    keys: Keys,
    identity: Identity,
    scratch: Vec<u8>,
}

impl Parser {
    pub fn new(keys: Keys) -> Self {
        let identity = Identity::new(&ScopeOptions::default().ignore_params);
        Self { keys, identity, scratch: Vec::new() }
    }

    #[inline]
    pub fn parse<'a>(&'a mut self, text: &'a [u8]) -> Result<Key<'a>, BadKey> {
        match self.keys {
            Keys::Line | Keys::Word => Ok(Key::Bytes(text)),
            Keys::Int => plain_int(text)
                .or_else(|| parse_trimmed(text).map(|value: i64| value as u64 ^ SIGN))
                .map(Key::Number)
                .ok_or_else(|| BadKey::Int(excerpt(text))),
            Keys::Url => self.parse_url(text),
            Keys::Ip => self.parse_ip(text),
        }
    }

    fn parse_url(&mut self, text: &[u8]) -> Result<Key<'_>, BadKey> {
        if let Some(url) = link::as_stored(text) {
            self.identity.write_stored(url, &mut self.scratch);
            return Ok(Key::Bytes(&self.scratch));
        }
        let text = str::from_utf8(text).map_err(|_| BadSeed::Encoding)?.trim();
        if memchr::memchr3(b' ', b'\t', b'\r', text.as_bytes()).is_some() {
            return Err(BadSeed::InnerSpace.into());
        }
        let url = seeds::parse_url(text)
            .map_err(|bad| if bad == BadSeed::Scheme { BadKey::Scheme } else { bad.into() })?;
        self.identity.write(&url, &mut self.scratch);
        Ok(Key::Bytes(&self.scratch))
    }

    fn parse_ip(&mut self, text: &[u8]) -> Result<Key<'_>, BadKey> {
        let address: IpAddr = parse_trimmed(text).ok_or_else(|| BadKey::Ip(excerpt(text)))?;
        Ok(match address.to_canonical() {
            IpAddr::V4(address) => Key::Number(address.to_bits().into()),
            IpAddr::V6(address) => {
                // The first byte puts it after every IPv4 address.
                self.scratch.clear();
                self.scratch.push(6);
                self.scratch.extend(address.octets());
                Key::Bytes(&self.scratch)
            }
        })
    }
}

/// The key of 1 to 16 digits and nothing else, which is how nearly all integers are written.
#[inline]
pub(super) fn plain_int(text: &[u8]) -> Option<u64> {
    let value = match (text.len(), text.first_chunk(), text.last_chunk()) {
        (len @ 9..=16, Some(&first), Some(&last)) => {
            let padding = 8 * (16 - len);
            let high = u64::from_le_bytes(first) << padding | ZEROS & !(u64::MAX << padding);
            eight_digits(high)? * 100_000_000 + eight_digits(u64::from_le_bytes(last))?
        }
        (1..=8, ..) => {
            eight_digits(text.iter().fold(ZEROS, |all, &byte| all >> 8 | u64::from(byte) << 56))?
        }
        _ => return None,
    };
    Some(value ^ SIGN)
}

/// The value of eight ASCII digits, the first in the lowest byte.
#[inline]
fn eight_digits(bytes: u64) -> Option<u64> {
    let digits = bytes ^ ZEROS;
    if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

fn parse_trimmed<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}

#[cold]
fn excerpt(text: &[u8]) -> String {
    const BYTES: usize = 48;
    let start = String::from_utf8_lossy(&text[..text.len().min(BYTES)]);
    format!("{start}{}", if text.len() > BYTES { "..." } else { "" })
}

pub(super) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

impl Keys {
    /// Appends the text of a [`Key::Number`].
    #[inline]
    pub(super) fn write_number(self, out: &mut Vec<u8>, number: u64) {
        if self == Self::Ip {
            for octet in Ipv4Addr::from_bits(number as u32).octets() {
                write_decimal(out, octet);
                out.push(b'.');
            }
            out.pop();
        } else {
            write_decimal(out, (number ^ SIGN) as i64);
        }
    }

    /// Appends the text of a key, with `show` unless it is binary. A number's bytes are big-endian.
    #[inline]
    pub(super) fn write(self, out: &mut Vec<u8>, key: &[u8], show: fn(&mut Vec<u8>, &[u8])) {
        match (self, key.last_chunk::<16>(), key.last_chunk::<8>()) {
            (Self::Ip, Some(&octets), _) => out.extend(Ipv6Addr::from(octets).to_string().bytes()),
            (Self::Ip | Self::Int, _, Some(&bytes)) => {
                self.write_number(out, u64::from_be_bytes(bytes));
            }
            _ => show(out, key),
        }
    }
}

#[inline]
pub(super) fn write_decimal(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_integers_are_read_as_the_standard_library_reads_them() {
        for len in 1..=16 {
            for (at, byte) in (0..len).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut text = b"9876543210918273"[..len].to_vec();
                text[at] = byte;
                let expected = parse_trimmed::<u64>(&text).filter(|_| byte.is_ascii_digit());
                assert_eq!(plain_int(&text), expected.map(|value| value ^ SIGN), "{text:?}");
            }
        }
    }
}

//! A robots.txt of any size that bars no page.

use std::io::{self, Write};

use super::body::{Piece, Shared};
use super::prose::{mix, words};

const TOP: &[u8] = b"User-agent: *\nDisallow: /private/\n";
/// Room for [`TOP`] and the host's own rule.
const OWN_BYTES: usize = 64;

pub(super) struct Robots {
    /// `None` in the smallest file.
    rules: Option<Shared>,
}

impl Robots {
    /// Files of at most `bytes`, but never less than two lines.
    pub fn new(bytes: usize, gzip: bool) -> io::Result<Self> {
        let length = bytes.checked_sub(OWN_BYTES);
        Ok(Self { rules: length.map(|length| Shared::new(rules(length), gzip)).transpose()? })
    }

    /// The pieces of a host's file. Its own text is kept in `scratch`.
    pub fn file<'a>(
        &'a self,
        host: u64,
        scratch: &'a mut Vec<u8>,
    ) -> impl Iterator<Item = Piece<'a>> + Clone {
        scratch.clear();
        scratch.extend(TOP);
        if self.rules.is_some() {
            // No two hosts have the same file.
            writeln!(scratch, "Disallow: /drafts-{host}/").expect("a Vec takes any write");
        }
        [Piece::Own(scratch)].into_iter().chain(self.rules.as_ref().map(Piece::Shared))
    }
}

/// Distinct rules, three in twenty of them with wildcards, in at most `length` bytes.
fn rules(length: usize) -> Vec<u8> {
    let words = words();
    let mut text = Vec::with_capacity(length);
    for number in 0.. {
        let [first, second] =
            [number, !number].map(|seed| words[(mix(seed) % words.len() as u64) as usize]);
        let rule = match number % 20 {
            0 => format!("Disallow: /*?{first}{number}=\n"),
            1 => format!("Disallow: /{first}/*/{second}_{number}\n"),
            2 => format!("Disallow: /*/{first}_{number}.pdf$\n"),
            3..6 => format!("Disallow: /docs/{first}_{number}/\n"),
            _ => format!("Disallow: /{first}/{second}-{number}.html\n"),
        };
        if text.len() + rule.len() > length {
            break;
        }
        text.extend(rule.bytes());
    }
    text
}

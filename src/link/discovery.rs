//! How the crawl came to a URL, and what it wants of it.

use serde::{Deserialize, Serialize};

/// The kind of reference that led to a URL. A redirect passes its own kind on to its target.
/// The order of the variants is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Seed,
    Link,
    /// A link on a page that asks not to be followed.
    Nofollow,
    Asset,
    /// Named by robots.txt or a sitemap index.
    Sitemap,
    /// `/sitemap.xml`, which nothing named.
    GuessedSitemap,
    /// A link or redirect that the program's link hook refused.
    Refused,
}

impl Via {
    const ALL: [Self; 7] = [
        Self::Seed,
        Self::Link,
        Self::Nofollow,
        Self::Asset,
        Self::Sitemap,
        Self::GuessedSitemap,
        Self::Refused,
    ];

    /// The stored byte of a reference.
    #[inline]
    pub fn pack(self, priority: Priority) -> u8 {
        self as u8 | (priority as u8) << 4
    }

    #[inline]
    pub fn unpack(byte: u8) -> Option<(Self, Priority)> {
        let (via, priority) = (usize::from(byte & 15), usize::from(byte >> 4));
        Some((*Self::ALL.get(via)?, *Priority::ALL.get(priority)?))
    }
}

/// A URL's place among those of its host. The order of the variants is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Priority {
    #[default]
    Normal,
    High,
    Low,
}

impl Priority {
    const ALL: [Self; 3] = [Self::Normal, Self::High, Self::Low];
}

/// A set of kinds of reference. A guessed sitemap counts as a named one. The bits are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Vias(u8);

impl Vias {
    pub const BITS: u32 = 5;

    pub fn from_bits(bits: u8) -> Self {
        Self(bits & ((1 << Self::BITS) - 1))
    }

    pub fn bits(self) -> u8 {
        self.0
    }

    pub fn of(via: Via) -> Self {
        match via {
            Via::Refused => Self(0),
            Via::GuessedSitemap => Self::of(Via::Sitemap),
            _ => Self(1 << via as u8),
        }
    }

    pub fn with(self, via: Via) -> Self {
        Self(self.0 | Self::of(via).0)
    }

    pub fn contains(self, via: Via) -> bool {
        self.with(via) == self
    }

    /// `first`, then each member of another kind.
    pub fn starting_with(self, first: Via) -> impl Iterator<Item = Via> {
        let is_other = move |&via: &Via| self.contains(via) && Self::of(via) != Self::of(first);
        [first].into_iter().chain(Via::ALL.into_iter().take(Self::BITS as usize).filter(is_other))
    }
}

/// What a URL is fetched for, from the least use to the most. The order is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    /// Its status only.
    Check,
    /// Its body, and the assets of a style sheet.
    Asset,
    /// Its body and links.
    Page,
    /// Its entries, whatever its content type.
    Sitemap,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Check, Self::Asset, Self::Page, Self::Sitemap];

    /// The role that a URL's body is read in: a seed, and where it redirects, may be a sitemap.
    pub fn for_body(self, vias: Vias) -> Self {
        if self == Self::Page && vias.contains(Via::Seed) { Self::Sitemap } else { self }
    }
}

/// How the crawl came to a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Discovery {
    pub via: Via,
    pub depth: u32,
    /// Redirects in a row that ended at it.
    pub redirects: usize,
}

impl Discovery {
    pub fn is_seed(&self) -> bool {
        self.via == Via::Seed && self.redirects == 0
    }
}

/// Which input a key is from. Only `intersect` and `subtract` have a second, which is read last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    First,
    Second,
}

/// Which keys of the first side are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Select {
    All,
    Repeated,
    Single,
    InSecond,
    NotInSecond,
}

impl Select {
    /// `count` is how often the first side has the key.
    #[inline]
    pub fn keeps(self, count: u64, in_second: bool) -> bool {
        match self {
            Self::All => count > 0,
            Self::Repeated => count > 1,
            Self::Single => count == 1,
            Self::InSecond => count > 0 && in_second,
            Self::NotInSecond => count > 0 && !in_second,
        }
    }
}

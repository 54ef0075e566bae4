use twox_hash::XxHash3_64;

use super::ids::{JournalOffset, UrlId};
use crate::link::{Reason, Role, Vias};
use crate::visited::FingerprintBytes;

/// Where a URL stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Queued(Role),
    /// Its record is all that a request in this role, or a lesser one, would give.
    Fetched(Role),
    Failed(Role),
    Skipped(Reason),
}

impl State {
    /// The stored bytes, by role.
    const QUEUED: [u8; 4] = [8, 9, 10, 11];
    const FETCHED: [u8; 4] = [2, 4, 5, 1];
    const FAILED: [u8; 4] = [12, 13, 14, 3];
    const FIRST_SKIPPED: u8 = 16;

    /// The state that a verdict of the scope rules gives a URL.
    pub fn judged(verdict: Result<Role, Reason>) -> Self {
        verdict.map_or_else(Self::Skipped, Self::Queued)
    }

    /// The role in which the URL got its page record, if it has one.
    pub fn recorded_as(self) -> Option<Role> {
        match self {
            Self::Fetched(role) | Self::Failed(role) => Some(role),
            Self::Queued(_) | Self::Skipped(_) => None,
        }
    }

    pub fn has_record(self) -> bool {
        self.recorded_as().is_some()
    }

    pub fn has_failed(self) -> bool {
        matches!(self, Self::Failed(_))
    }

    fn to_byte(self) -> u8 {
        match self {
            Self::Queued(role) => Self::QUEUED[role as usize],
            Self::Fetched(role) => Self::FETCHED[role as usize],
            Self::Failed(role) => Self::FAILED[role as usize],
            Self::Skipped(reason) => Self::FIRST_SKIPPED + reason as u8,
        }
    }

    fn from_byte(byte: u8) -> Option<Self> {
        let role = |bytes: [u8; 4]| bytes.iter().position(|&it| it == byte).map(|at| Role::ALL[at]);
        match byte.checked_sub(Self::FIRST_SKIPPED) {
            Some(index) => Reason::ALL.get(usize::from(index)).copied().map(Self::Skipped),
            None => (role(Self::QUEUED).map(Self::Queued))
                .or_else(|| role(Self::FETCHED).map(Self::Fetched))
                .or_else(|| role(Self::FAILED).map(Self::Failed)),
        }
    }
}

/// What the state table knows of one URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UrlStatus {
    pub key: FingerprintBytes,
    /// The URL's latest entry.
    pub entry: JournalOffset,
    pub state: State,
    /// The HTTP status of its record, or 0.
    pub http_status: u16,
    /// The kinds of reference that the scope rules have let through for it. Format 1 has none.
    pub vias: Vias,
    /// It was not first admitted as a page at the end of no redirect, so any later link may do
    /// more for it.
    pub revisable: bool,
}

impl UrlStatus {
    /// Its HTTP status, if it got one.
    pub fn answer(self) -> Option<u16> {
        (self.http_status > 0).then_some(self.http_status)
    }

    /// Bytes without the state table's check.
    pub(super) const BARE: usize = 21;
    pub(super) const CHECKED: usize = 24;
    const STATUS_BITS: u32 = 10;
    const REVISABLE: u16 = 1 << 15;

    pub(super) fn to_bare(self) -> [u8; Self::BARE] {
        let mut bytes = [0; Self::BARE];
        let flags = if self.revisable { Self::REVISABLE } else { 0 };
        let flags = flags | u16::from(self.vias.bits()) << Self::STATUS_BITS;
        bytes[..12].copy_from_slice(&self.key);
        bytes[12..18].copy_from_slice(&self.entry.0.to_le_bytes()[..6]);
        bytes[18] = self.state.to_byte();
        bytes[19..].copy_from_slice(&(self.http_status | flags).to_le_bytes());
        bytes
    }

    pub(super) fn from_bare(bytes: &[u8; Self::BARE]) -> Option<Self> {
        let mut entry = [0; 8];
        entry[..6].copy_from_slice(&bytes[12..18]);
        let status = u16::from_le_bytes([bytes[19], bytes[20]]);
        Some(Self {
            key: *bytes.first_chunk()?,
            entry: JournalOffset(u64::from_le_bytes(entry)),
            state: State::from_byte(bytes[18])?,
            http_status: status & ((1 << Self::STATUS_BITS) - 1),
            vias: Vias::from_bits((status >> Self::STATUS_BITS) as u8),
            revisable: status & Self::REVISABLE != 0,
        })
    }

    fn check(id: UrlId, bare: &[u8; Self::BARE]) -> [u8; 3] {
        let [a, b, c, ..] = XxHash3_64::oneshot_with_seed(id.0, bare).to_le_bytes();
        [a, b, c]
    }

    pub(super) fn write_checked(self, id: UrlId, out: &mut Vec<u8>) {
        let bare = self.to_bare();
        out.extend(bare);
        out.extend(Self::check(id, &bare));
    }

    pub(super) fn from_checked(id: UrlId, bytes: &[u8]) -> Option<Self> {
        let (bare, check) = bytes.split_first_chunk()?;
        (check == Self::check(id, bare)).then(|| Self::from_bare(bare))?
    }
}

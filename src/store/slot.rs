use twox_hash::XxHash3_64;

use super::Key;
use crate::link::{Reason, Role};

/// Where a URL stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Queued(Role),
    Fetched,
    /// Fetched for its status only. A wider scope takes it up again.
    Checked,
    Failed,
    Skipped(Reason),
}

impl State {
    const QUEUED: u8 = 8;
    const SKIPPED: u8 = 16;

    /// The state that a verdict of the scope rules gives a URL.
    pub fn judged(verdict: Result<Role, Reason>) -> Self {
        verdict.map_or_else(Self::Skipped, Self::Queued)
    }

    /// Whether the URL has a page record.
    pub fn has_record(self) -> bool {
        matches!(self, Self::Fetched | Self::Checked | Self::Failed)
    }

    fn to_byte(self) -> u8 {
        match self {
            Self::Fetched => 1,
            Self::Checked => 2,
            Self::Failed => 3,
            Self::Queued(role) => Self::QUEUED + role as u8,
            Self::Skipped(reason) => Self::SKIPPED + reason as u8,
        }
    }

    fn from_byte(byte: u8) -> Option<Self> {
        let past = |first: u8| usize::from(byte - first);
        match byte {
            1 => Some(Self::Fetched),
            2 => Some(Self::Checked),
            3 => Some(Self::Failed),
            Self::QUEUED..Self::SKIPPED => Some(Self::Queued(*Role::ALL.get(past(Self::QUEUED))?)),
            Self::SKIPPED.. => Some(Self::Skipped(*Reason::ALL.get(past(Self::SKIPPED))?)),
            _ => None,
        }
    }
}

/// What the ledger knows of one URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub key: Key,
    /// The journal offset of the URL's latest entry.
    pub entry: u64,
    pub state: State,
    /// The HTTP status of its record, or 0.
    pub status: u16,
    /// It was not first admitted as a page, so a later link may do more for it.
    pub revisable: bool,
}

impl Slot {
    /// Bytes without the ledger's check.
    pub(super) const BARE: usize = 21;
    pub(super) const CHECKED: usize = 24;
    const REVISABLE: u16 = 1 << 15;

    pub(super) fn to_bare(self) -> [u8; Self::BARE] {
        let mut bytes = [0; Self::BARE];
        let flags = if self.revisable { Self::REVISABLE } else { 0 };
        bytes[..12].copy_from_slice(&self.key);
        bytes[12..18].copy_from_slice(&self.entry.to_le_bytes()[..6]);
        bytes[18] = self.state.to_byte();
        bytes[19..].copy_from_slice(&(self.status | flags).to_le_bytes());
        bytes
    }

    pub(super) fn from_bare(bytes: &[u8; Self::BARE]) -> Option<Self> {
        let mut entry = [0; 8];
        entry[..6].copy_from_slice(&bytes[12..18]);
        let status = u16::from_le_bytes([bytes[19], bytes[20]]);
        Some(Self {
            key: *bytes.first_chunk()?,
            entry: u64::from_le_bytes(entry),
            state: State::from_byte(bytes[18])?,
            status: status & !Self::REVISABLE,
            revisable: status & Self::REVISABLE != 0,
        })
    }

    fn check(number: u64, bare: &[u8; Self::BARE]) -> [u8; 3] {
        let [a, b, c, ..] = XxHash3_64::oneshot_with_seed(number, bare).to_le_bytes();
        [a, b, c]
    }

    pub(super) fn write_checked(self, number: u64, out: &mut Vec<u8>) {
        let bare = self.to_bare();
        out.extend(bare);
        out.extend(Self::check(number, &bare));
    }

    pub(super) fn from_checked(number: u64, bytes: &[u8]) -> Option<Self> {
        let (bare, check) = bytes.split_first_chunk()?;
        (check == Self::check(number, bare)).then(|| Self::from_bare(bare))?
    }
}

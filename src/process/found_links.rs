use crate::link::{Priority, Via};
use crate::spill::Spool;
use crate::store::Error;
use crate::visited::FingerprintBytes;

/// A resolved link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FoundLink<'a> {
    pub via: Via,
    pub priority: Priority,
    pub key: FingerprintBytes,
    /// Empty for a repeat that is only there to be saved.
    pub url: &'a str,
}

/// A page's resolved links, of which there may be any number.
#[derive(Debug)]
pub struct FoundLinks {
    spool: Spool,
    /// Links left out because their thread has handed them in before.
    pub repeats: u64,
}

/// Adds a tag byte and `pieces` as one item.
#[inline]
pub(super) fn push_item(spool: &mut Spool, tag: u8, pieces: [&[u8]; 2]) -> Result<(), Error> {
    let head = ((pieces[0].len() + pieces[1].len()) as u32) << 8 | u32::from(tag);
    spool.push(&[&head.to_le_bytes(), pieces[0], pieces[1]])
}

/// The items in a block.
pub(super) fn items(mut block: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (head, rest) = block.split_first_chunk()?;
        let item;
        (item, block) = rest.split_at((u32::from_le_bytes(*head) >> 8) as usize);
        Some((head[0], item))
    })
}

impl FoundLinks {
    pub(super) fn new(spool: Spool) -> Self {
        Self { spool, repeats: 0 }
    }

    pub(super) fn spool(&self) -> &Spool {
        &self.spool
    }

    #[inline]
    pub(super) fn push(
        &mut self,
        via: Via,
        priority: Priority,
        key: FingerprintBytes,
        url: &[u8],
    ) -> Result<(), Error> {
        push_item(&mut self.spool, via.pack(priority), [&key, url])
    }

    /// Calls `take` with the links in order, as many at a time as memory allows.
    pub fn for_each_block<E: From<Error>>(
        &self,
        mut take: impl FnMut(&mut dyn Iterator<Item = FoundLink<'_>>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.spool.for_each(|block| {
            take(&mut items(block).filter_map(|(tag, rest)| {
                let ((via, priority), (&key, url)) = (Via::unpack(tag)?, rest.split_first_chunk()?);
                Some(FoundLink { via, priority, key, url: str::from_utf8(url).ok()? })
            }))
        })
    }
}

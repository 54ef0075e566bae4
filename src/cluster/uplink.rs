//! What leaves a partition for the rest of the crawl: its links to other hosts, and its checkpoints.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::deadline::LeaseDeadline;
use super::links::ForeignLink;
use super::outbox::Outbox;
use super::shares::partition_of;
use crate::crawl::embed::{CommitListener, LinkRouter};
use crate::layout::Manifest;
use crate::link::Parts;
use crate::output::OutputMark;
use crate::store::Afterwards;
use crate::urldb::Candidate;
use crate::visited::FingerprintBytes;

/// How far a partition has come with the work that others send it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InboxState {
    /// The last batch that it has taken in whole.
    pub inbox: u64,
    /// Only another batch can give it work.
    pub is_idle: bool,
}

/// The latest checkpoint on this node's disk. Every link of its pages is in the outbox.
pub type Saved = Option<(Manifest, InboxState)>;

/// One partition's way out, for as long as this node owns it. The last copy is dropped once nothing
/// touches the partition's directory any more.
#[derive(Clone)]
pub struct Uplink {
    pub partition: u32,
    pub partitions: u32,
    pub deadline: LeaseDeadline,
    pub outbox: Arc<Outbox>,
    pub saves: watch::Sender<Saved>,
}

impl LinkRouter for Uplink {
    fn owns(&self, url: Parts<'_>) -> bool {
        partition_of(url, self.partitions) == self.partition
    }

    fn forward(&self, target: Candidate<'_>, referrer: &str, chain: &[FingerprintBytes]) {
        let owner = partition_of(Parts::of(target.url), self.partitions);
        self.outbox.accept(owner, ForeignLink { target, referrer, chain }, &self.deadline);
    }
}

/// An [`InboxState`] that its partition's checkpoints can read.
#[derive(Clone)]
pub struct SharedInboxState(Arc<Mutex<InboxState>>);

impl SharedInboxState {
    pub fn new(state: InboxState) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn lock(&self) -> MutexGuard<'_, InboxState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Passes each checkpoint to the partition's owner, with the inbox's state as it began.
pub struct Announcer {
    saves: watch::Sender<Saved>,
    state: SharedInboxState,
    announced: Option<InboxState>,
}

impl Announcer {
    pub fn new(uplink: &Uplink, state: SharedInboxState) -> Self {
        Self { saves: uplink.saves.clone(), state, announced: None }
    }
}

impl CommitListener for Announcer {
    fn has_news(&self) -> bool {
        self.announced != Some(*self.state.lock())
    }

    fn prepare(&mut self, _: &OutputMark, manifest: &Manifest) -> Afterwards {
        let (saves, manifest, state) = (self.saves.clone(), manifest.clone(), *self.state.lock());
        self.announced = Some(state);
        Box::new(move || {
            saves.send_replace(Some((manifest, state)));
            Ok(())
        })
    }
}

//! Finds the end of a crawl.
//!
//! A commit comes after the links of its pages are in their inboxes, and a partition at rest is
//! woken only by a link. So if every last commit is at rest, and afterwards no inbox holds a message
//! past the one that its commit names, then between the two looks nothing was left to do.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Error;
use super::broker::Broker;
use super::log::{Commit, Log};
use crate::crawl::{Stats, Status};
use crate::inspect::add_stats;

/// Each partition's last commit.
pub struct CommitSnapshot(pub Vec<Option<Commit>>);

impl Commit {
    /// URLs that wait on hosts that are down count as rest only in the `run` that tried them.
    pub fn is_at_rest(&self, run: Option<u64>) -> bool {
        let stats = &self.manifest.stats;
        let has_tried = self.inbox_state.is_idle && run.is_none_or(|run| run == self.run);
        let has_no_work = stats.urls.queued == 0 && self.manifest.pending.is_empty();
        stats.seeds_loaded && (has_no_work || has_tried)
    }
}

impl CommitSnapshot {
    pub async fn take(broker: &Broker, partitions: u32) -> Result<Self, Error> {
        let commits =
            stream::iter(0..partitions).map(|partition| Log { broker, partition }.last_commit());
        commits.buffered(16).try_collect().await.map(Self)
    }

    /// A partition that shows that the crawl goes on, if it does.
    pub async fn busy_partition(
        &self,
        broker: &Broker,
        run: Option<u64>,
    ) -> Result<Option<u32>, Error> {
        let mut commits = (0..).zip(&self.0);
        if let Some((partition, _)) =
            commits.find(|(_, it)| !it.as_ref().is_some_and(|it| it.is_at_rest(run)))
        {
            return Ok(Some(partition));
        }
        let has_links = async |(partition, commit): (u32, &Commit)| {
            let last = broker.last_sequence(&broker.inbox(partition).stream).await?;
            Ok::<_, Error>((last != commit.inbox_state.inbox).then_some(partition))
        };
        let inboxes = stream::iter((0..).zip(self.0.iter().flatten())).map(has_links).buffered(16);
        Ok(inboxes.try_collect::<Vec<_>>().await?.into_iter().flatten().next())
    }

    /// How the crawl ended, if it has.
    pub fn ending(&self) -> Status {
        let has_queued = self.0.iter().flatten().any(|it| it.manifest.stats.urls.queued > 0);
        if has_queued { Status::Incomplete } else { Status::Finished }
    }

    pub fn stats(&self, status: Status) -> Stats {
        Stats { status, ..sum(self.0.iter().flatten().map(|commit| &commit.manifest.stats)) }
    }
}

pub fn sum<'a>(mut parts: impl Iterator<Item = &'a Stats>) -> Stats {
    let first = parts.next().cloned().unwrap_or_default();
    parts.fold(first, add_stats)
}

/// Looks for the end of one run, cheaply while it is far.
pub struct TerminationDetector<'a> {
    pub broker: &'a Broker,
    pub partitions: u32,
    pub run: u64,
    /// The partition that was last found busy.
    pub suspect: u32,
}

impl TerminationDetector<'_> {
    pub async fn is_over(&mut self) -> Result<bool, Error> {
        let (broker, run) = (self.broker, Some(self.run));
        let commit = Log { broker, partition: self.suspect }.last_commit().await?;
        if !commit.is_some_and(|commit| commit.is_at_rest(run)) {
            return Ok(false);
        }
        // Twice, because a server that has just lost or won a stream's lead can answer from the past.
        for _ in 0..2 {
            let snapshot = CommitSnapshot::take(broker, self.partitions).await?;
            if let Some(partition) = snapshot.busy_partition(broker, run).await? {
                self.suspect = partition;
                return Ok(false);
            }
        }
        Ok(true)
    }
}

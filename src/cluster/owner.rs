//! One node's time as the owner of one partition.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::deadline::LeaseDeadline;
use super::lease::Lease;
use super::log::{Commit, Log};
use super::member::Member;
use super::partition_set::Command;
use super::session::Session;
use super::uplink::{InboxState, Saved, Uplink};
use super::{Error, inbox, node_dir};
use crate::crawl::embed::passed;
use crate::crawl::{self, Stats};
use crate::layout::{CrawlDir, Manifest};
use crate::output::local_outputs;
use crate::store::Position;

/// Committed inbox messages that are removed at a time.
const PURGE: u64 = 64;
const GIVE_BACK: Duration = Duration::from_secs(2);

pub struct PartitionOwner {
    pub partition: u32,
    /// Different for each owner of a node.
    pub epoch: u32,
    /// Asks it to commit and end.
    pub leave: Notify,
    /// Its latest commit, or the one that it took over.
    pub latest: RefCell<Option<Commit>>,
}

impl PartitionOwner {
    pub fn new(partition: u32, epoch: u32) -> Self {
        Self { partition, epoch, leave: Notify::new(), latest: RefCell::new(None) }
    }

    /// Takes the lease at `revision`, and works until it is asked to leave or loses the partition.
    pub async fn serve(&self, node: &Session, revision: u64) -> Result<(), Error> {
        let holder = format!("{} {}", node.id, self.epoch);
        let lease = Lease::take(
            &node.broker,
            self.partition,
            revision,
            holder.clone(),
            node.shared_config.lease,
        );
        let Some(mut lease) = lease.await? else { return Ok(()) };
        let (deadline, (saves, mut saved)) = (lease.deadline.clone(), watch::channel(None));
        let uplink = Uplink {
            partition: self.partition,
            partitions: node.shared_config.partitions,
            deadline: deadline.clone(),
            outbox: Arc::clone(&node.outbox),
            saves,
        };
        let ended = tokio::select! {
            biased;
            () = passed(&deadline) => Ok(Ending::Lost),
            lost = lease.keep() => lost.map(|()| Ending::Lost),
            ended = self.work(node, &holder, uplink, &mut saved) => ended,
        };
        deadline.move_to(Instant::now());
        node.runtime.handle().wake();
        if matches!(ended, Ok(Ending::Lost)) {
            node.note_lost_lease();
        }
        _ = timeout(GIVE_BACK, lease.give_back()).await;
        // The directory is free for another owner once the loop has dropped the partition.
        while saved.changed().await.is_ok() {}
        ended.map(drop)
    }

    async fn work(
        &self,
        node: &Session,
        holder: &str,
        uplink: Uplink,
        saved: &mut watch::Receiver<Saved>,
    ) -> Result<Ending, Error> {
        let (log, deadline) =
            (Log { broker: &node.broker, partition: self.partition }, uplink.deadline.clone());
        let dir = node.node_dir.partition(self.partition);
        let take_over = async {
            let (uplink, _turn) = (uplink, node.restoring.acquire().await);
            let Some(claim) = log.claim(holder, &deadline).await? else { return Ok(None) };
            let through = node_dir::through(&dir).min(claim);
            let opened = match self.restore(node, &dir, &uplink, through, claim).await {
                Err(Error::Crawl(_)) if through > 0 => {
                    tracing::warn!("{} cannot be used; copying it anew", dir.shown().display());
                    self.restore(node, &dir, &uplink, 0, claim).await
                }
                opened => opened,
            };
            opened.map(|opened| Some((opened, claim)))
        };
        let taken = tokio::select! {
            taken = take_over => taken?,
            () = self.leave.notified() => return Ok(Ending::Left),
        };
        let Some((opened, claim)) = taken else { return Ok(Ending::Lost) };
        let read = self.latest.borrow().as_ref().map_or(0, |commit| commit.inbox_state.inbox);
        node.command(Command::Adopt(opened));
        let release = async {
            self.leave.notified().await;
            node.command(Command::Release(self.epoch));
            std::future::pending().await
        };
        tokio::select! {
            ended = self.commit_checkpoints(node, &dir, claim, &deadline, saved) => ended,
            failed = inbox::read(node, self.partition, self.epoch, read) => failed,
            never = release => never,
        }
    }

    /// Brings the directory up to the last commit before `claim`, and opens the partition in it.
    async fn restore(
        &self,
        node: &Session,
        dir: &CrawlDir,
        uplink: &Uplink,
        through: u64,
        claim: u64,
    ) -> Result<Box<Member>, Error> {
        let log = Log { broker: &node.broker, partition: self.partition };
        let replayed = log.replay(dir, through, claim).await?;
        let (manifest, inbox_state, sequence) = match replayed.commit.clone() {
            Some(commit) => (commit.manifest, commit.inbox_state, commit.sequence),
            None if through > 0 => {
                return Err(crawl::Error::NoCrawl { dir: dir.shown().into() }.into());
            }
            None => {
                let stats = Stats { started_at: Timestamp::now(), ..Stats::default() };
                let hash_seed = node.shared_config.hash_seed;
                (Manifest { hash_seed, stats, ..Manifest::default() }, InboxState::default(), 0)
            }
        };
        self.latest.replace(replayed.commit);
        let (runtime, seeds, uplink) =
            (Arc::clone(&node.runtime), Arc::clone(&node.seeds), uplink.clone());
        let (dir, epoch, former) = (dir.clone(), self.epoch, (claim > 1).then_some(inbox_state));
        let open = move || {
            replayed.files.sync()?;
            node_dir::install(&dir, manifest)?;
            node_dir::set_through(&dir, sequence)?;
            Ok(runtime.open(&dir, epoch, &uplink, former, &seeds)?)
        };
        tokio::task::spawn_blocking(open).await.map_err(|_| crawl::Error::WorkerCrashed)?
    }

    /// Publishes the partition's latest checkpoint each time there is one, until it is dropped.
    async fn commit_checkpoints(
        &self,
        node: &Session,
        dir: &CrawlDir,
        mut last: u64,
        deadline: &LeaseDeadline,
        saved: &mut watch::Receiver<Saved>,
    ) -> Result<Ending, Error> {
        let log = Log { broker: &node.broker, partition: self.partition };
        let mut purged = 0;
        while saved.changed().await.is_ok() {
            let Some((mut manifest, inbox_state)) = saved.borrow_and_update().clone() else {
                continue;
            };
            manifest.urls.forget_derived();
            local_outputs().for_each(|kind| manifest.outputs.set(kind, Position::default()));
            node.outbox.flushed().await;
            // After the deadline, requests fail and links are dropped, so a checkpoint may be wrong.
            if !deadline.holds() {
                return Ok(Ending::Lost);
            }
            let old =
                self.latest.borrow().as_ref().map(|it| it.manifest.clone()).unwrap_or_default();
            let commit = Commit { run: node.run, inbox_state, manifest, sequence: 0 };
            let turn = node.committing.acquire().await;
            let Some(sequence) = log.commit(dir, &old, &commit, last).await? else {
                return Ok(Ending::Lost);
            };
            drop(turn);
            last = sequence;
            self.latest.replace(Some(commit));
            node_dir::set_through(dir, sequence)?;
            if inbox_state.inbox >= purged + PURGE {
                purged = inbox_state.inbox;
                node.broker.purge(&node.broker.inbox(self.partition), purged).await?;
            }
        }
        Ok(if deadline.holds() { Ending::Left } else { Ending::Lost })
    }
}

enum Ending {
    Left,
    Lost,
}

//! One node's time as the owner of one partition.

use std::cell::RefCell;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::lease::Lease;
use super::log::{Commit, Log};
use super::node::Shared;
use super::post::Post;
use super::shares::partition_of;
use super::{Error, home, inbox};
use crate::crawl::node::{Command, Fence, ForeignLink, Opened, Standing, Uplink};
use crate::crawl::{self, Stats};
use crate::layout::{CrawlDir, Manifest};
use crate::link::Parts;

/// Committed inbox messages that are removed at a time.
const PURGE: u64 = 64;
const GIVE_BACK: Duration = Duration::from_secs(2);

type Saved = Option<(Manifest, Standing)>;

pub struct Tenure {
    pub partition: u32,
    /// Different for each tenure of a node.
    pub tag: u32,
    /// Asks it to commit and end.
    pub leave: Notify,
    /// Its latest commit, or the one that it took over.
    pub latest: RefCell<Option<Commit>>,
}

impl Tenure {
    pub fn new(partition: u32, tag: u32) -> Self {
        Self { partition, tag, leave: Notify::new(), latest: RefCell::new(None) }
    }

    /// Takes the lease at `revision`, and works until it is asked to leave or loses the partition.
    pub async fn serve(&self, node: &Shared, revision: u64) -> Result<(), Error> {
        let holder = format!("{} {}", node.id, self.tag);
        let lease =
            Lease::take(&node.broker, self.partition, revision, holder.clone(), node.charter.lease);
        let Some(mut lease) = lease.await? else { return Ok(()) };
        let (fence, (saves, mut saved)) = (lease.fence.clone(), watch::channel(None));
        let tie = Tie {
            partition: self.partition,
            partitions: node.charter.partitions,
            fence: fence.clone(),
            post: Arc::clone(&node.post),
            saves,
        };
        let ended = tokio::select! {
            biased;
            () = fence.lapsed() => Ok(Ending::Lost),
            lost = lease.keep() => lost.map(|()| Ending::Lost),
            ended = self.work(node, &holder, tie, &mut saved) => ended,
        };
        fence.move_to(Instant::now());
        node.station.handle().wake();
        if matches!(ended, Ok(Ending::Lost)) {
            node.note_lost_lease();
        }
        _ = timeout(GIVE_BACK, lease.give_back()).await;
        // The directory is free for another tenure once the loop has dropped the partition.
        while saved.changed().await.is_ok() {}
        ended.map(drop)
    }

    async fn work(
        &self,
        node: &Shared,
        holder: &str,
        tie: Tie,
        saved: &mut watch::Receiver<Saved>,
    ) -> Result<Ending, Error> {
        let (log, fence) =
            (Log { broker: &node.broker, partition: self.partition }, tie.fence.clone());
        let dir = node.home.partition(self.partition);
        let take_over = async {
            let (tie, _turn) = (Arc::new(tie), node.restoring.acquire().await);
            let Some(claim) = log.claim(holder, &fence).await? else { return Ok(None) };
            let through = home::through(&dir).min(claim);
            let opened = match self.restore(node, &dir, &tie, through, claim).await {
                Err(Error::Crawl(_)) if through > 0 => {
                    tracing::warn!("{} cannot be used; copying it anew", dir.shown().display());
                    self.restore(node, &dir, &tie, 0, claim).await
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
        let read = self.latest.borrow().as_ref().map_or(0, |commit| commit.standing.inbox);
        node.command(Command::Adopt(opened));
        let release = async {
            self.leave.notified().await;
            node.command(Command::Release(self.tag));
            std::future::pending().await
        };
        tokio::select! {
            ended = self.commit_checkpoints(node, &dir, claim, &fence, saved) => ended,
            failed = inbox::read(node, self.partition, self.tag, read) => failed,
            never = release => never,
        }
    }

    /// Brings the directory up to the last commit before `claim`, and opens the partition in it.
    async fn restore(
        &self,
        node: &Shared,
        dir: &CrawlDir,
        tie: &Arc<Tie>,
        through: u64,
        claim: u64,
    ) -> Result<Opened, Error> {
        let log = Log { broker: &node.broker, partition: self.partition };
        let replayed = log.replay(dir, through, claim).await?;
        let (manifest, standing, sequence) = match replayed.commit.clone() {
            Some(commit) => (commit.manifest, commit.standing, commit.sequence),
            None if through > 0 => {
                return Err(crawl::Error::NoCrawl { dir: dir.shown().into() }.into());
            }
            None => {
                let stats = Stats { started_at: Timestamp::now(), ..Stats::default() };
                let hash_seed = node.charter.hash_seed;
                (Manifest { hash_seed, stats, ..Manifest::default() }, Standing::default(), 0)
            }
        };
        self.latest.replace(replayed.commit);
        let (station, seeds, tie) =
            (Arc::clone(&node.station), Arc::clone(&node.seeds), Arc::clone(tie));
        let (dir, tag, former) = (dir.clone(), self.tag, (claim > 1).then_some(standing));
        let open = move || {
            replayed.files.sync()?;
            home::install(&dir, manifest)?;
            home::set_through(&dir, sequence)?;
            Ok(station.open(&dir, tag, tie, former, &seeds)?)
        };
        tokio::task::spawn_blocking(open).await.map_err(|_| crawl::Error::WorkerCrashed)?
    }

    /// Publishes the partition's latest checkpoint each time there is one, until it is dropped.
    async fn commit_checkpoints(
        &self,
        node: &Shared,
        dir: &CrawlDir,
        mut last: u64,
        fence: &Fence,
        saved: &mut watch::Receiver<Saved>,
    ) -> Result<Ending, Error> {
        let log = Log { broker: &node.broker, partition: self.partition };
        let mut purged = 0;
        while saved.changed().await.is_ok() {
            let Some((mut manifest, standing)) = saved.borrow_and_update().clone() else {
                continue;
            };
            manifest.forget_derived();
            manifest.outputs.warc = Default::default();
            node.post.flushed().await;
            // After a lapse, requests fail and links are dropped, so a checkpoint may be wrong.
            if !fence.holds() {
                return Ok(Ending::Lost);
            }
            let old =
                self.latest.borrow().as_ref().map(|it| it.manifest.clone()).unwrap_or_default();
            let commit = Commit { run: node.run, standing, manifest, sequence: 0 };
            let turn = node.committing.acquire().await;
            let Some(sequence) = log.commit(dir, &old, &commit, last).await? else {
                return Ok(Ending::Lost);
            };
            drop(turn);
            last = sequence;
            self.latest.replace(Some(commit));
            home::set_through(dir, sequence)?;
            if standing.inbox >= purged + PURGE {
                purged = standing.inbox;
                node.broker.purge(&node.broker.inbox(self.partition), purged).await?;
            }
        }
        Ok(if fence.holds() { Ending::Left } else { Ending::Lost })
    }
}

enum Ending {
    Left,
    Lost,
}

/// The tenure as the crawl loop sees it.
struct Tie {
    partition: u32,
    partitions: u32,
    fence: Fence,
    post: Arc<Post>,
    saves: watch::Sender<Saved>,
}

impl Uplink for Tie {
    fn fence(&self) -> &Fence {
        &self.fence
    }

    fn owns(&self, url: Parts<'_>) -> bool {
        partition_of(url, self.partitions) == self.partition
    }

    fn forward(&self, link: ForeignLink<'_>) {
        self.post.accept(partition_of(Parts::of(link.url), self.partitions), link, &self.fence);
    }

    fn saved(&self, manifest: Manifest, standing: Standing) {
        self.saves.send_replace(Some((manifest, standing)));
    }
}

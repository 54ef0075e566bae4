//! Carries the links of all a node's partitions to their owners' inboxes.
//!
//! Links leave in rounds, ahead of the commit of the page that found them. If that page is then
//! fetched again, its links arrive twice and the visited set drops the second.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Notify, watch};

use super::Error;
use super::broker::Broker;
use super::deadline::LeaseDeadline;
use super::file_chunks::compress;
use super::links::{self, ForeignLink};

/// Bytes that may wait. As many again may be on their way.
const ROOM: usize = 3 << 20;

#[derive(Default)]
struct Waiting {
    /// For each partition.
    batches: Vec<Vec<Vec<u8>>>,
    bytes: usize,
    /// Links ever accepted.
    accepted: u64,
    is_closed: bool,
}

pub struct Outbox {
    waiting: Mutex<Waiting>,
    has_room: Condvar,
    has_links: Notify,
    /// How many of the accepted links are durable.
    delivered: watch::Sender<u64>,
    message_limit: usize,
}

impl Outbox {
    pub fn new(partitions: u32, message_limit: usize) -> Self {
        let batches = vec![Vec::new(); partitions as usize];
        Self {
            waiting: Mutex::new(Waiting { batches, ..Waiting::default() }),
            has_room: Condvar::new(),
            has_links: Notify::new(),
            delivered: watch::Sender::new(0),
            message_limit,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Blocks while there is no room. It drops the link only once the sender's `deadline` has passed,
    /// when no later checkpoint of the sender can be committed.
    pub fn accept(&self, partition: u32, link: ForeignLink<'_>, deadline: &LeaseDeadline) {
        let mut waiting = self.lock();
        while waiting.bytes >= ROOM {
            if waiting.is_closed {
                deadline.move_to(Instant::now());
            }
            if !deadline.holds() {
                return;
            }
            let woken = self.has_room.wait_timeout(waiting, Duration::from_millis(100));
            waiting = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        if waiting.bytes == 0 {
            self.has_links.notify_one();
        }
        let batches = &mut waiting.batches[partition as usize];
        waiting.bytes += links::push(batches, link, self.message_limit);
        waiting.accepted += 1;
    }

    /// No more room will be made.
    pub fn close(&self) {
        self.lock().is_closed = true;
    }

    /// Waits until every link accepted so far is durable in its inbox.
    pub async fn flushed(&self) {
        let accepted = self.lock().accepted;
        _ = self.delivered.subscribe().wait_for(|&delivered| delivered >= accepted).await;
    }

    /// Delivers for ever. A link that follows a quiet time leaves at once; others share a round.
    pub async fn deliver(
        &self,
        broker: &Broker,
        round: impl Fn() -> Duration,
    ) -> Result<(), Error> {
        loop {
            self.has_links.notified().await;
            let next_round = Instant::now() + round();
            let (batches, accepted) = {
                let mut waiting = self.lock();
                let empty = vec![Vec::new(); waiting.batches.len()];
                waiting.bytes = 0;
                (std::mem::replace(&mut waiting.batches, empty), waiting.accepted)
            };
            self.has_room.notify_all();
            let link_batches =
                (0..).zip(batches).flat_map(|(to, all)| all.into_iter().map(move |it| (to, it)));
            let send = async |(partition, batch): (u32, Vec<u8>)| {
                let sequence = broker.put(&broker.inbox(partition), compress(&batch)).await?;
                broker.notify(partition, sequence).await;
                Ok::<_, Error>(())
            };
            stream::iter(link_batches).map(Ok).try_for_each_concurrent(32, send).await?;
            self.delivered.send_replace(accepted);
            while Instant::now() < next_round && self.lock().bytes < ROOM / 2 {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
}

//! Brings a partition's links from its inbox stream to the crawl loop.

use std::sync::Arc;
use std::time::Duration;

use async_nats::Subscriber;
use futures_util::{FutureExt, StreamExt, stream};

use tokio::time::timeout;

use super::Error;
use super::file_chunks::decompress;
use super::links::LinkBatch;
use super::partition_set::Command;
use super::session::Session;

/// How long an inbox goes unread if no notification comes.
const POLL: Duration = Duration::from_secs(2);
/// Messages that are asked for at once, so that a backlog does not cost a round trip each.
const WINDOW: usize = 16;

/// Delivers each message after `read`, in order, to the partition with `epoch`, until it fails.
pub async fn read<Never>(
    node: &Session,
    partition: u32,
    epoch: u32,
    mut read: u64,
) -> Result<Never, Error> {
    let inbox = &node.broker.inbox(partition);
    let fetch = async |sequence| {
        let room =
            Arc::clone(&node.link_batches).acquire_owned().await.expect("it is never closed");
        let found = node.broker.read(inbox, Some(sequence)).await?;
        let Some(message) = found.filter(|it| it.sequence == sequence) else { return Ok(None) };
        let batch = decompress(&message.payload)
            .ok()
            .and_then(|bytes| LinkBatch::new(sequence, bytes, room));
        let unsound =
            || Error::damaged(&inbox.stream, format!("message {sequence} holds no links"));
        batch.map(Some).ok_or_else(unsound)
    };
    let (mut notifications, mut notified) = (node.broker.notifications(partition).await?, None);
    loop {
        let last = match notified {
            Some(last) => last,
            None => node.broker.last_sequence(&inbox.stream).await?,
        };
        let mut link_batches = stream::iter(read + 1..=last).map(&fetch).buffered(WINDOW);
        while let Some(batch) = link_batches.next().await.transpose()?.flatten() {
            read = batch.sequence();
            node.command(Command::Deliver(epoch, batch));
        }
        drop(link_batches);
        notified = timeout(POLL, latest_notification(&mut notifications)).await.ok().flatten();
    }
}

/// Waits for a notification, and returns the highest sequence that it has named.
async fn latest_notification(notifications: &mut Subscriber) -> Option<u64> {
    let Some(first) = notifications.next().await else { return std::future::pending().await };
    let notices =
        std::iter::successors(Some(first), |_| notifications.next().now_or_never().flatten());
    notices.filter_map(|notice| str::from_utf8(&notice.payload).ok()?.parse().ok()).max()
}

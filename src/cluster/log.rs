//! A partition's log stream: each owner's claim, then the chunks and the commit of each checkpoint.

use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::Error;
use super::broker::Broker;
use super::deadline::LeaseDeadline;
use super::file_chunks::{self, Growth, compress, decompress};
use super::uplink::InboxState;
use crate::layout::{CrawlDir, Manifest};
use crate::store::Unsynced;

const CLAIM: &str = "claim";
const CHUNKS: &str = "pieces";
const COMMIT: &str = "commit";

/// Makes the chunks before it part of the crawl.
#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    /// The revision of the `end` key when its node joined.
    pub run: u64,
    #[serde(rename = "standing")]
    pub inbox_state: InboxState,
    /// Without what only one node's disk has: the state table, the visited set and the archive.
    #[serde(deserialize_with = "Manifest::in_any_format")]
    pub manifest: Manifest,
    #[serde(skip)]
    pub sequence: u64,
}

/// What [`Log::replay`] found.
#[derive(Default)]
pub struct Replayed {
    pub commit: Option<Commit>,
    pub files: Unsynced,
}

#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub broker: &'a Broker,
    pub partition: u32,
}

impl Log<'_> {
    fn damaged(self, cause: impl ToString) -> Error {
        Error::damaged(&self.broker.log(self.partition, "*").stream, cause)
    }

    fn plain(self, message: &StreamMessage) -> Result<Vec<u8>, Error> {
        decompress(&message.payload).map_err(|cause| self.damaged(cause))
    }

    fn commit_in(self, message: &StreamMessage) -> Result<Commit, Error> {
        let commit = serde_json::from_slice(&self.plain(message)?).map_err(|e| self.damaged(e))?;
        Ok(Commit { sequence: message.sequence, ..commit })
    }

    pub async fn last_commit(self) -> Result<Option<Commit>, Error> {
        let last = self.broker.read(&self.broker.log(self.partition, COMMIT), None).await?;
        last.map(|message| self.commit_in(&message)).transpose()
    }

    /// Writes the chunks in the messages `first..=last` into `dir`.
    pub async fn replay(self, dir: &CrawlDir, first: u64, last: u64) -> Result<Replayed, Error> {
        let (all, mut replayed) = (&self.broker.log(self.partition, "*"), Replayed::default());
        let read = async |sequence| match self.broker.read(all, Some(sequence)).await? {
            Some(message) if message.sequence == sequence => Ok(message),
            _ => Err(self.damaged(format!("message {sequence} is missing"))),
        };
        let mut messages = stream::iter(first.max(1)..=last).map(read).buffered(4);
        let mut last_commit = None;
        while let Some(message) = messages.next().await.transpose()? {
            match message.subject.rsplit('.').next() {
                Some(CHUNKS) => {
                    let written = |path| replayed.files.add(&path);
                    file_chunks::apply(dir, &self.plain(&message)?, written)?;
                }
                Some(COMMIT) => last_commit = Some(message),
                _ => {}
            }
        }
        replayed.commit = last_commit.map(|message| self.commit_in(&message)).transpose()?;
        Ok(replayed)
    }

    /// Shuts every earlier owner out. Returns the claim's sequence, unless the deadline passes first.
    pub async fn claim(self, holder: &str, deadline: &LeaseDeadline) -> Result<Option<u64>, Error> {
        let stream = self.broker.log(self.partition, CLAIM).stream;
        loop {
            let last = self.broker.last_sequence(&stream).await?;
            // The lease held after `last` was read, so a later owner's claim would come after it.
            if !deadline.holds() {
                return Ok(None);
            }
            if let Some(claim) = self.append(CLAIM, last, holder.as_bytes()).await? {
                return Ok(Some(claim));
            }
        }
    }

    /// Publishes what the files in `dir` gained since `old`, then `commit`, all after message
    /// `last`. Returns the commit's sequence, or `None` if another node has claimed the log.
    pub async fn commit(
        self,
        dir: &CrawlDir,
        old: &Manifest,
        commit: &Commit,
        mut last: u64,
    ) -> Result<Option<u64>, Error> {
        let mut growth = Growth::between(dir, old, &commit.manifest)?;
        while let Some(message) = growth.next_message(self.broker.message_limit())? {
            let Some(sequence) = self.append(CHUNKS, last, &message).await? else {
                return Ok(None);
            };
            last = sequence;
        }
        self.append(COMMIT, last, &serde_json::to_vec(commit).expect("it is plain data")).await
    }

    /// Stores a message right after message `last`, or not at all.
    async fn append(self, subject: &str, last: u64, plain: &[u8]) -> Result<Option<u64>, Error> {
        let (place, payload) =
            (self.broker.log(self.partition, subject), Bytes::from(compress(plain)));
        let message = PublishMessage::build().payload(payload.clone()).expected_last_sequence(last);
        if let Some(sequence) = self.broker.publish(&place, message).await? {
            return Ok(Some(sequence));
        }
        // What is in the way may be this very message, whose first acknowledgement was lost.
        let next = self.broker.read(&place, Some(last + 1)).await?;
        Ok(next.filter(|it| it.sequence == last + 1 && it.payload == payload).map(|it| it.sequence))
    }
}

//! A node's view of the key-value bucket: who is there, and who holds which partition.
//!
//! A key has expired when this node's own clock has run for a whole lease since it saw the key's
//! latest revision, so no two clocks are ever compared where it matters.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;

use super::Error;
use super::broker::Broker;

/// The key that is set each time the crawl ends.
pub const END: &str = "end";
const NODE: &str = "node.";

pub fn node_key(node: &str) -> String {
    format!("{NODE}{node}")
}

pub fn lease_key(partition: u32) -> String {
    format!("lease.{partition}")
}

struct Seen {
    /// Empty for a node that has left, or a lease that was given back.
    value: Bytes,
    revision: u64,
    at: Instant,
}

pub struct Membership {
    lease: Duration,
    keys: BTreeMap<String, Seen>,
    through: u64,
}

impl Membership {
    pub async fn read(broker: &Broker, lease: Duration) -> Result<Self, Error> {
        let mut membership = Self { lease, keys: BTreeMap::new(), through: 0 };
        membership.refresh(broker).await?;
        Ok(membership)
    }

    /// Reads the keys that have changed.
    pub async fn refresh(&mut self, broker: &Broker) -> Result<(), Error> {
        let all = broker.key(">");
        while let Some(message) = broker.read(&all, Some(self.through + 1)).await? {
            let key = message.subject.as_str().get(all.subject.len() - 1..).unwrap_or_default();
            self.through = message.sequence;
            let seen = Seen { value: message.payload, revision: self.through, at: Instant::now() };
            self.keys.insert(key.to_owned(), seen);
        }
        Ok(())
    }

    /// Removes the keys of nodes that are long gone. One that was only paused sets its key again.
    pub async fn tidy(&mut self, broker: &Broker) -> Result<(), Error> {
        let is_gone = |key: &String, seen: &mut Seen| {
            key.starts_with(NODE) && seen.at.elapsed() > 2 * self.lease
        };
        for (key, seen) in self.keys.extract_if(.., is_gone).collect::<Vec<_>>() {
            broker.purge(&broker.key(&key), seen.revision + 1).await?;
        }
        Ok(())
    }

    /// 0 for a key that was never set.
    pub fn revision(&self, key: &str) -> u64 {
        self.keys.get(key).map_or(0, |seen| seen.revision)
    }

    fn is_live(&self, seen: &Seen) -> bool {
        !seen.value.is_empty() && seen.at.elapsed() < self.lease
    }

    pub fn is_free(&self, partition: u32) -> bool {
        self.keys.get(&lease_key(partition)).is_none_or(|seen| !self.is_live(seen))
    }

    /// The nodes that are there, in the same order on each of them.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        let live = self.keys.iter().filter(|(_, seen)| self.is_live(seen));
        live.filter_map(|(key, _)| key.strip_prefix(NODE))
    }

    /// Whether any node's heartbeat is dated less than a lease ago. Unlike the rest, this compares clocks.
    pub fn has_running_nodes(&self) -> bool {
        let dates = self.keys.iter().filter(|(key, _)| key.starts_with(NODE));
        dates
            .filter_map(|(_, seen)| str::from_utf8(&seen.value).ok()?.parse::<Timestamp>().ok())
            .any(|date| Timestamp::now() - self.lease < date)
    }
}

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::connection::Connection;
use crate::frontier::ConnectionSlot;

/// Servers close idle connections about this soon anyway.
const MAX_IDLE: Duration = Duration::from_secs(30);
/// A host whose turn goes on takes its connection again within this time.
const SETTLING: Duration = Duration::from_millis(20);
/// A connection is taken for abandoned once this many poolfuls of others have come back since.
const ABANDONED: u64 = 64;

/// When a connection's host may next be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextUse {
    AtOnce,
    AfterDelay,
}

struct Idle {
    connection: Connection,
    turn: u64,
}

/// Idle connections, at most one a slot, within a budget of memory and of descriptors.
pub struct Pool {
    idle: HashMap<ConnectionSlot, Idle>,
    by_age: BTreeMap<u64, (ConnectionSlot, Instant)>,
    turns: u64,
    bytes: u64,
    max_bytes: u64,
    max_count: usize,
}

impl Pool {
    pub fn new(max_bytes: u64, max_count: usize) -> Self {
        let (idle, by_age) = Default::default();
        Self { idle, by_age, turns: 0, bytes: 0, max_bytes, max_count }
    }

    pub fn take(&mut self, slot: ConnectionSlot) -> Option<Connection> {
        let idle = self.idle.remove(&slot)?;
        self.by_age.remove(&idle.turn);
        self.bytes -= idle.connection.weight();
        Some(idle.connection)
    }

    pub fn put(&mut self, slot: ConnectionSlot, connection: Connection, next_use: NextUse) {
        let now = Instant::now();
        self.take(slot);
        while let Some((_, &(oldest, since))) = self.by_age.first_key_value()
            && now - since > MAX_IDLE
        {
            self.take(oldest);
        }
        while !self.has_room_for(&connection)
            && let Some(victim) = self.victim(now, next_use)
        {
            self.take(victim);
        }
        self.turns += 1;
        if self.has_room_for(&connection) {
            self.bytes += connection.weight();
            self.by_age.insert(self.turns, (slot, now));
            self.idle.insert(slot, Idle { connection, turn: self.turns });
        }
    }

    fn has_room_for(&self, connection: &Connection) -> bool {
        self.idle.len() < self.max_count && self.bytes + connection.weight() <= self.max_bytes
    }

    /// Hosts take turns, so the connection that will wait longest is the newest, unless it is so new
    /// that its host's turn may not be over, or an old one has missed several rounds. `None` means
    /// the newcomer.
    fn victim(&self, now: Instant, newcomer: NextUse) -> Option<ConnectionSlot> {
        let (&turn, &(oldest, _)) = self.by_age.first_key_value()?;
        if self.turns - turn > ABANDONED * self.idle.len() as u64 {
            return Some(oldest);
        } else if newcomer == NextUse::AfterDelay {
            return None;
        }
        self.by_age
            .values()
            .rev()
            .find(|&&(_, since)| now - since > SETTLING)
            .map(|&(slot, _)| slot)
    }
}

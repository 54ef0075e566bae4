use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::connection::Connection;
use super::request::NextUse;
use crate::frontier::ConnectionSlot;

/// Servers close idle connections about this soon anyway.
const MAX_IDLE: Duration = Duration::from_secs(30);
/// A host whose turn goes on takes its connection again within this time.
const SETTLING: Duration = Duration::from_millis(20);
/// A connection is taken for abandoned once this many poolfuls of others have come back since.
const ABANDONED: u64 = 64;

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

    /// Closes the connections that have been idle too long, and without credit those past the budget.
    pub fn tidy(&mut self, now: Instant, is_on_credit: bool) {
        while let Some((_, &(oldest, since))) = self.by_age.first_key_value()
            && (now - since > MAX_IDLE || !is_on_credit && self.bytes > self.max_bytes)
        {
            self.take(oldest);
        }
    }

    /// On credit, only the descriptors bound the pool.
    pub fn put(
        &mut self,
        slot: ConnectionSlot,
        connection: Connection,
        next_use: NextUse,
        is_on_credit: bool,
    ) {
        let now = Instant::now();
        self.take(slot);
        let has_room = |pool: &Self| {
            pool.idle.len() < pool.max_count
                && (is_on_credit || pool.bytes + connection.weight() <= pool.max_bytes)
        };
        while !has_room(self)
            && let Some(victim) = self.victim(now, next_use)
        {
            self.take(victim);
        }
        self.turns += 1;
        if has_room(self) {
            self.bytes += connection.weight();
            self.by_age.insert(self.turns, (slot, now));
            self.idle.insert(slot, Idle { connection, turn: self.turns });
        }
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

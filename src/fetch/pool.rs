use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::connection::Connection;
use super::request::NextUse;
use crate::frontier::ConnectionSlot;
use crate::memory::CreditLevel;

/// Servers close idle connections about this soon anyway.
const MAX_IDLE: Duration = Duration::from_secs(30);
/// A host whose turn goes on takes its connection again within this time.
const SETTLING: Duration = Duration::from_millis(20);
/// A host that had no more URLs is taken to be done once its turn is this much overdue.
const OVERDUE: Duration = Duration::from_millis(500);
/// A connection is taken for abandoned once this many poolfuls of others have come back since.
const ABANDONED: u64 = 64;

struct Idle {
    connection: Connection,
    turn: u64,
    /// From then on it is the first to be closed.
    overdue: Option<Instant>,
}

/// Idle connections, at most one a slot, within a budget of memory and of descriptors.
pub struct Pool {
    idle: HashMap<ConnectionSlot, Idle>,
    by_age: BTreeMap<u64, (ConnectionSlot, Instant)>,
    doubtful: BTreeSet<(Instant, u64)>,
    turns: u64,
    bytes: u64,
    /// What is set aside for it, and what it may hold with its credit.
    paid_bytes: u64,
    max_bytes: u64,
    max_count: usize,
}

impl Pool {
    pub fn new(paid_bytes: u64, max_count: usize) -> Self {
        let (idle, by_age, doubtful) = Default::default();
        Self {
            idle,
            by_age,
            doubtful,
            turns: 0,
            bytes: 0,
            paid_bytes,
            max_bytes: paid_bytes,
            max_count,
        }
    }

    pub fn take(&mut self, slot: ConnectionSlot) -> Option<Connection> {
        let idle = self.idle.remove(&slot)?;
        self.by_age.remove(&idle.turn);
        idle.overdue.inspect(|&overdue| _ = self.doubtful.remove(&(overdue, idle.turn)));
        self.bytes -= idle.connection.weight();
        Some(idle.connection)
    }

    /// Closes the connections that are of no more use, and those that the credit does not cover.
    pub fn tidy(&mut self, now: Instant, credit: CreditLevel) {
        while self.bytes > self.paid_bytes
            && let Some(done) = self.overdue(now)
        {
            self.take(done);
        }
        let allowed = match credit {
            CreditLevel::Ample => u64::MAX,
            CreditLevel::Low if self.max_bytes == u64::MAX => self.bytes,
            CreditLevel::Low => self.max_bytes,
            CreditLevel::Closed => self.bytes / 8 * 7,
            CreditLevel::Overdrawn => 0,
        };
        self.max_bytes = allowed.max(self.paid_bytes);
        while let Some((_, &(oldest, since))) = self.by_age.first_key_value()
            && (now - since > MAX_IDLE || self.bytes > self.max_bytes)
        {
            self.take(oldest);
        }
    }

    pub fn put(&mut self, slot: ConnectionSlot, connection: Connection, next_use: NextUse) {
        let now = Instant::now();
        self.take(slot);
        while !self.has_room_for(&connection)
            && let Some(victim) = self.overdue(now).or_else(|| self.victim(now, next_use))
        {
            self.take(victim);
        }
        self.turns += 1;
        if self.has_room_for(&connection) {
            let is_doubtful = next_use.is_doubtful && next_use.delay < MAX_IDLE;
            let overdue = is_doubtful.then(|| now + next_use.delay + OVERDUE);
            self.bytes += connection.weight();
            self.doubtful.extend(overdue.map(|overdue| (overdue, self.turns)));
            self.by_age.insert(self.turns, (slot, now));
            self.idle.insert(slot, Idle { connection, turn: self.turns, overdue });
        }
    }

    fn has_room_for(&self, connection: &Connection) -> bool {
        self.idle.len() < self.max_count && self.bytes + connection.weight() <= self.max_bytes
    }

    fn overdue(&self, now: Instant) -> Option<ConnectionSlot> {
        let (_, turn) = self.doubtful.first().filter(|&&(overdue, _)| overdue <= now)?;
        self.by_age.get(turn).map(|&(slot, _)| slot)
    }

    /// Hosts take turns, so the connection that will wait longest is the newest, unless it is so new
    /// that its host's turn may not be over, or an old one has missed several rounds. `None` means
    /// the newcomer.
    fn victim(&self, now: Instant, newcomer: NextUse) -> Option<ConnectionSlot> {
        let (&turn, &(oldest, _)) = self.by_age.first_key_value()?;
        if self.turns - turn > ABANDONED * self.idle.len() as u64 {
            return Some(oldest);
        } else if !newcomer.delay.is_zero() {
            return None;
        }
        self.by_age
            .values()
            .rev()
            .find(|&&(_, since)| now - since > SETTLING)
            .map(|&(slot, _)| slot)
    }
}

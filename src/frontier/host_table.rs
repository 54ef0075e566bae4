use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::host::{Gate, Host, HostId, Pace, Work};
use super::lanes::{Lane, Lanes, Room};
use super::slots::{ConnectionSlot, ConnectionSlots};
use crate::disk::PinnedPath;
use crate::link::Priority;
use crate::spill::TempFile;
use crate::store::Error;
use crate::urldb::UrlId;

/// Requests that a host with no delay makes before others get a turn, to reuse its connection.
const TURN: u32 = 16;

/// The hosts in memory, and the order in which they may be asked.
///
/// After changing a host, call [`Self::update`].
#[derive(Debug)]
pub struct HostTable<State, Urgent, Task> {
    hosts: Vec<Box<Host<State, Urgent, Task>>>,
    by_name: HashMap<Box<str>, HostId>,
    capacity: usize,
    ready: Lanes,
    timers: BinaryHeap<Reverse<(Duration, HostId)>>,
    /// Hosts that ran out of work, oldest first. Some may have work again.
    idle: VecDeque<HostId>,
    busy: usize,
    servers: HashMap<u64, ConnectionSlots>,
    slots_per_server: u32,
    overflow: TempFile,
}

impl<State, Urgent, Task> HostTable<State, Urgent, Task> {
    /// A table for `capacity` hosts, whose long queues spill into `scratch`.
    pub fn new(capacity: usize, slots_per_server: u32, scratch: Arc<PinnedPath>) -> Self {
        Self {
            hosts: Vec::new(),
            by_name: HashMap::default(),
            capacity,
            ready: Lanes::default(),
            timers: BinaryHeap::new(),
            idle: VecDeque::new(),
            busy: 0,
            servers: HashMap::default(),
            slots_per_server,
            overflow: TempFile::new(scratch),
        }
    }

    pub fn find(&self, name: &str) -> Option<HostId> {
        self.by_name.get(name).copied()
    }

    /// Whether another host can be added without passing the capacity.
    pub fn has_room(&self) -> bool {
        self.busy < self.capacity
    }

    /// Whether no host has work, waiting or in flight.
    pub fn is_drained(&self) -> bool {
        self.busy == 0
    }

    /// Adds a host. At capacity it takes the place of an idle one, which is returned.
    pub fn add(
        &mut self,
        host: Host<State, Urgent, Task>,
    ) -> (HostId, Option<Host<State, Urgent, Task>>) {
        let name = host.name.clone();
        let (id, evicted) = match self.take_idle() {
            Some(id) => {
                let evicted = std::mem::replace(&mut self[id], host);
                self.by_name.remove(&evicted.name);
                (id, Some(evicted))
            }
            None => {
                self.hosts.push(Box::new(host));
                (HostId(self.hosts.len() as u32 - 1), None)
            }
        };
        self.by_name.insert(name, id);
        self.update(id);
        (id, evicted)
    }

    fn take_idle(&mut self) -> Option<HostId> {
        while self.hosts.len() >= self.capacity {
            let id = self.idle.pop_front()?;
            self[id].in_idle_list = false;
            if !self[id].busy {
                return Some(id);
            }
        }
        None
    }

    pub fn push(&mut self, id: HostId, url: UrlId, priority: Priority) -> Result<(), Error> {
        let host = &mut self.hosts[id.0 as usize];
        host.queued += 1;
        host.queue.push(url, priority, &self.overflow)
    }

    /// Takes a host's next work that its gate lets through.
    pub fn take(&mut self, id: HostId) -> Result<Option<Work<Urgent, Task>>, Error> {
        let host = &mut self.hosts[id.0 as usize];
        if let Some(urgent) = host.urgent.pop_front() {
            return Ok(Some(Work::Urgent(urgent)));
        }
        if host.gate != Gate::Open {
            return Ok(None);
        }
        match host.again.pop_front() {
            Some(task) => Ok(Some(Work::Again(task))),
            None => {
                host.queued = host.queued.saturating_sub(1);
                Ok(host.queue.pop(&self.overflow)?.map(Work::Fresh))
            }
        }
    }

    /// Brings the schedule up to date with a change to a host.
    pub fn update(&mut self, id: HostId) {
        if !self[id].scheduled && self[id].can_start() {
            self[id].scheduled = true;
            self.make_ready(id);
        }
        let host = &mut self.hosts[id.0 as usize];
        let busy = host.scheduled || host.has_work();
        self.busy = self.busy + usize::from(busy) - usize::from(host.busy);
        host.busy = busy;
        if !busy && !host.in_idle_list {
            host.in_idle_list = true;
            self.idle.push_back(id);
        }
    }

    fn make_ready(&mut self, id: HostId) {
        let pace = self[id].pace;
        if pace.is_favoured {
            self.ready.push_front(pace.lane, id);
        } else {
            self.ready.push_back(pace.lane, id);
        }
    }

    /// A host whose next job may start now. Within a lane, hosts take turns.
    pub fn next(&mut self, now: Duration, room: Room) -> Option<HostId> {
        while let Some(&Reverse((_, id))) = self.timers.peek().filter(|first| first.0.0 <= now) {
            self.timers.pop();
            self.make_ready(id);
        }
        while let Some((lane, id)) = self.ready.pop(room) {
            let pace = self[id].pace;
            if !self[id].can_start() {
                self[id].scheduled = false;
                self.update(id);
            } else if pace.due() > now {
                self.timers.push(Reverse((pace.due(), id)));
            } else if pace.lane != lane {
                self.make_ready(id);
            } else if let Some(server) = pace.server.filter(|_| self.is_address_full(&pace)) {
                self.servers.entry(server).or_default().waiting.push_back(id);
            } else {
                self[id].scheduled = false;
                return Some(id);
            }
        }
        None
    }

    /// Whether a host with this pace must wait for a connection to its address.
    pub fn is_address_full(&self, pace: &Pace) -> bool {
        let slots = pace.server.and_then(|server| self.servers.get(&server));
        slots.is_some_and(|slots| slots.in_use >= self.slots_per_server.max(pace.concurrency))
    }

    /// The hosts that have work, waiting or in flight.
    pub fn busy_hosts(&self) -> impl Iterator<Item = &Host<State, Urgent, Task>> {
        self.hosts.iter().map(|host| &**host).filter(|host| host.busy)
    }

    /// When the first host that waits only for time may be asked.
    pub fn first_timer(&self) -> Option<Duration> {
        self.timers.peek().map(|&Reverse((due, _))| due)
    }

    /// Counts a request to a host that [`Self::next`] gave. With a delay, the host's next request
    /// waits for [`Self::seen`].
    pub fn start(&mut self, id: HostId) -> ConnectionSlot {
        let host = &mut self.hosts[id.0 as usize];
        let server = host.pace.server.unwrap_or_default();
        host.in_flight += 1;
        host.unseen = !host.pace.delay.is_zero();
        ConnectionSlot {
            server,
            index: self.servers.entry(server).or_default().take(host.last_slot),
        }
    }

    /// Starts the delay: by `at`, the server had seen the host's latest request.
    pub fn seen(&mut self, id: HostId, at: Duration) {
        let host = &mut self[id];
        host.unseen = false;
        host.pace.last_seen = host.pace.last_seen.max(Some(at));
    }

    pub fn finish(&mut self, id: HostId, slot: ConnectionSlot) {
        self[id].in_flight -= 1;
        self[id].last_slot = slot.index;
        let Some(slots) = self.servers.get_mut(&slot.server) else { return };
        slots.give_back(slot.index);
        let host = &mut self.hosts[id.0 as usize];
        host.finished = host.finished.wrapping_add(1);
        // Hosts that are nearly done take short turns, so that all end together.
        let is_ending = host.queued < TURN.into() && self.ready.is_empty(Lane::New);
        let goes_on =
            host.pace.delay.is_zero() && !host.finished.is_multiple_of(TURN) && !is_ending;
        if goes_on && slots.waiting.is_empty() && !host.scheduled && host.can_start() {
            host.scheduled = true;
            self.ready.push_front(host.pace.lane, id);
        }
        // A woken host may not need the slot after all, so the last slot back wakes everyone.
        let woken = if slots.in_use == 0 { usize::MAX } else { 1 };
        for id in slots.waiting.drain(..woken.min(slots.waiting.len())) {
            self.ready.push_back(self.hosts[id.0 as usize].pace.lane, id);
        }
        if slots.in_use == 0 {
            self.servers.remove(&slot.server);
        }
    }
}

impl<State, Urgent, Task> Index<HostId> for HostTable<State, Urgent, Task> {
    type Output = Host<State, Urgent, Task>;

    fn index(&self, id: HostId) -> &Self::Output {
        &self.hosts[id.0 as usize]
    }
}

impl<State, Urgent, Task> IndexMut<HostId> for HostTable<State, Urgent, Task> {
    fn index_mut(&mut self, id: HostId) -> &mut Self::Output {
        &mut self.hosts[id.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const ROOM: Room = Room { request: true, slow_request: true, lookup: true, slow_lookup: true };

    fn table_with(hosts: &[Pace], capacity: usize) -> (HostTable<(), (), ()>, Vec<HostId>) {
        let mut table = HostTable::new(capacity, 2, Arc::new((&std::env::temp_dir()).into()));
        let add = |(index, &pace): (usize, &Pace)| {
            let (id, _) = table.add(Host::new(&index.to_string(), pace, ()));
            (0..2).for_each(|number| table.push(id, UrlId(number), Priority::Normal).unwrap());
            table.update(id);
            id
        };
        let ids = hosts.iter().enumerate().map(add).collect();
        (table, ids)
    }

    fn start(table: &mut HostTable<(), (), ()>, now: Duration) -> Option<(HostId, ConnectionSlot)> {
        let id = table.next(now, ROOM)?;
        table.take(id).unwrap().unwrap();
        let slot = table.start(id);
        table.update(id);
        Some((id, slot))
    }

    #[test]
    fn the_delay_runs_from_when_the_server_saw_the_request() {
        let (mut table, _) =
            table_with(&[Pace { delay: SECOND, concurrency: 4, ..Pace::default() }], 9);
        let (id, _) = start(&mut table, Duration::ZERO).unwrap();
        assert_eq!(table.next(5 * SECOND, ROOM), None);
        table.seen(id, 5 * SECOND);
        table.update(id);
        assert_eq!(table.next(5 * SECOND, ROOM), None);
        assert_eq!(table.first_timer(), Some(6 * SECOND));
        assert_eq!(table.next(6 * SECOND, ROOM), Some(id));
    }

    #[test]
    fn hosts_on_one_server_share_its_slots_in_turn() {
        let (mut table, ids) =
            table_with(&[Pace { concurrency: 1, server: Some(7), ..Pace::default() }; 3], 9);
        let (first, slot) = start(&mut table, SECOND).unwrap();
        assert_ne!(start(&mut table, SECOND).unwrap().1, slot);
        assert_eq!(start(&mut table, SECOND), None);
        table.finish(first, slot);
        table.update(first);
        assert_eq!(start(&mut table, SECOND), Some((ids[2], slot)));
        assert_eq!(start(&mut table, SECOND), None);
    }

    #[test]
    fn only_an_idle_host_gives_up_its_place() {
        let pace = Pace { concurrency: 1, ..Pace::default() };
        let (mut table, ids) = table_with(&[pace], 1);
        assert!(!table.has_room());
        while let Some((id, slot)) = start(&mut table, SECOND) {
            table.finish(id, slot);
            table.update(id);
        }
        assert!(table.has_room() && table.is_drained());
        let (id, evicted) = table.add(Host::new("new", pace, ()));
        assert_eq!((id, &*evicted.unwrap().name), (ids[0], "0"));
        assert_eq!((table.find("0"), table.find("new")), (None, Some(id)));
    }

    #[test]
    fn a_host_without_a_delay_keeps_its_turn_for_a_while() {
        let pace = Pace { concurrency: 1, ..Pace::default() };
        let (mut table, ids) = table_with(&[pace; 2], 9);
        (2..40).for_each(|number| table.push(ids[0], UrlId(number), Priority::Normal).unwrap());
        let mut order = Vec::new();
        while let Some((id, slot)) = start(&mut table, SECOND) {
            table.finish(id, slot);
            table.update(id);
            order.push(id);
        }
        assert_eq!(order.iter().position(|&id| id == ids[1]), Some(TURN as usize));
        assert_eq!(order.len(), 42);
    }
}

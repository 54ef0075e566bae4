//! Hosts wait for their turn in lanes, so that those that answer never queue behind those that do not.

use std::collections::VecDeque;

use super::host::HostId;

/// A new host gets one turn in this many while known ones are waiting.
const NEW_HOST_EVERY: u32 = 8;
/// Names are not looked up further ahead than this of the hosts' first requests.
const LOOK_AHEAD: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lane {
    /// It has answered, or needs no request. Its connection may still be open.
    #[default]
    Known,
    New,
    /// It kept a request waiting.
    Slow,
    Lookup,
    /// A lookup of its name has failed.
    SlowLookup,
}

/// The kinds of job for which there is room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room {
    pub request: bool,
    pub slow_request: bool,
    pub lookup: bool,
    pub slow_lookup: bool,
}

impl Room {
    pub fn is_open(self, lane: Lane) -> bool {
        match lane {
            Lane::Known | Lane::New => self.request,
            Lane::Slow => self.slow_request,
            Lane::Lookup => self.lookup,
            Lane::SlowLookup => self.slow_lookup,
        }
    }
}

#[derive(Debug, Default)]
pub struct Lanes {
    queues: [VecDeque<HostId>; 5],
    turns: u32,
}

impl Lanes {
    pub fn push_back(&mut self, lane: Lane, host: HostId) {
        self.queues[lane as usize].push_back(host);
    }

    pub fn push_front(&mut self, lane: Lane, host: HostId) {
        self.queues[lane as usize].push_front(host);
    }

    pub fn is_empty(&self, lane: Lane) -> bool {
        self.queues[lane as usize].is_empty()
    }

    /// The next host of a lane that has room.
    pub fn pop(&mut self, room: Room) -> Option<(Lane, HostId)> {
        use Lane::{Known, Lookup, New, Slow, SlowLookup};
        let is_far_ahead = self.queues[New as usize].len() >= LOOK_AHEAD;
        let order = match self.turns % NEW_HOST_EVERY {
            0 => [Lookup, SlowLookup, Slow, New, Known],
            _ => [Lookup, SlowLookup, Known, New, Slow],
        };
        let mut open = order.into_iter().filter(|&lane| room.is_open(lane));
        let (lane, host) = open.find_map(|lane| {
            let queue = Some(&mut self.queues[lane as usize]);
            Some((lane, queue.filter(|_| lane != Lookup || !is_far_ahead)?.pop_front()?))
        })?;
        self.turns = self.turns.wrapping_add(u32::from(matches!(lane, Known | New | Slow)));
        Some((lane, host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_hosts_go_first_but_starve_no_new_one_and_a_full_lane_blocks_no_other() {
        let mut lanes = Lanes::default();
        for lane in [Lane::Lookup, Lane::Slow, Lane::New, Lane::Known] {
            (0..100).for_each(|number| lanes.push_back(lane, HostId(number)));
        }
        let room = Room { request: true, ..Room::default() };
        let taken: Vec<_> = (0..80).map(|_| lanes.pop(room).unwrap().0).collect();
        let count = |lane| taken.iter().filter(|&&it| it == lane).count();
        assert_eq!([Lane::Known, Lane::New].map(count), [70, 10]);
        assert_eq!(lanes.pop(Room::default()), None);
    }
}

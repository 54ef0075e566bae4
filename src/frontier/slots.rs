use std::collections::VecDeque;

use super::host::HostId;

/// The right to one connection to one server. Slots are numbered from zero, so a server sees no
/// more connections than the most requests that were in flight to it at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConnectionSlot {
    pub server: u64,
    pub index: u32,
}

/// The slots of one server, and the hosts on it that wait for one.
#[derive(Debug, Default)]
pub struct ConnectionSlots {
    pub in_use: u32,
    free: Vec<u32>,
    pub waiting: VecDeque<HostId>,
}

impl ConnectionSlots {
    /// Takes `preferred` if it is free, since its connection may still be open.
    pub fn take(&mut self, preferred: u32) -> u32 {
        self.in_use += 1;
        match self.free.iter().rposition(|&index| index == preferred) {
            Some(position) => self.free.remove(position),
            None => self.free.pop().unwrap_or(self.in_use - 1),
        }
    }

    pub fn give_back(&mut self, index: u32) {
        self.in_use -= 1;
        self.free.push(index);
    }
}

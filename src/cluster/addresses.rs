use std::collections::VecDeque;

use foldhash::HashMap;

/// Keeps the cap on a shared address over all of a node's partitions, each of which knows only
/// its own requests.
pub struct AddressGate<Job> {
    servers: HashMap<u64, Server<Job>>,
    freed: VecDeque<Job>,
}

struct Server<Job> {
    in_flight: u32,
    /// Each with its cap. A partition keeps the cap itself, so it has no more than that here.
    waiting: VecDeque<(u32, Job)>,
}

impl<Job> AddressGate<Job> {
    pub fn new() -> Self {
        Self { servers: HashMap::default(), freed: VecDeque::new() }
    }

    /// Returns `job` if it may start now. Otherwise [`Self::next_freed`] gives it later.
    pub fn enter(&mut self, server: u64, cap: u32, job: Job) -> Option<Job> {
        let unused = || Server { in_flight: 0, waiting: VecDeque::new() };
        let server = self.servers.entry(server).or_insert_with(unused);
        if server.in_flight >= cap {
            server.waiting.push_back((cap, job));
            return None;
        }
        server.in_flight += 1;
        Some(job)
    }

    /// Ends a job that was let through.
    pub fn leave(&mut self, key: u64) {
        let Some(server) = self.servers.get_mut(&key) else { return };
        let others = server.in_flight - 1;
        match server.waiting.pop_front_if(|(cap, _)| others < *cap) {
            Some((_, job)) => self.freed.push_back(job),
            None if others == 0 => _ = self.servers.remove(&key),
            None => server.in_flight = others,
        }
    }

    pub fn next_freed(&mut self) -> Option<Job> {
        self.freed.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_past_the_cap_start_in_order_as_others_end() {
        let mut gate = AddressGate::new();
        let started = ["a", "b", "c", "d"].map(|job| gate.enter(7, 2, job));
        assert_eq!(started, [Some("a"), Some("b"), None, None]);
        assert_eq!((gate.enter(8, 2, "elsewhere"), gate.next_freed()), (Some("elsewhere"), None));
        for expected in [Some("c"), Some("d"), None, None] {
            gate.leave(7);
            assert_eq!((gate.next_freed(), gate.next_freed()), (expected, None));
        }
        assert!(!gate.servers.contains_key(&7));
    }
}

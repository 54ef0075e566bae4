//! Counts the jobs in flight, and says which kinds there is room for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::context::CrawlContext;
use super::job::{RequestKind, RequestOutcome, Work, WorkResult};
use super::slow_lane::Ticket;
use super::windows::{Demand, LookupWindow, RequestWindow};
use crate::frontier::{Limiter, Room};

/// The share of their time that the fetch threads work when they can take no more.
const SATURATED: f64 = 0.92;

pub struct Capacity {
    context: Arc<CrawlContext>,
    requests: usize,
    /// Those that are not on credit.
    paid_requests: usize,
    /// Those that may end in a record.
    page_requests: usize,
    /// First attempts, then retries.
    lookups: [usize; 2],
    lookup_window: LookupWindow,
    request_window: RequestWindow,
    /// As the latest [`Self::room`] found it.
    is_on_credit: bool,
    /// Why that found no room for a request.
    limiter: Option<Limiter>,
    had_paid_requests: bool,
    reviewed: Duration,
}

impl Capacity {
    pub fn new(context: &Arc<CrawlContext>) -> Self {
        Self {
            context: Arc::clone(context),
            requests: 0,
            paid_requests: 0,
            page_requests: 0,
            lookups: [0; 2],
            lookup_window: LookupWindow::new(context.budget.lookups),
            request_window: RequestWindow::new(context.budget.active_on_credit),
            is_on_credit: false,
            limiter: None,
            had_paid_requests: false,
            reviewed: Duration::ZERO,
        }
    }

    pub fn requests(&self) -> usize {
        self.requests
    }

    /// The records that the requests in flight may lead to soon. A check that has stalled leads to none.
    pub fn coming_records(&self) -> usize {
        let stalled =
            [false, true].map(|is_on_credit| self.context.slow_lane.occupancy(is_on_credit).0);
        self.page_requests.max(self.requests.saturating_sub(stalled[0] + stalled[1]))
    }

    pub fn jobs(&self) -> usize {
        self.requests + self.lookups[0] + self.lookups[1]
    }

    pub fn room(&mut self) -> Room {
        let CrawlContext { options, budget, network, request_limit, slow_lane, .. } =
            &*self.context;
        self.is_on_credit = network.credit.is_open();
        // The limit must hear when paid requests end, even while no more begin.
        let has_memory = (!self.is_on_credit || self.had_paid_requests)
            && request_limit.admit(self.paid_requests);
        self.had_paid_requests = self.paid_requests > 0 || !self.is_on_credit;
        let (slow, has_slow_place) = slow_lane.occupancy(self.is_on_credit);
        let full = match self.requests {
            requests if requests >= options.fetch.workers => Some(Limiter::Workers),
            requests if requests >= budget.sockets => Some(Limiter::OpenFiles),
            _ if !self.is_on_credit => (!has_memory).then_some(Limiter::Memory),
            requests => (requests >= budget.requests_on_credit).then_some(Limiter::Memory),
        };
        let is_congested =
            self.is_on_credit && self.requests.saturating_sub(slow) >= self.request_window.size();
        let cause =
            if self.request_window.is_at_most() { Limiter::Memory } else { Limiter::Congestion };
        self.limiter = full.or(is_congested.then_some(cause));
        let ([first, retries], window) = (self.lookups, self.lookup_window.size());
        Room {
            request: self.limiter.is_none(),
            slow_request: full.is_none() && has_slow_place,
            lookup: first + retries < window,
            slow_lookup: first + retries < window && retries < window.div_ceil(2),
        }
    }

    /// Counts a job for which the latest [`Self::room`] had room, and gives a request its ticket.
    pub fn begin(&mut self, work: &mut Work) {
        match work {
            Work::Lookup(job, _) => self.lookups[usize::from(job.is_retry)] += 1,
            Work::Request(scheduled, kind, ticket) => {
                let (is_on_credit, is_slow) = (self.is_on_credit, scheduled.is_slow);
                let place = is_slow.then(|| self.context.slow_lane.try_enter(is_on_credit));
                *ticket = Ticket { is_on_credit, may_give_way: !is_slow, place: place.flatten() };
                self.requests += 1;
                self.page_requests += usize::from(matches!(kind, RequestKind::Page(..)));
                self.paid_requests += usize::from(!is_on_credit);
            }
        }
    }

    pub fn end(&mut self, result: &WorkResult) {
        match result {
            WorkResult::Lookup(job, found) => {
                self.lookups[usize::from(job.is_retry)] -= 1;
                self.lookup_window.record(job.is_retry, found.as_ref().err());
            }
            WorkResult::Request { result, outcome, is_on_credit } => {
                self.requests -= 1;
                self.page_requests -= usize::from(matches!(outcome, RequestOutcome::Page(..)));
                self.paid_requests -= usize::from(!is_on_credit);
                result.answer.inspect(|&(_, took)| self.request_window.record(took));
            }
        }
    }

    /// Call a few times a second, with the hosts that wait only for room. Returns why they wait.
    pub fn review(&mut self, ready_hosts: usize, now: Duration) -> Option<Limiter> {
        let limiter = self.limiter.filter(|_| ready_hosts > 0);
        let lane = &self.context.slow_lane;
        lane.set_demand(limiter.map_or(0, |_| ready_hosts));
        let busy = Duration::from_micros(self.context.busy_micros.swap(0, Relaxed));
        let available =
            (now - std::mem::replace(&mut self.reviewed, now)) * self.context.budget.threads as u32;
        let demand = match limiter {
            _ if busy > available.mul_f64(SATURATED) => Demand::Saturated,
            Some(_) => Demand::Full,
            None => Demand::Met,
        };
        let usual = self.request_window.adjust(demand);
        usual.inspect(|&time| lane.set_usual_response_time(time));
        limiter
    }
}

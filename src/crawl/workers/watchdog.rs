//! Looks at all of a thread's requests in turn: for time-outs, stalls and memory on credit.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use tokio::time::Instant;

use crate::crawl::slow_lane::{SlowLane, SlowPlace, Ticket};
use crate::fetch::Watch;
use crate::frontier::Promptness;

/// A request in flight.
pub struct Watched {
    pub watch: Watch,
    pub is_on_credit: bool,
    may_give_way: bool,
    place: RefCell<Option<SlowPlace>>,
    pub promptness: Cell<Promptness>,
}

#[derive(Default)]
pub struct Watchdog {
    requests: RefCell<Vec<Weak<Watched>>>,
}

impl Watchdog {
    /// Watches a request until the result is dropped.
    pub fn watch(&self, ticket: Ticket) -> Rc<Watched> {
        let watched = Rc::new(Watched {
            watch: Watch::default(),
            is_on_credit: ticket.is_on_credit,
            may_give_way: ticket.may_give_way,
            place: RefCell::new(ticket.place),
            promptness: Cell::default(),
        });
        self.requests.borrow_mut().push(Rc::downgrade(&watched));
        watched
    }

    fn for_each(&self, mut visit: impl FnMut(&Watched)) {
        self.requests.borrow_mut().retain(|it| it.upgrade().inspect(|it| visit(it)).is_some());
    }

    /// Ends the waits whose time is up, and moves stalled requests to the slow lane. One for which
    /// that has no place gives way, if another host waits. Returns whether any was moved.
    pub fn check(&self, now: Instant, lane: &SlowLane) -> bool {
        let (patience, mut has_moved) = (lane.patience(), false);
        self.for_each(|request| {
            if request.watch.check(now) < patience || request.watch.is_cut() {
                return;
            }
            request.promptness.set(Promptness::Stalled);
            let mut place = request.place.borrow_mut();
            if place.is_none() {
                *place = lane.try_enter(request.is_on_credit);
                has_moved |= place.is_some();
            }
            if place.is_none() && request.may_give_way && lane.take_demand() {
                request.promptness.set(Promptness::GaveWay);
                request.watch.cut();
            }
        });
        has_moved
    }

    /// Abandons the requests on credit whose servers may still send. Returns whether there were any.
    pub fn cut_credit(&self) -> bool {
        let mut has_cut = false;
        self.for_each(|Watched { watch, is_on_credit, .. }| {
            if *is_on_credit && !watch.is_received() && !watch.is_cut() {
                watch.cut();
                has_cut = true;
            }
        });
        has_cut
    }
}

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::capacity::Capacity;
use super::context::CrawlContext;
use super::driven::{Driven, Step};
use super::error::Error;
use super::handle::Handle;
use super::job::Event;
use super::stats::{Progress, Status};
use super::workers::Workers;
use crate::frontier::Limiter;

/// How long requests in flight may go on after a stop.
const GRACE: Duration = Duration::from_millis(700);
/// Steps or events between two looks at everything else.
const TURN: usize = 256;
/// Between two looks at what the hosts are waiting for.
const REVIEW_INTERVAL: Duration = Duration::from_millis(250);

/// The one crawl loop: hands out jobs, takes in outcomes and decides when the crawl is over.
pub struct Engine {
    context: Arc<CrawlContext>,
    handle: Handle,
    workers: Workers,
    events: Receiver<Event>,
    sender: Sender<Event>,
    capacity: Capacity,
    rate: Option<DefaultDirectRateLimiter>,
    /// The next request has its permit from `rate`.
    has_permit: bool,
    /// The latest dispatch ended with no permit from `rate`.
    was_rate_limited: bool,
    next_review: Duration,
    /// As of the last review: see [`Progress`].
    outlook: (Limiter, Option<Duration>),
}

impl Engine {
    pub fn new(context: &Arc<CrawlContext>, handle: Handle) -> Result<Self, Error> {
        let (sender, events) = channel();
        handle.wake_through(sender.clone());

        // A burst of a hundredth of a second keeps high rates within reach of the timer.
        let rate = context.options.politeness.max_rate.and_then(|rate| {
            let burst = NonZeroU32::new((rate / 100.0) as u32).unwrap_or(NonZeroU32::MIN);
            let quota = Quota::with_period(Duration::from_secs_f64(1.0 / rate))?;
            Some(RateLimiter::direct(quota.allow_burst(burst)))
        });
        Ok(Self {
            context: Arc::clone(context),
            handle,
            workers: Workers::start(context, &sender)?,
            events,
            sender,
            capacity: Capacity::new(context),
            rate,
            has_permit: false,
            was_rate_limited: false,
            next_review: Duration::ZERO,
            outlook: Default::default(),
        })
    }

    /// Reaches the loop from another thread.
    pub fn sender(&self) -> Sender<Event> {
        self.sender.clone()
    }

    /// Abandons the jobs in flight. Fails if a fault was reported after the loop had ended.
    pub fn finish(self) -> Result<(), Error> {
        drop(self.workers);
        self.events
            .try_iter()
            .try_for_each(|event| if let Event::Fatal(error) = event { Err(error) } else { Ok(()) })
    }

    fn now(&self) -> Duration {
        self.context.now()
    }

    pub fn run(&mut self, partition: &mut impl Driven) -> Result<Status, Error> {
        let mut trimmer = self.context.trimmer;
        let status = loop {
            trimmer.poll();
            let now = self.now();
            if let Some(status) = self.ending(partition, now) {
                break status;
            }
            let more_to_feed = partition.refill()?;
            let wake = self.dispatch(partition, now)?;
            self.workers.flush();
            if now >= self.next_review {
                self.review(partition, now);
            }
            let idle = self.capacity.jobs() == 0
                && (partition.is_drained() || self.pages_left(partition) == 0);
            let wake = if more_to_feed || idle { Some(now) } else { wake };
            let deadlines =
                [wake, partition.checkpoint_if_due()?, self.context.options.scope.max_time];
            self.publish(partition);
            let until = deadlines.into_iter().flatten().fold(self.next_review, Duration::min);
            self.take_events(partition, until)?;
        };
        let deadline = self.now() + GRACE;
        while self.capacity.requests() > 0 && self.now() < deadline {
            self.take_events(partition, deadline)?;
        }
        // Deferred links may be all that is left to fetch.
        partition.refill()?;
        self.publish(partition);

        Ok(if partition.is_finished() { Status::Finished } else { status })
    }

    /// How the crawl ends, if it ends now and leaves URLs queued.
    fn ending(&self, partition: &mut impl Driven, now: Duration) -> Option<Status> {
        let out_of_time = self.context.options.scope.max_time.is_some_and(|limit| now >= limit);
        if self.handle.is_stopping() {
            Some(Status::Interrupted)
        } else if out_of_time || self.pages_left(partition) == 0 {
            Some(Status::LimitReached)
        } else if partition.outage_lasted() > self.context.options.fetch.max_outage
            || (partition.is_drained() && !partition.begin_next_round())
        {
            Some(Status::Incomplete)
        } else {
            None
        }
    }

    fn pages_left(&self, partition: &impl Driven) -> u64 {
        let urls = partition.progress().urls;
        let limit = self.context.options.scope.max_pages.unwrap_or(u64::MAX);
        limit.saturating_sub(urls.fetched + urls.failed)
    }

    /// Starts the jobs that may start. Returns when to try again if no event comes first.
    fn dispatch(
        &mut self,
        partition: &mut impl Driven,
        now: Duration,
    ) -> Result<Option<Duration>, Error> {
        for _ in 0..TURN {
            let has_limit = self.context.options.scope.max_pages.is_some();
            if has_limit && self.capacity.coming_records() as u64 >= self.pages_left(partition) {
                return Ok(None);
            }
            let (mut room, mut next_permit) = (self.capacity.room(), None);
            if let Some(rate) = self.rate.as_ref().filter(|_| !self.has_permit) {
                let wait = rate.check().err().map(|early| early.wait_time_from(rate.clock().now()));
                next_permit = wait.map(|wait| self.context.now() + wait);
                self.has_permit = wait.is_none();
                (room.request, room.slow_request) =
                    (room.request && self.has_permit, room.slow_request && self.has_permit);
            }
            match partition.step(now, room)? {
                Step::Start(mut job) => {
                    self.has_permit &= job.request().is_none();
                    self.capacity.begin(&mut job.work);
                    self.workers.send(job)?;
                }
                Step::Advanced => {}
                Step::Wait(timer) => {
                    self.was_rate_limited = next_permit.is_some();
                    return Ok(timer.into_iter().chain(next_permit).min());
                }
            }
        }
        Ok(Some(now))
    }

    /// Works out what limits the crawl, and lets the capacity adapt.
    fn review(&mut self, partition: &impl Driven, now: Duration) {
        let census = partition.census(now);
        let is_rate_limited = self.was_rate_limited && census.ready_hosts() > 0;
        let limiter = match self.capacity.review(census.ready_hosts(), now) {
            _ if self.context.network.take_throttled() => Limiter::MaxBandwidth,
            _ if is_rate_limited => Limiter::MaxRate,
            full => full.unwrap_or(census.limiter()),
        };
        (self.outlook, self.next_review) = ((limiter, census.least_time()), now + REVIEW_INTERVAL);
    }

    fn take_events(&mut self, partition: &mut impl Driven, until: Duration) -> Result<(), Error> {
        let mut next = self.events.recv_timeout(until.saturating_sub(self.now())).ok();
        let mut left = TURN;
        while let Some(event) = next {
            match event {
                Event::Done(outcomes) => {
                    let now = self.now();
                    for outcome in outcomes {
                        self.capacity.end(&outcome.result);
                        partition.handle_outcome(outcome, now)?;
                    }
                    partition.checkpoint_if_due()?;
                }
                Event::Arrived { epoch, host, at } => partition.record_arrival(epoch, host, at),
                Event::Fatal(error) => return Err(error),
                Event::Wake => {}
            }
            left -= 1;
            next = (left > 0).then(|| self.events.try_recv().ok()).flatten();
        }
        Ok(())
    }

    fn publish(&self, partition: &impl Driven) {
        let ((limiter, least_time_left), in_flight) = (self.outlook, self.capacity.requests());
        self.handle.set_progress(Progress {
            in_flight,
            limiter,
            least_time_left,
            ..partition.progress()
        });
    }
}

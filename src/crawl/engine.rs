use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::context::CrawlContext;
use super::driven::{Driven, Step};
use super::error::Error;
use super::handle::Handle;
use super::job::Event;
use super::stats::{Progress, Status};
use super::worker::Workers;
use crate::frontier::Limiter;

/// How long requests in flight may go on after a stop.
const GRACE: Duration = Duration::from_millis(700);
/// Steps or events between two looks at everything else.
const TURN: usize = 256;
/// How long a limiter is still named after it last held the crawl up.
const LIMITER_LINGERS: Duration = Duration::from_secs(3);

/// The one crawl loop: hands out jobs, takes in outcomes and decides when the crawl is over.
pub struct Engine {
    context: Arc<CrawlContext>,
    handle: Handle,
    workers: Workers,
    events: Receiver<Event>,
    sender: Sender<Event>,
    in_flight: usize,
    rate: Option<DefaultDirectRateLimiter>,
    /// The next request has its permit from `rate`.
    has_permit: bool,
    limiter: (Limiter, Duration),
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
            in_flight: 0,
            rate,
            has_permit: false,
            limiter: Default::default(),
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
            let idle =
                self.in_flight == 0 && (partition.is_drained() || self.pages_left(partition) == 0);
            let wake = if more_to_feed || idle { Some(now) } else { wake };
            let deadlines =
                [wake, partition.checkpoint_if_due()?, self.context.options.scope.max_time];
            self.publish(partition, now);
            self.take_events(partition, deadlines.into_iter().flatten().min())?;
        };
        let deadline = self.now() + GRACE;
        while self.in_flight > 0 && self.now() < deadline {
            self.take_events(partition, Some(deadline))?;
        }
        // Deferred links may be all that is left to fetch.
        partition.refill()?;
        self.publish(partition, deadline);

        Ok(if partition.is_finished() { Status::Finished } else { status })
    }

    /// How the crawl ends, if it ends now and leaves URLs queued.
    fn ending(&self, partition: &mut impl Driven, now: Duration) -> Option<Status> {
        let out_of_time = self.context.options.scope.max_time.is_some_and(|limit| now >= limit);
        if self.handle.is_stopping() {
            Some(Status::Interrupted)
        } else if out_of_time || self.pages_left(partition) == 0 {
            Some(Status::LimitReached)
        } else if partition.outage_lasted(now) > self.context.options.fetch.max_outage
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
            // Any job in flight may end in a record, so `max_pages` is never passed.
            let is_at_limit = self.in_flight as u64 >= self.pages_left(partition);
            if is_at_limit || !self.context.request_limit.admit(self.in_flight) {
                return Ok(None);
            }
            if let Some(rate) = self.rate.as_ref().filter(|_| !self.has_permit) {
                if let Err(early) = rate.check() {
                    self.limiter = (Limiter::MaxRate, now);
                    return Ok(Some(self.now() + early.wait_time_from(rate.clock().now())));
                }
                self.has_permit = true;
            }
            match partition.step(now)? {
                Step::Start(job) => {
                    self.has_permit &= job.request().is_none();
                    self.in_flight += 1;
                    self.workers.send(job);
                }
                Step::Advanced => {}
                Step::Wait(None) => return Ok(None),
                Step::Wait(Some((until, limiter))) => {
                    self.limiter = (limiter, until);
                    return Ok(Some(until));
                }
            }
        }
        Ok(Some(now))
    }

    fn take_events(
        &mut self,
        partition: &mut impl Driven,
        until: Option<Duration>,
    ) -> Result<(), Error> {
        let mut next = match until {
            Some(until) => self.events.recv_timeout(until.saturating_sub(self.now())).ok(),
            None => self.events.recv().ok(),
        };
        let mut left = TURN;
        while let Some(event) = next {
            match event {
                Event::Done(outcomes) => {
                    self.in_flight -= outcomes.len();
                    for outcome in outcomes {
                        partition.handle_outcome(outcome, self.now())?;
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

    fn publish(&self, partition: &impl Driven, now: Duration) {
        let (limiter, until) = self.limiter;
        let limiter =
            if now < until.saturating_add(LIMITER_LINGERS) { limiter } else { Limiter::Nothing };
        self.handle.set_progress(Progress {
            in_flight: self.in_flight,
            limiter,
            ..partition.progress()
        });
    }
}

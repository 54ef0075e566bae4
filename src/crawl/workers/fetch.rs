//! What a fetch thread does with a job.

use std::cell::Cell;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::task::{spawn_local, yield_now};
use tokio::time::{Instant, sleep};

use super::outbox::Outbox;
use super::watchdog::{Watchdog, Watched};
use crate::crawl::context::CrawlContext;
use crate::crawl::deadline::{Deadline, before};
use crate::crawl::error::Error;
use crate::crawl::job::{Event, Job, RequestKind, RequestOutcome, Work, WorkResult};
use crate::fetch::{ErrorCode, Failure, Fetcher, Response, is_retryable, retry_after};
use crate::frontier::{RequestResult, ScheduledRequest};
use crate::process::{HeavyWork, JobError, Processor, read_robots};

/// Between two rounds of the watchdog, and so how late a time-out can be.
const TICK: Duration = Duration::from_millis(50);
/// The least time between two looks at memory.
const SHORTEST_TICK: Duration = Duration::from_millis(1);

/// What the jobs of one thread share.
pub struct FetchWorker {
    context: Arc<CrawlContext>,
    fetcher: Fetcher,
    processor: Processor,
    heavy: HeavyWork,
    watchdog: Watchdog,
    outbox: Outbox,
}

/// One request on its way.
struct Attempt<'a> {
    scheduled: ScheduledRequest,
    epoch: u32,
    watched: &'a Watched,
}

impl FetchWorker {
    /// Call it on the thread's runtime.
    pub fn start(context: Arc<CrawlContext>, outbox: Outbox) -> io::Result<Rc<Self>> {
        let worker = Rc::new(Self {
            fetcher: Fetcher::new(Arc::clone(&context.network)),
            processor: Processor::new(Arc::clone(&context)),
            heavy: HeavyWork::start(Arc::clone(&context))?,
            watchdog: Watchdog::default(),
            outbox,
            context,
        });
        spawn_local(Rc::clone(&worker).keep_watch());
        Ok(worker)
    }

    async fn keep_watch(self: Rc<Self>) {
        let _alarm = self.outbox.crash_alarm();
        let (credit, mut next_round) = (&self.context.network.credit, Instant::now());
        let (metrics, mut was_busy) = (tokio::runtime::Handle::current().metrics(), 0);
        loop {
            let now = Instant::now();
            if now >= next_round {
                next_round = now + TICK;
                let busy = metrics.worker_total_busy_duration(0).as_micros() as u64;
                self.context
                    .busy_micros
                    .fetch_add(busy - std::mem::replace(&mut was_busy, busy), Relaxed);
                self.fetcher.tidy(now);
                if self.watchdog.check(now, &self.context.slow_lane) {
                    self.outbox.tell(Event::Wake);
                }
            }
            let wait = credit.look(now.into_std());
            if wait.is_none() {
                self.fetcher.tidy(now);
            }
            if wait.is_none() && self.watchdog.cut_credit() {
                credit.record_loss(now.into_std());
                // The requests end, and then the tasks of their connections.
                yield_now().await;
                yield_now().await;
                self.heavy.trim_now();
            }
            sleep(wait.map_or(TICK, |wait| wait.clamp(SHORTEST_TICK, TICK))).await;
        }
    }

    pub async fn run(self: Rc<Self>, Job { work, epoch, deadline }: Job) {
        let _alarm = self.outbox.crash_alarm();
        self.outbox.begin();
        let Work::Request(scheduled, kind, ticket) = work else {
            unreachable!("it is sent only requests");
        };
        let (mut result, is_on_credit) = (RequestResult::of(&scheduled), ticket.is_on_credit);
        let reports_arrival = scheduled.report_arrival;
        let outcome = {
            let watched = self.watchdog.watch(ticket);
            let attempt = Attempt { scheduled, epoch, watched: &watched };
            let outcome = self.work(attempt, kind, deadline.as_deref(), &mut result).await;
            result.promptness = watched.promptness.get();
            outcome
        };
        if result.answer.is_none() || !reports_arrival {
            result.arrived.get_or_insert_with(|| self.context.now());
        }
        match outcome {
            Err(error) => self.outbox.tell(Event::Fatal(error)),
            Ok(outcome) => {
                let result = WorkResult::Request { result, outcome, is_on_credit };
                if self.outbox.send(result, epoch).await {
                    self.heavy.trim();
                }
            }
        }
    }

    async fn work(
        &self,
        mut attempt: Attempt<'_>,
        kind: RequestKind,
        deadline: Option<&dyn Deadline>,
        result: &mut RequestResult,
    ) -> Result<RequestOutcome, Error> {
        let (watched, epoch) = (attempt.watched, attempt.epoch);
        Ok(match kind {
            RequestKind::Robots(job) => {
                let read = async {
                    let response = self.request(&mut attempt, result).await?;
                    read_robots(response, &self.heavy, &self.context).await
                };
                RequestOutcome::Robots(
                    job,
                    finish(Box::pin(read).as_mut(), watched, deadline).await?,
                )
            }
            RequestKind::BanCheck(check) => {
                let read = async {
                    let response = self.request(&mut attempt, result).await?;
                    self.processor.is_refusal(response, &self.heavy).await
                };
                let answer = finish(Box::pin(read).as_mut(), watched, deadline).await?;
                RequestOutcome::BanCheck(check, answer)
            }
            RequestKind::Page(job, spec) => {
                let process = pin!(async {
                    let response = self.request(&mut attempt, result).await?;
                    let url = std::mem::take(&mut attempt.scheduled.request.url);
                    self.processor.process(response, (url, spec), epoch, &self.heavy).await
                });
                RequestOutcome::Page(job, finish(process, watched, deadline).await?)
            }
        })
    }

    /// Makes the request, and notes in `result` what the scheduler needs to know.
    async fn request<'a>(
        &'a self,
        attempt: &mut Attempt<'a>,
        result: &mut RequestResult,
    ) -> Result<Response<'a>, JobError> {
        let Attempt { scheduled, epoch, watched } = attempt;
        let ScheduledRequest { host, request, report_arrival, .. } = scheduled;
        if let Some(headers) =
            self.context.options.hooks.headers_for(&request.url).map_err(Error::Hook)?
        {
            self.context.network.credentials.add_everywhere(headers.keys());
            request.secrets.get_or_insert_default().extend(headers);
        }
        let reported = Cell::new(false);
        let report = || {
            if !reported.replace(true) {
                let at = self.context.now();
                self.outbox.tell(Event::Arrived { epoch: *epoch, host: *host, at });
            }
        };
        let arrived = report_arrival.then_some(report);
        let response = self.fetcher.get(request, &watched.watch, watched.is_on_credit, arrived);
        let response = response.await?;
        match report_arrival {
            true => report(),
            false => result.arrived = Some(self.context.now()),
        }
        result.answer = Some((response.status(), response.elapsed()));
        if is_retryable(response.status()) {
            result.retry_after = retry_after(response.headers());
        }
        Ok(response)
    }
}

/// Runs a request's work, and tells the faults of that one request from those of the crawl.
async fn finish<T>(
    work: Pin<&mut impl Future<Output = Result<T, JobError>>>,
    watched: &Watched,
    deadline: Option<&dyn Deadline>,
) -> Result<Result<T, Failure>, Error> {
    match before(deadline, pin!(watched.watch.guard(work))).await.flatten() {
        Some(Ok(value)) => Ok(Ok(value)),
        Some(Err(JobError::Request(failure))) => Ok(Err(failure)),
        Some(Err(JobError::Crawl(error))) => Err(error),
        None => {
            Ok(Err(Failure { is_stale: true, ..Failure::new(ErrorCode::Timeout, "abandoned") }))
        }
    }
}

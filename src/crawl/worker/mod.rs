//! The threads that fetch and parse. Each runs many requests at once on a runtime of its own.

mod body;
mod compute;
mod link_cache;
pub mod links;
mod page;
mod reader;
mod robots;
mod saving;

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use self::compute::ComputeThread;
use self::link_cache::LinkCache;
use super::Error;
use super::context::CrawlContext;
use super::job::{Event, Job, Outcome, RequestResult, ScheduledRequest};
use super::node::until_lapse;
use crate::fetch::{Client, ErrorCode, Failure, Response, is_retryable, retry_after};
use crate::memory::Trimmer;
use crate::store;

/// Name look-ups at once, over all threads. Each blocks a thread and opens a socket.
const LOOKUPS: usize = 32;
/// A thread finishes with this many ready sockets before it looks for more. Taking them all at once
/// would make every response of a burst wait for the last, and send the next requests as a burst.
const SOCKETS_A_ROUND: usize = 16;

/// Dropping this abandons the jobs in flight.
pub struct Workers {
    threads: Vec<(UnboundedSender<Vec<Job>>, JoinHandle<()>)>,
    /// For each thread, the jobs that the next flush sends.
    unsent: Vec<Vec<Job>>,
}

impl Workers {
    pub fn start(context: &Arc<CrawlContext>, events: &Sender<Event>) -> Result<Self, Error> {
        let start = |_| {
            let (sender, jobs) = unbounded_channel();
            let (context, events) = (Arc::clone(context), events.clone());
            let thread = thread::Builder::new().name("fetch".into());
            Ok((sender, thread.spawn(|| serve(context, events, jobs)).map_err(Error::Thread)?))
        };
        let threads: Vec<_> =
            (0..context.budget.threads).map(start).collect::<Result<_, Error>>()?;
        Ok(Self { unsent: threads.iter().map(|_| Vec::new()).collect(), threads })
    }

    /// A slot's jobs all go to one thread, which has its connection.
    pub fn send(&mut self, job: Job) {
        let pick = match &job {
            Job::Resolve { name, .. } => name.bytes().map(u64::from).sum(),
            Job::Robots(call, _) | Job::Page(call, _) => {
                call.request.slot.server.wrapping_add(call.request.slot.index.into())
            }
        };
        self.unsent[(pick % self.threads.len() as u64) as usize].push(job);
    }

    /// Waking a thread costs as much as a tenth of a page, so jobs and outcomes travel in batches.
    pub fn flush(&mut self) {
        for ((thread, _), jobs) in self.threads.iter().zip(&mut self.unsent) {
            if !jobs.is_empty() {
                // A thread that is gone has reported why.
                _ = thread.send(std::mem::take(jobs));
            }
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        let threads: Vec<_> = self.threads.drain(..).map(|(_, thread)| thread).collect();
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

fn serve(context: Arc<CrawlContext>, events: Sender<Event>, mut jobs: UnboundedReceiver<Vec<Job>>) {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .max_io_events_per_tick(SOCKETS_A_ROUND)
        .event_interval(64 * SOCKETS_A_ROUND as u32)
        .build_local(LocalOptions::default());
    let started = runtime.and_then(|runtime| Ok((runtime, ComputeThread::start(context.trimmer)?)));
    let (runtime, compute) = match started {
        Ok(started) => started,
        Err(error) => return drop(events.send(Event::Fatal(Error::Thread(error)))),
    };
    let worker = Rc::new(Worker {
        client: Client::new(Arc::clone(&context.network)),
        link_cache: RefCell::new(LinkCache::new(context.budget.link_cache_bytes)),
        window: RefCell::new(vec![0; body::WINDOW]),
        lookups: Semaphore::new(LOOKUPS.div_ceil(context.budget.threads)),
        compute,
        trimmer: RefCell::new(context.trimmer),
        outcomes: RefCell::default(),
        context,
        events,
    });
    runtime.block_on(async {
        while let Some(batch) = jobs.recv().await {
            for job in batch {
                tokio::task::spawn_local(Rc::clone(&worker).run(job));
            }
        }
    });
    runtime.shutdown_background();
}

/// What the jobs of one thread share.
struct Worker {
    context: Arc<CrawlContext>,
    client: Client,
    link_cache: RefCell<LinkCache>,
    /// Where bodies are decompressed into.
    window: RefCell<Vec<u8>>,
    lookups: Semaphore,
    /// One long computation at a time for each thread, and so for each core.
    compute: ComputeThread,
    trimmer: RefCell<Trimmer>,
    /// Waiting to be sent together, in the order in which their links were resolved.
    outcomes: RefCell<Vec<Outcome>>,
    events: Sender<Event>,
}

/// What ends a job early.
enum JobError {
    Request(Failure),
    /// The whole crawl must stop.
    Crawl(Error),
}

impl From<Failure> for JobError {
    fn from(failure: Failure) -> Self {
        Self::Request(failure)
    }
}

impl From<store::Error> for JobError {
    fn from(error: store::Error) -> Self {
        Self::Crawl(error.into())
    }
}

fn split<T>(result: Result<T, JobError>) -> Result<Result<T, Failure>, Error> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(JobError::Request(failure)) => Ok(Err(failure)),
        Err(JobError::Crawl(error)) => Err(error),
    }
}

/// Keeps the crawl from waiting for ever on a job that panicked.
struct CrashAlarm<'a>(&'a Sender<Event>);

impl Drop for CrashAlarm<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            _ = self.0.send(Event::Fatal(Error::WorkerCrashed));
        }
    }
}

impl Worker {
    async fn run(self: Rc<Self>, job: Job) {
        let _alarm = CrashAlarm(&self.events);
        match self.outcome(job).await {
            Ok(outcome) => self.outcomes.borrow_mut().push(outcome),
            Err(error) => return drop(self.events.send(Event::Fatal(error))),
        }
        if self.outcomes.borrow().len() == 1 {
            // The jobs that can end without waiting do so first, and join this batch.
            tokio::task::yield_now().await;
            _ = self.events.send(Event::Done(self.outcomes.take()));
            self.trimmer.borrow_mut().poll();
        }
    }

    async fn outcome(&self, job: Job) -> Result<Outcome, Error> {
        let ended = |call: &ScheduledRequest| RequestResult {
            host: call.host,
            slot: call.request.slot,
            arrived: None,
            status: None,
            peer: None,
            retry_after: None,
        };
        Ok(match job {
            Job::Resolve { host, name } => {
                let _turn = self.lookups.acquire().await;
                let resolver = Arc::clone(&self.context.resolver);
                let lookup = tokio::task::spawn_blocking(move || resolver(&name)).await;
                Outcome::Resolved(host, lookup.map_err(|_| Error::WorkerCrashed)?)
            }
            Job::Robots(call, job) => {
                let mut ended = ended(&call);
                let answer = split(
                    until_lapse(
                        call.fence.as_ref(),
                        Box::pin(self.fetch_robots(&call, &mut ended)).as_mut(),
                    )
                    .await,
                )?;
                Outcome::Robots(ended, job, answer)
            }
            Job::Page(call, mut order) => {
                let mut ended = ended(&call);
                let result = {
                    let request = pin!(self.fetch_page(&call, &mut ended, &mut order));
                    split(until_lapse(call.fence.as_ref(), request).await)?
                };
                Outcome::Page(ended, order, result)
            }
        })
    }

    /// Makes the request, and notes in `ended` what the schedule needs to know.
    async fn call(
        &self,
        call: &ScheduledRequest,
        ended: &mut RequestResult,
    ) -> Result<Response<'_>, Failure> {
        let reported = Cell::new(false);
        let report = || {
            if !reported.replace(true) {
                _ = self.events.send(Event::Arrived(call.host, Instant::now()));
            }
        };
        let response = self.client.get(&call.request, call.report_arrival.then_some(report)).await;
        if call.report_arrival {
            report();
        } else {
            ended.arrived = Some(Instant::now());
        }
        let response = response?;
        (ended.status, ended.peer) = (Some(response.status()), response.peer());
        if is_retryable(response.status()) {
            ended.retry_after = retry_after(response.headers());
        }
        Ok(response)
    }

    /// Runs `work` where it cannot stall this thread's sockets.
    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JobError> {
        self.compute.run(work).await.ok_or(JobError::Crawl(Error::WorkerCrashed))
    }
}

/// The failure that a 429 or 5xx status is.
fn status_failure(status: u16) -> Failure {
    let message = format!("the server answered {status}");
    Failure { status: Some(status), ..Failure::new(ErrorCode::HttpStatus, message) }
}

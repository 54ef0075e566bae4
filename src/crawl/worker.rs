//! The threads that fetch and parse. Each runs many requests at once on a runtime of its own.

use std::cell::{Cell, RefCell};
use std::net::IpAddr;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::context::CrawlContext;
use super::deadline::before;
use super::error::Error;
use super::job::{Event, Job, Outcome, Work, WorkResult};
use crate::fetch::{ErrorCode, Failure, Fetcher, Response, is_retryable, retry_after};
use crate::frontier::{RequestResult, ScheduledRequest};
use crate::process::{HeavyWork, JobError, Processor, read_robots};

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
        let pick = match &job.work {
            Work::Lookup(_, name) => name.bytes().map(u64::from).sum(),
            Work::Robots(scheduled, _) | Work::Page(scheduled, ..) => {
                scheduled.request.slot.server.wrapping_add(scheduled.request.slot.index.into())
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
    let started =
        runtime.and_then(|runtime| Ok((runtime, HeavyWork::start(Arc::clone(&context))?)));
    let (runtime, heavy) = match started {
        Ok(started) => started,
        Err(error) => return drop(events.send(Event::Fatal(Error::Thread(error)))),
    };
    let worker = Rc::new(Worker {
        fetcher: Fetcher::new(Arc::clone(&context.network)),
        processor: Processor::new(Arc::clone(&context)),
        heavy,
        lookups: Semaphore::new(LOOKUPS.div_ceil(context.budget.threads)),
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
    fetcher: Fetcher,
    processor: Processor,
    heavy: HeavyWork,
    lookups: Semaphore,
    /// Waiting to be sent together, in the order in which their links were resolved.
    outcomes: RefCell<Vec<Outcome>>,
    events: Sender<Event>,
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
        let (_alarm, epoch) = (CrashAlarm(&self.events), job.epoch);
        match self.work(job).await {
            Ok(result) => self.outcomes.borrow_mut().push(Outcome { result, epoch }),
            Err(error) => return drop(self.events.send(Event::Fatal(error))),
        }
        if self.outcomes.borrow().len() == 1 {
            // The jobs that can end without waiting do so first, and join this batch.
            tokio::task::yield_now().await;
            _ = self.events.send(Event::Done(self.outcomes.take()));
            self.heavy.trim();
        }
    }

    async fn work(&self, Job { work, epoch, deadline }: Job) -> Result<WorkResult, Error> {
        let deadline = deadline.as_deref();
        Ok(match work {
            Work::Lookup(host, name) => {
                WorkResult::Lookup(host, self.classify(Some(self.look_up(name).await))?)
            }
            Work::Robots(mut scheduled, job) => {
                let mut result = RequestResult::of(&scheduled);
                let read = async {
                    let response = self.request(&mut scheduled, epoch, &mut result).await?;
                    read_robots(response, &self.heavy, &self.context).await
                };
                let answer = before(deadline, Box::pin(read).as_mut()).await;
                WorkResult::Robots(result, job, self.classify(answer)?)
            }
            Work::Page(mut scheduled, job, spec) => {
                let mut result = RequestResult::of(&scheduled);
                let page = {
                    let process = pin!(async {
                        let response = self.request(&mut scheduled, epoch, &mut result).await?;
                        let url = std::mem::take(&mut scheduled.request.url);
                        self.processor.process(response, (url, spec), epoch, &self.heavy).await
                    });
                    before(deadline, process).await
                };
                WorkResult::Page(result, job, self.classify(page)?)
            }
        })
    }

    /// Tells the faults of one request from those of the crawl. `None` is a deadline that passed.
    fn classify<T>(
        &self,
        result: Option<Result<T, JobError>>,
    ) -> Result<Result<T, Failure>, Error> {
        match result {
            Some(Ok(value)) => Ok(Ok(value)),
            Some(Err(JobError::Request(mut failure))) => {
                failure.is_route_lost =
                    failure.code != ErrorCode::HttpStatus && self.context.network.route.is_lost();
                Ok(Err(failure))
            }
            Some(Err(JobError::Crawl(error))) => Err(error),
            None => Ok(Err(Failure::new(ErrorCode::Timeout, "its deadline passed"))),
        }
    }

    async fn look_up(&self, name: String) -> Result<Vec<IpAddr>, JobError> {
        let _turn = self.lookups.acquire().await;
        let resolver = Arc::clone(&self.context.resolver);
        let lookup = tokio::task::spawn_blocking(move || resolver(&name)).await;
        let cause = match lookup.map_err(|_| Error::WorkerCrashed)? {
            Ok(addresses) if !addresses.is_empty() => return Ok(addresses),
            Ok(_) => "no address".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Failure::new(ErrorCode::Dns, cause).into())
    }

    /// Makes the request, and notes in `result` what the scheduler needs to know.
    async fn request(
        &self,
        scheduled: &mut ScheduledRequest,
        epoch: u32,
        result: &mut RequestResult,
    ) -> Result<Response<'_>, JobError> {
        let ScheduledRequest { host, request, report_arrival, .. } = scheduled;
        if let Some(headers) =
            self.context.options.hooks.headers_for(&request.url).map_err(Error::Hook)?
        {
            self.context.network.credentials.add_everywhere(headers.keys());
            request.secrets.extend(headers);
        }
        let reported = Cell::new(false);
        let report = || {
            if !reported.replace(true) {
                _ = self.events.send(Event::Arrived { epoch, host: *host, at: self.context.now() });
            }
        };
        let response = self.fetcher.get(request, report_arrival.then_some(report)).await;
        if *report_arrival {
            report();
        } else {
            result.arrived = Some(self.context.now());
        }
        let response = response?;
        result.status = Some(response.status());
        if is_retryable(response.status()) {
            result.retry_after = retry_after(response.headers());
        }
        Ok(response)
    }
}

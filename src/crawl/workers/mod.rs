//! The threads that do the jobs: one for lookups, and one a core that fetch and parse. Each runs many
//! jobs at once on a runtime of its own.

mod fetch;
mod outbox;
mod watchdog;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;

use super::budget::SOCKETS_A_ROUND;
use super::context::CrawlContext;
use super::error::Error;
use super::job::{Event, Job, Work, WorkResult};
use crate::fetch::NameLookup;
use fetch::FetchWorker;
use outbox::Outbox;

/// Dropping this abandons the jobs in flight.
pub struct Workers {
    context: Arc<CrawlContext>,
    events: Sender<Event>,
    fetchers: Vec<WorkerThread>,
    /// Started for the first name.
    lookups: Option<WorkerThread>,
}

impl Workers {
    pub fn start(context: &Arc<CrawlContext>, events: &Sender<Event>) -> Result<Self, Error> {
        let start = |_| {
            let context = Arc::clone(context);
            WorkerThread::start("fetch", events, move |outbox| {
                let worker = FetchWorker::start(context, outbox)?;
                Ok(move |job| drop(spawn_local(Rc::clone(&worker).run(job))))
            })
        };
        let fetchers = (0..context.budget.threads).map(start).collect::<Result<_, _>>()?;
        Ok(Self { context: Arc::clone(context), events: events.clone(), fetchers, lookups: None })
    }

    /// A slot's jobs all go to one thread, which has its connection.
    pub fn send(&mut self, job: Job) -> Result<(), Error> {
        let thread = match (job.request(), &mut self.lookups) {
            (Some(scheduled), _) => {
                let slot = scheduled.request.slot;
                let pick = slot.server.wrapping_add(slot.index.into()) % self.fetchers.len() as u64;
                &mut self.fetchers[pick as usize]
            }
            (None, Some(thread)) => thread,
            (None, absent) => absent.insert(start_lookups(&self.context, &self.events)?),
        };
        thread.unsent.push(job);
        Ok(())
    }

    /// Waking a thread costs as much as a tenth of a page, so jobs and outcomes travel in batches.
    pub fn flush(&mut self) {
        self.fetchers.iter_mut().chain(&mut self.lookups).for_each(WorkerThread::flush);
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        let threads = self.fetchers.drain(..).chain(self.lookups.take());
        let threads: Vec<_> = threads.map(|thread| thread.handle).collect();
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

fn start_lookups(context: &CrawlContext, events: &Sender<Event>) -> Result<WorkerThread, Error> {
    let (network, custom) = (Arc::clone(&context.network), context.resolver.clone());
    WorkerThread::start("lookup", events, move |outbox| {
        let shared = Rc::new((NameLookup::new(network, custom), outbox));
        Ok(move |Job { work, epoch, .. }| {
            let Work::Lookup(job, name) = work else { unreachable!("it is sent only lookups") };
            let shared = Rc::clone(&shared);
            spawn_local(async move {
                let (names, outbox) = &*shared;
                let _alarm = outbox.crash_alarm();
                outbox.begin();
                let found = names.look_up(&name, job.is_retry).await;
                outbox.send(WorkResult::Lookup(job, found), epoch).await;
            });
        })
    })
}

struct WorkerThread {
    sender: UnboundedSender<Vec<Job>>,
    handle: JoinHandle<()>,
    /// The jobs that the next flush sends.
    unsent: Vec<Job>,
}

impl WorkerThread {
    /// `set_up` runs on the thread's runtime, and returns what begins a job.
    fn start<Begin: FnMut(Job)>(
        name: &str,
        events: &Sender<Event>,
        set_up: impl FnOnce(Outbox) -> std::io::Result<Begin> + Send + 'static,
    ) -> Result<Self, Error> {
        let ((sender, mut jobs), events) = (unbounded_channel::<Vec<Job>>(), events.clone());
        let serve = move |events: &Sender<Event>| {
            let runtime = Builder::new_current_thread()
                .enable_all()
                .max_io_events_per_tick(SOCKETS_A_ROUND)
                .event_interval(64 * SOCKETS_A_ROUND as u32)
                .build_local(LocalOptions::default())?;
            let served = runtime.block_on(async {
                let mut begin = set_up(Outbox::new(events.clone()))?;
                while let Some(batch) = jobs.recv().await {
                    batch.into_iter().for_each(&mut begin);
                }
                Ok(())
            });
            runtime.shutdown_background();
            served
        };
        let handle = thread::Builder::new().name(name.into()).spawn(move || {
            if let Err(error) = serve(&events) {
                _ = events.send(Event::Fatal(Error::Thread(error)));
            }
        });
        Ok(Self { sender, handle: handle.map_err(Error::Thread)?, unsent: Vec::new() })
    }

    fn flush(&mut self) {
        if !self.unsent.is_empty() {
            let next = Vec::with_capacity(self.unsent.len());
            // A thread that is gone has reported why.
            _ = self.sender.send(std::mem::replace(&mut self.unsent, next));
        }
    }
}

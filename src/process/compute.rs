//! A thread for one fetch thread's long computations, one at a time.
//!
//! It is not taken from a pool, because each thread that ran one would keep its freed memory.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use crate::memory::Trimmer;

/// Work that ends sooner has touched too little memory to matter.
const BRIEF: Duration = Duration::from_millis(1);
/// How often an idle thread looks whether the others need the memory that it has freed.
const IDLE: Duration = Duration::from_millis(100);

type Task = Box<dyn FnOnce(&mut Trimmer) + Send>;

/// The thread ends once this is dropped.
pub struct ComputeThread {
    sender: Sender<Task>,
    /// Each task that has not ended holds a copy.
    token: Arc<()>,
}

impl ComputeThread {
    pub fn start(mut trimmer: Trimmer) -> io::Result<Self> {
        let (sender, tasks) = channel::<Task>();
        thread::Builder::new().name("compute".into()).spawn(move || {
            loop {
                match tasks.recv_timeout(IDLE) {
                    Ok(task) => task(&mut trimmer),
                    Err(RecvTimeoutError::Timeout) => trimmer.poll(),
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
        })?;
        Ok(Self { sender, token: Arc::default() })
    }

    /// How many tasks it has, running or waiting.
    pub fn tasks(&self) -> usize {
        Arc::strong_count(&self.token) - 1
    }

    /// `None` if `work` panicked.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, result) = oneshot::channel();
        let token = Arc::clone(&self.token);
        let task = move |trimmer: &mut Trimmer| {
            if sender.is_closed() {
                return;
            }
            let started = Instant::now();
            let value = catch_unwind(AssertUnwindSafe(work)).ok();
            if started.elapsed() > BRIEF {
                trimmer.make_room();
            }
            drop(token);
            _ = sender.send(value);
        };
        self.sender.send(Box::new(task)).ok()?;
        result.await.ok()?
    }
}

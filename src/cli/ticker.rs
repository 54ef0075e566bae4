//! When progress is shown: redrawn in place on a terminal, and a log line now and then elsewhere.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::log;

const REDRAW_EVERY: Duration = Duration::from_millis(200);
const FIRST_LINE_AFTER: Duration = Duration::from_secs(2);
const LINE_EVERY: Duration = Duration::from_secs(10);

pub(super) enum Due {
    Status(&'static ProgressBar),
    LogLine,
}

/// Ticks until it is dropped.
pub(super) struct Ticker(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Ticker {
    /// Calls `tick` a few times a second, with the time since now and what it should show.
    pub fn start(mut tick: impl FnMut(Duration, Option<Due>) + Send + 'static) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().name("progress".into()).spawn(move || {
            let (start, mut next_line) = (Instant::now(), FIRST_LINE_AFTER);
            while stopped.recv_timeout(REDRAW_EVERY) == Err(RecvTimeoutError::Timeout) {
                let elapsed = start.elapsed();
                let mut due = log::status().map(Due::Status);
                if due.is_none() && elapsed >= next_line {
                    next_line = elapsed + LINE_EVERY;
                    due = Some(Due::LogLine);
                }
                tick(elapsed, due);
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
        if let Some(status) = log::status() {
            status.finish_and_clear();
        }
    }
}

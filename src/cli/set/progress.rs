use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::cli::text::{bytes, count, duration};
use crate::cli::ticker::{Due, Ticker};
use crate::sets::Progress;

/// A shorter run shows nothing.
const SILENT_FOR: Duration = Duration::from_secs(1);

/// Shows progress until the result is dropped.
pub(super) fn show(progress: Arc<Progress>) -> io::Result<Ticker> {
    Ticker::start(move |elapsed, due| {
        let Progress { lines_read, bytes_spilled, bytes_read_back, lines_written, .. } = &*progress;
        let [lines_read, bytes_spilled, bytes_read_back, lines_written] =
            [lines_read, bytes_spilled, bytes_read_back, lines_written].map(|n| n.load(Relaxed));
        let mut text = format!("{}: {} read", duration(elapsed), count(lines_read, "line"));
        if bytes_spilled > 0 {
            text += &format!(", {} spilled", bytes(bytes_spilled));
        }
        if bytes_read_back > 0 {
            text += &format!(", {}% of it done", bytes_read_back * 100 / bytes_spilled.max(1));
        }
        if lines_written > 0 {
            text += &format!(", {} written", count(lines_written, "line"));
        }
        match due {
            Some(Due::Status(status)) if elapsed > SILENT_FOR && !status.is_finished() => {
                status.set_message(text);
            }
            Some(Due::LogLine) => {
                let event = "progress";
                tracing::info!(event, lines_read, bytes_spilled, lines_written, "{text}");
            }
            _ => {}
        }
    })
}

/// Standard output, which takes the status off the terminal before it writes there.
pub(super) struct Stdout {
    pub is_terminal: bool,
}

impl Stdout {
    pub fn new() -> Self {
        Self { is_terminal: io::stdout().is_terminal() }
    }
}

impl io::Write for Stdout {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        if let Some(status) = crate::cli::log::status().filter(|_| self.is_terminal) {
            status.finish_and_clear();
        }
        io::stdout().write(lines)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

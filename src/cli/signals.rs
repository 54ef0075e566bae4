//! Ctrl-C, SIGTERM and SIGXFSZ.

use std::io;
use std::sync::mpsc;

use tokio::signal::unix::{SignalKind, signal};

use super::exit::Exit;

/// From now on, passing the limit on file size is a write error and does not end the process.
pub(super) fn catch_file_size_limit() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _context = runtime.enter();
    signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map(drop)
}

/// From now on the first signal calls `stop`, and the second ends the process at once.
/// The receiver gets the first one's exit code before `stop` is called.
pub(super) fn on_signal(stop: impl FnOnce() + Send + 'static) -> io::Result<mpsc::Receiver<Exit>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupts, mut terminations) = {
        let _context = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        let mut wait = || {
            runtime.block_on(async {
                tokio::select! {
                    _ = interrupts.recv() => Exit::Interrupted,
                    _ = terminations.recv() => Exit::Terminated,
                }
            })
        };
        let _ = sender.send(wait());
        stop();
        std::process::exit(wait() as i32)
    })?;
    Ok(receiver)
}

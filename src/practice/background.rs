//! A thread that serves until it is dropped.

use std::io;
use std::sync::mpsc;
use std::thread::JoinHandle;

use tokio::sync::oneshot;

pub(super) struct Background(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Background {
    /// Runs the tasks that `start` spawns. The runtime lives and dies on its own thread, so
    /// callers may be inside another runtime.
    pub fn spawn(
        name: &str,
        start: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let (report, started) = mpsc::channel();
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime.block_on(async {
                    let _ = report.send(start());
                    let _ = stopped.await;
                }),
                Err(error) => drop(report.send(Err(error))),
            }
        })?;
        started.recv().map_err(io::Error::other)??;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // A panic on that thread has been printed already.
            let _ = thread.join();
        }
    }
}

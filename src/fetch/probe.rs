use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

/// A bad result answers for this long, so that an outage is not probed without pause.
const BAD_RESULT_LASTS: Duration = Duration::from_secs(1);

/// A test of something that many requests depend on. Requests that fail together share one run.
#[derive(Debug)]
pub struct Probe<Fault> {
    /// When the latest run began and ended, and what it found.
    latest: Mutex<Option<(Instant, Instant, Option<Fault>)>>,
}

impl<Fault> Default for Probe<Fault> {
    fn default() -> Self {
        Self { latest: Mutex::new(None) }
    }
}

impl<Fault: Clone> Probe<Fault> {
    /// What is wrong, if anything. That nothing is comes only from a run that began after this call.
    pub async fn run(&self, test: impl Future<Output = Option<Fault>>) -> Option<Fault> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some((began, ended, fault)) = &*latest
            && (*began >= asked || fault.is_some() && asked < *ended + BAD_RESULT_LASTS)
        {
            return fault.clone();
        }
        let began = Instant::now();
        let fault = Box::pin(test).await;
        *latest = Some((began, Instant::now(), fault.clone()));
        fault
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn callers_that_wait_together_share_a_run() {
        let (probe, runs) = (Probe::<()>::default(), Cell::new(0));
        let call = || {
            probe.run(async {
                runs.set(runs.get() + 1);
                tokio::time::sleep(Duration::from_millis(2)).await;
                None
            })
        };
        tokio::join!(call(), call(), call(), call());
        assert_eq!(runs.get(), 2);
    }
}

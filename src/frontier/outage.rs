use std::time::Duration;

use crate::fetch::{Blame, Failure};

/// How long the crawl waits for something that has not worked in this run.
const DOUBTFUL_WAIT: Duration = Duration::from_secs(20);
/// A failure after so long without one begins a new outage.
const GAP: Duration = Duration::from_secs(120);

/// For how long the network, the name servers and the proxy have been failing.
#[derive(Debug, Default)]
pub struct Outages {
    /// By [`Blame`]: the first failure and the latest.
    spans: [Option<(Duration, Duration)>; 4],
}

impl Outages {
    pub fn longest(&self) -> Duration {
        self.spans.iter().flatten().map(|&(first, last)| last - first).max().unwrap_or_default()
    }

    pub fn record_answer(&mut self) {
        [Blame::Network, Blame::Proxy].into_iter().for_each(|it| self.spans[it as usize] = None);
    }

    pub fn record_lookup(&mut self) {
        self.spans[Blame::NameServer as usize] = None;
    }

    /// Takes a failure that is not its host's. Returns whether to go on waiting.
    pub fn record_failure(&mut self, failure: &Failure, now: Duration) -> bool {
        let span = &mut self.spans[failure.blame as usize];
        let first = span.filter(|&(_, last)| now < last + GAP).map(|(first, _)| first);
        if first.is_none() {
            let what = match failure.blame {
                Blame::NameServer => "the name server",
                Blame::Proxy => "the proxy",
                Blame::Host | Blame::Network => "the network",
            };
            tracing::warn!("waiting for {what}: {}", failure.message);
        }
        let (first, _) = *span.insert((first.unwrap_or(now), now));
        failure.has_worked || now - first < DOUBTFUL_WAIT
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fetch::ErrorCode;

    #[test]
    fn only_what_has_worked_is_waited_for_at_length() {
        let (mut outages, at) = (Outages::default(), Duration::from_secs);
        let failure = |blame, worked| Failure::new(ErrorCode::Dns, "").blamed_on(blame, worked);
        let [names, proxy] = [failure(Blame::NameServer, false), failure(Blame::Proxy, true)];
        assert!(outages.record_failure(&names, at(1)) && outages.record_failure(&proxy, at(2)));
        assert!(!outages.record_failure(&names, at(60)) && outages.record_failure(&proxy, at(90)));
        assert_eq!(outages.longest(), at(88));
        outages.record_answer();
        assert_eq!(outages.longest(), at(59));
        assert!(outages.record_failure(&names, at(999)));
    }
}

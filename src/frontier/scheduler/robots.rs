//! Each origin's robots.txt. Asking for it is also how the crawl checks that a host is still up.

use std::time::Duration;

use super::{Next, Scheduler, Sitemaps};
use crate::crawl::Error;
use crate::fetch::{ErrorCode, Failure, RetryDecision};
use crate::frontier::host::HostId;
use crate::frontier::host_state::KnownRobots;
use crate::frontier::request::{RequestResult, RobotsAnswer, RobotsJob};
use crate::link::Parts;
use crate::parse::Robots;

/// RFC 9309 asks for at least five, and lets a crawler take the file for absent after that.
const MAX_REDIRECTS: u32 = 10;

impl Scheduler {
    /// Takes the answer to a [`Next::Robots`].
    pub fn record_robots(
        &mut self,
        result: &RequestResult,
        mut job: RobotsJob,
        answer: Result<RobotsAnswer, Failure>,
        now: Duration,
    ) -> Result<Option<Sitemaps>, Error> {
        // Otherwise the request only checks that the host is up, which any answer shows.
        let is_read = self.settings.politeness.robots || self.is_only_for_sitemaps(&job);
        let mut failure = match answer {
            Ok(RobotsAnswer::Moved(url)) if is_read && job.redirects < MAX_REDIRECTS => {
                let next = self.host_of(Parts::of(&url))?;
                (job.moved_to, job.redirects) = (Some(self.targets.put(&url)?), job.redirects + 1);
                self.hosts[next].urgent.push_back(job);
                self.refresh(next);
                return Ok(None);
            }
            Ok(RobotsAnswer::Rules(robots)) => return self.learn_robots(&job, robots, now),
            Err(failure) if is_read || failure.status.is_none() => failure,
            Ok(RobotsAnswer::Moved(_)) | Err(_) => {
                return self.learn_robots(&job, Robots::default(), now);
            }
        };
        match self.retries_after(result.host, &failure, result.retry_after, &mut job.failures, now)
        {
            RetryDecision::GiveUp => {
                if failure.status.is_some() {
                    failure.code = ErrorCode::HttpStatus;
                    failure.message.insert_str(0, "robots.txt: ");
                }
                return self.robots_unreachable(&job, failure, now);
            }
            RetryDecision::AwaitNetwork(_) => {
                for task in &mut self.hosts[job.owner].again {
                    task.pending_failure.take().inspect(|_| task.failures = 0);
                }
            }
            RetryDecision::AtOnce | RetryDecision::After(_) => {}
        }
        self.hosts[result.host].urgent.push_front(job);
        Ok(None)
    }

    pub(super) fn needs_robots(&self, host: HostId, https: bool, now: Duration) -> bool {
        let known = self.hosts[host].state.robots[usize::from(https)];
        let is_wanted = self.settings.politeness.robots || self.settings.sitemaps;
        is_wanted && !known.is_some_and(|known| known.is_fresh(now))
    }

    /// The line of robots.txt that bars `url`, in words.
    pub(super) fn barring_rule(
        &mut self,
        host: HostId,
        url: Parts<'_>,
    ) -> Result<Option<String>, Error> {
        let known = self.hosts[host].state.robots[usize::from(url.https)];
        let Some(rules) = known.and_then(|known| known.rules) else { return Ok(None) };
        let rule = self.robots.get(rules)?.disallowed_by(url.path_and_query);
        Ok(rule.map(|rule| {
            format!("{}/robots.txt line {}: Disallow: {}", url.origin(), rule.line, rule.pattern)
        }))
    }

    /// Holds the host's pages back until it has answered for its robots.txt.
    pub(super) fn ask_for_robots(&mut self, owner: HostId, https: bool, failures: u32) {
        let host = &mut self.hosts[owner];
        if !std::mem::replace(&mut host.state.awaits_robots, true) {
            host.urgent.push_back(RobotsJob {
                owner,
                https,
                moved_to: None,
                redirects: 0,
                failures,
            });
        }
    }

    /// Asks once for robots.txt, to see whether the host is up.
    pub(super) fn check_host(&mut self, host: HostId, https: bool) {
        self.ask_for_robots(host, https, self.settings.retries.retries);
    }

    pub(super) fn decide_robots(
        &mut self,
        host: HostId,
        job: RobotsJob,
        now: Duration,
    ) -> Result<Next, Error> {
        let url = match job.moved_to {
            Some(target) => self.targets.get(target)?,
            None => self.origin(&job) + "/robots.txt",
        };
        let https = Parts::of(&url).https;
        if self.begin_lookup(host, https, now) {
            self.hosts[host].urgent.push_front(job);
            return Ok(Next::Lookup(host));
        }
        let state = &self.hosts[host].state;
        let failure = match (self.down.cause(&state.health), state.location.barred_address(https)) {
            (Some(cause), _) => cause.clone(),
            (None, Some(address)) => {
                let message = format!("robots.txt leads to the private address {address}");
                Failure::new(ErrorCode::Connect, message)
            }
            (None, None) => return Ok(Next::Robots(self.start(host, url), job)),
        };
        Ok(self.robots_unreachable(&job, failure, now)?.map_or(Next::Again, Next::Sitemaps))
    }

    fn origin(&self, job: &RobotsJob) -> String {
        format!("{}://{}", if job.https { "https" } else { "http" }, self.hosts[job.owner].name)
    }

    /// Whether robots.txt is asked for its sitemaps alone, so that no page depends on the answer.
    fn is_only_for_sitemaps(&self, job: &RobotsJob) -> bool {
        let known = self.hosts[job.owner].state.robots[usize::from(job.https)];
        self.settings.sitemaps && !self.settings.politeness.robots && known.is_none()
    }

    fn robots_unreachable(
        &mut self,
        job: &RobotsJob,
        failure: Failure,
        now: Duration,
    ) -> Result<Option<Sitemaps>, Error> {
        if self.is_only_for_sitemaps(job) {
            return self.learn_robots(job, Robots::default(), now);
        }
        self.hosts[job.owner].state.awaits_robots = false;
        self.give_up(job.owner, failure, now);
        self.refresh(job.owner);
        Ok(None)
    }

    fn learn_robots(
        &mut self,
        job: &RobotsJob,
        mut robots: Robots,
        now: Duration,
    ) -> Result<Option<Sitemaps>, Error> {
        let named = robots.take_sitemaps();
        let sitemaps = self.settings.sitemaps.then(|| Sitemaps { origin: self.origin(job), named });
        if !self.settings.politeness.robots {
            robots = Robots::default();
        }
        let crawl_delay = robots.crawl_delay().unwrap_or_default();
        let rules = (robots.heap_bytes() > 0).then(|| self.robots.put(robots)).transpose()?;
        let state = &mut self.hosts[job.owner].state;
        state.robots[usize::from(job.https)] =
            Some(KnownRobots { read_at: now, rules, crawl_delay });
        state.awaits_robots = false;
        state.health.record_url(false);
        self.refresh(job.owner);
        Ok(sitemaps)
    }
}

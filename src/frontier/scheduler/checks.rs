//! The requests that a host's pages wait for: robots.txt, which also shows whether the host is still
//! up, and the check for a ban.

use std::time::Duration;

use super::{BanCheck, Check, Next, Obstacle, Scheduler, Sitemaps};
use crate::crawl::Error;
use crate::fetch::{ErrorCode, Failure, MAX_PAUSE, RetryDecision};
use crate::frontier::ban::Witness;
use crate::frontier::health::Pause;
use crate::frontier::host::{Host, HostId};
use crate::frontier::host_state::KnownRobots;
use crate::frontier::request::{RequestResult, RobotsAnswer, RobotsJob, RobotsRules, Task};
use crate::link::Parts;
use crate::spill::RecordId;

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
                self.hosts[next].urgent.push_back(Check::Robots(job));
                self.refresh(next);
                return Ok(None);
            }
            Ok(RobotsAnswer::Rules(robots)) => return self.learn_robots(&job, *robots, now),
            Err(failure) if is_read || failure.status.is_none() => failure,
            Ok(RobotsAnswer::Moved(_)) | Err(_) => {
                return self.learn_robots(&job, RobotsRules::default(), now);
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
            RetryDecision::AwaitOutage(_) => {
                for task in &mut self.hosts[job.owner].again {
                    task.take_pending_failure().inspect(|_| task.failures = 0);
                }
            }
            RetryDecision::AtOnce | RetryDecision::After(_) => {}
        }
        self.hosts[result.host].urgent.push_front(Check::Robots(job));
        Ok(None)
    }

    pub(super) fn needs_robots(&self, host: HostId, https: bool, now: Duration) -> bool {
        let known = self.hosts[host].state.robots[usize::from(https)];
        let is_wanted = self.settings.politeness.robots || self.settings.sitemaps;
        is_wanted && !known.is_some_and(|known| known.is_fresh(self.hosts[host].pace.delay, now))
    }

    /// The line of robots.txt that bars `url`, in words.
    pub(super) fn barring_rule(
        &mut self,
        host: HostId,
        url: Parts<'_>,
    ) -> Result<Option<String>, Error> {
        let known = self.hosts[host].state.robots[usize::from(url.https)];
        let Some(rules) = known.and_then(|known| known.rules) else { return Ok(None) };
        let rule = self.robots.disallowed_by(rules, url.path_and_query)?;
        Ok(rule.map(|(line, pattern)| {
            format!("{}/robots.txt line {line}: Disallow: {pattern}", url.origin())
        }))
    }

    /// Holds the host's pages back until it has answered for its robots.txt.
    pub(super) fn ask_for_robots(&mut self, owner: HostId, https: bool, failures: u32) {
        let host = &mut self.hosts[owner];
        if !std::mem::replace(&mut host.state.awaits_robots, true) {
            let job = RobotsJob { owner, https, moved_to: None, redirects: 0, failures };
            host.urgent.push_back(Check::Robots(job));
        }
    }

    /// Asks once for robots.txt, to see whether the host is up.
    pub(super) fn check_host(&mut self, host: HostId, https: bool) {
        self.ask_for_robots(host, https, self.settings.retries.retries);
    }

    pub(super) fn decide_check(
        &mut self,
        host: HostId,
        check: Check,
        now: Duration,
    ) -> Result<Next, Error> {
        let url = match &check {
            Check::Robots(RobotsJob { moved_to: Some(url), .. })
            | Check::Ban(BanCheck { url, .. }) => self.targets.get(*url)?,
            Check::Robots(job) => self.origin(job) + "/robots.txt",
        };
        let https = Parts::of(&url).https;
        if let Some(first) = self.obstacle(host, https, now) {
            self.hosts[host].urgent.push_front(check);
            return Ok(if first == Obstacle::Lookup { Next::Lookup(host) } else { Next::Again });
        }
        let state = &self.hosts[host].state;
        let failure = match (self.down.cause(&state.health), state.location.barred_address(https)) {
            (Some(cause), _) => cause.clone(),
            (None, Some(address)) => {
                let message = format!("robots.txt leads to the private address {address}");
                Failure::new(ErrorCode::Connect, message)
            }
            (None, None) => {
                let request = self.start(host, url, now);
                return Ok(match check {
                    Check::Robots(job) => Next::Robots(request, job),
                    Check::Ban(check) => Next::BanCheck(request, check),
                });
            }
        };
        let Check::Robots(job) = check else {
            self.hosts[host].state.refusals.abandon();
            return Ok(Next::Again);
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
        mut failure: Failure,
        now: Duration,
    ) -> Result<Option<Sitemaps>, Error> {
        if self.is_only_for_sitemaps(job) {
            return self.learn_robots(job, RobotsRules::default(), now);
        }
        self.hosts[job.owner].state.awaits_robots = false;
        if job.moved_to.is_some() && failure.is_no_such_name() {
            failure.is_final = false;
            failure.message.insert_str(0, "robots.txt redirects to another host: ");
        }
        self.give_up(job.owner, failure, now);
        self.refresh(job.owner);
        Ok(None)
    }

    fn learn_robots(
        &mut self,
        job: &RobotsJob,
        mut robots: RobotsRules,
        now: Duration,
    ) -> Result<Option<Sitemaps>, Error> {
        let named = std::mem::take(&mut robots.sitemaps);
        let sitemaps = self.settings.sitemaps.then(|| Sitemaps { origin: self.origin(job), named });
        let RobotsRules { blocks: (index, bytes), crawl_delay, .. } =
            if self.settings.politeness.robots { robots } else { RobotsRules::default() };
        let rules = (!bytes.is_empty()).then(|| self.robots.put(index, bytes)).transpose()?;
        let Host { name, state, .. } = &mut self.hosts[job.owner];
        let is_news = crawl_delay > state.crawl_delay();
        state.robots[usize::from(job.https)] =
            Some(KnownRobots { read_at: now, rules, crawl_delay });
        state.awaits_robots = false;
        state.health.record_url(false);
        let (chosen, _) = self.politeness.pace(state.configured, state.traits());
        if crawl_delay > chosen.max(MAX_PAUSE) {
            let seconds = crawl_delay.as_secs();
            let message = format!(
                "its robots.txt asks for {seconds} s between requests; to wait that long, set \
                 delay = \"{seconds}s\" in its [hosts] table"
            );
            let failure = Failure::new(ErrorCode::HttpStatus, message);
            self.down.add_for_run(name, &mut state.health, failure, now);
        } else if crawl_delay > chosen && is_news {
            self.warnings.of_wait(name, "in its robots.txt for a delay of", crawl_delay);
        }
        self.refresh(job.owner);
        Ok(sitemaps)
    }

    /// The latest URL of a host that worked.
    pub fn witness(&self, host: HostId) -> Option<Witness> {
        self.hosts[host].state.refusals.witness()
    }

    /// Takes a URL that worked in an earlier run.
    pub fn add_witness(&mut self, url: Parts<'_>, witness: Witness) -> Result<(), Error> {
        let host = self.host_of(url)?;
        self.hosts[host].state.refusals.record_success(witness, Duration::ZERO);
        Ok(())
    }

    /// Takes the URL of a request that worked.
    pub fn record_success(&mut self, result: &RequestResult, worked: Witness) {
        let Host { state, again, .. } = &mut self.hosts[result.host];
        again.extend(state.refusals.record_success(worked, result.started));
    }

    /// Keeps a task whose `answer` may be a ban's, until that is known. `witness` is a URL of the
    /// same host that worked.
    pub fn hold(
        &mut self,
        host: HostId,
        mut task: Task,
        answer: RecordId,
        witness: String,
        now: Duration,
    ) -> Result<(), Error> {
        task.details().held = Some(answer);
        let witness = self.targets.put(&witness)?;
        let Host { state, again, .. } = &mut self.hosts[host];
        again.extend(state.refusals.hold(task, witness, now));
        Ok(())
    }

    /// Takes the answer to a [`Next::BanCheck`], which is whether it was refused.
    pub fn record_ban_check(
        &mut self,
        result: &RequestResult,
        mut check: BanCheck,
        answer: Result<bool, Failure>,
        now: Duration,
    ) {
        let host = result.host;
        let Host { name, state, again, pace, .. } = &mut self.hosts[host];
        match answer {
            Ok(false) => {
                let released = state.refusals.record_check_passed(result.started);
                return released.into_iter().rev().for_each(|task| again.push_front(task));
            }
            Ok(true) => {
                let (checks, refused) = state.refusals.record_check_refused();
                refused.into_iter().rev().for_each(|task| again.push_front(task));
                if checks == 1 {
                    self.warnings.of_ban(name);
                }
                match self.settings.retries.pause_after_ban(checks, pace.delay) {
                    Some(pause) => state.health.pause_until(now + pause, Pause::Ban),
                    None => self.give_up(host, ban(result), now),
                }
                self.obey_retry_after(host, result.retry_after, now);
            }
            Err(failure) => {
                if !self.retries_after(host, &failure, None, &mut check.failures, now).is_retry() {
                    self.give_up(host, failure, now);
                }
            }
        }
        self.hosts[host].urgent.push_front(Check::Ban(check));
    }
}

fn ban(result: &RequestResult) -> Failure {
    let answer = match result.answer {
        Some((status @ 400.., _)) => status.to_string(),
        _ => "a challenge".to_owned(),
    };
    let message = format!(
        "it has banned the crawl, and answers with {answer} for a page that it served before; try \
         later with a longer delay, or ask its owner"
    );
    Failure::new(ErrorCode::HttpStatus, message)
}

//! Decides what may be requested when. It takes the time and what has happened, and gives decisions.

mod checks;
#[cfg(test)]
mod simulation;
mod waits;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::census::Census;
use super::health::{DownHost, DownHosts, Pause};
use super::host::{Gate, Host, HostId, Pace, Work};
use super::host_state::{HostState, Location, Reach};
use super::host_store::HostStore;
use super::host_table::HostTable;
use super::lanes::{Lane, Room};
use super::options::PolitenessOptions;
use super::outage::Outages;
use super::politeness::{HostPace, Politeness};
use super::request::{Promptness, RequestResult, RobotsJob, ScheduledRequest, Task};
use super::robots_cache::RobotsCache;
use crate::crawl::Error;
use crate::disk::PinnedPath;
use crate::fetch::{
    Blame, ErrorCode, Failure, NextUse, Request, RetryDecision, RetryPolicy, literal_addresses,
};
use crate::link::{Parts, Priority, Reason, Role};
use crate::spill::{RecordFile, RecordId};
use crate::urldb::UrlId;
use waits::Warnings;

/// Whether a proxy resolves a host's name, for https or else for http.
pub type ResolvedByProxy = Box<dyn Fn(bool, &str) -> bool + Send>;

/// The settings that the schedule depends on.
pub struct SchedulerSettings {
    pub politeness: PolitenessOptions,
    /// By `host` or `host:port`.
    pub hosts: BTreeMap<String, HostPace>,
    pub retries: RetryPolicy,
    pub max_pages_per_host: Option<u64>,
    /// robots.txt is wanted for its sitemaps, whether or not it is obeyed.
    pub sitemaps: bool,
    pub is_resolved_by_proxy: ResolvedByProxy,
}

/// The scheduler's share of memory, and where it keeps what does not fit.
pub struct SchedulerSizes {
    pub hosts: usize,
    pub host_index_bytes: u64,
    pub robots_bytes: usize,
    pub scratch: Arc<PinnedPath>,
    pub hash_seed: u64,
}

/// What to do next.
#[derive(Debug)]
pub enum Next {
    /// It is this URL's turn: read it, and ask [`Scheduler::decide`].
    Url(HostId, Task),
    Robots(ScheduledRequest, RobotsJob),
    BanCheck(ScheduledRequest, BanCheck),
    /// Look the host up, and tell [`Scheduler::record_lookup`].
    Lookup(HostId),
    Sitemaps(Sitemaps),
    /// Something was settled without a request; ask again.
    Again,
    /// No job may start now. If a host waits only for time: until when.
    Wait(Option<Duration>),
}

/// What to do with a URL whose turn it is.
#[derive(Debug)]
pub enum Decision {
    Request(ScheduledRequest, Task),
    /// Look its host up first. The URL keeps its place.
    Lookup,
    /// With the rule in words, where there is more to say.
    Skip(Reason, Option<String>),
    Fail(Failure),
    /// Its answer, which [`Scheduler::hold`] was given, is no ban's. Record it.
    Release(Task, RecordId),
    /// It stays queued. The scheduler gives it again, unless its host is down.
    Later,
}

/// The sitemaps that an origin's robots.txt names, unresolved. It may name none.
#[derive(Debug)]
pub struct Sitemaps {
    pub origin: String,
    pub named: Vec<String>,
}

/// A request for a page that worked, to see whether the host now refuses it.
#[derive(Debug)]
pub struct BanCheck {
    url: RecordId,
    failures: u32,
}

/// A request that a host's pages wait for.
#[derive(Debug)]
enum Check {
    Robots(RobotsJob),
    Ban(BanCheck),
}

type ScheduledHost = Host<HostState, Check, Task>;

pub struct Scheduler {
    hosts: HostTable<HostState, Check, Task>,
    evicted: HostStore,
    robots: RobotsCache,
    /// The URLs of checks, and of redirects that wait for their host's turn.
    targets: RecordFile<String>,
    politeness: Politeness,
    down: DownHosts,
    outages: Outages,
    warnings: Warnings,
    /// As the latest call of [`Self::next`] had it.
    room: Room,
    /// Any host may have seen a request until then.
    earlier_requests: Option<Duration>,
    settings: SchedulerSettings,
}

impl Scheduler {
    pub fn new(mut settings: SchedulerSettings, sizes: SchedulerSizes) -> Self {
        let scratch = || Arc::clone(&sizes.scratch);
        Self {
            hosts: HostTable::new(sizes.hosts, settings.politeness.address_concurrency, scratch()),
            evicted: HostStore::new(&sizes.scratch, sizes.host_index_bytes, sizes.hash_seed),
            robots: RobotsCache::new(scratch(), sizes.robots_bytes),
            targets: RecordFile::new(scratch()),
            politeness: Politeness::new(&settings.politeness, std::mem::take(&mut settings.hosts)),
            down: DownHosts::default(),
            outages: Outages::default(),
            warnings: Warnings::default(),
            room: Room::default(),
            earlier_requests: None,
            settings,
        }
    }

    /// Makes each host's first request wait its delay from `now`, since an earlier run may have
    /// asked it a moment ago.
    pub fn assume_requests_until(&mut self, now: Duration) {
        self.earlier_requests = Some(now);
    }

    /// Whether a URL of another host may be pushed.
    pub fn has_room(&self) -> bool {
        self.hosts.has_room()
    }

    /// Whether no host has work, waiting or in flight.
    pub fn is_drained(&self) -> bool {
        self.hosts.is_drained()
    }

    /// How many hosts are down, and the first few.
    pub fn down_hosts(&self) -> (u64, &[DownHost]) {
        self.down.summary()
    }

    /// Returns whether hosts that were down may be asked again. Their URLs must be pushed anew.
    pub fn begin_retry_pass(&mut self) -> bool {
        self.down.begin_retry_pass()
    }

    /// For how long the network, the name servers or the proxy have been failing.
    pub fn outage_lasted(&self) -> Duration {
        self.outages.longest()
    }

    pub fn census(&self, now: Duration) -> Census {
        let mut census = Census::default();
        for host in self.hosts.busy_hosts() {
            let is_address_full = || self.hosts.is_address_full(&host.pace);
            let limiter = waits::limiter(host, &self.politeness, is_address_full, now);
            census.add(limiter, host.urls(), waits::least_time(host, now));
        }
        census
    }

    /// Whether a lookup of the host's name has failed before the one that is asked for.
    pub fn is_lookup_retry(&self, host: HostId) -> bool {
        self.hosts[host].state.failed_lookups > 0
    }

    /// A host's name, with its port unless that is the default.
    pub fn authority(&self, host: HostId) -> &str {
        &self.hosts[host].name
    }

    /// Queues a URL.
    pub fn push(
        &mut self,
        id: UrlId,
        url: Parts<'_>,
        role: Role,
        priority: Priority,
    ) -> Result<(), Error> {
        let host = self.host_of(url)?;
        self.hosts[host].state.has_own_pages |= role != Role::Check;
        self.hosts.push(host, id, priority)?;
        self.refresh(host);
        Ok(())
    }

    /// Counts a record that the host of `url` already has toward `max_pages_per_host`, or with -1
    /// one that it has lost.
    pub fn count_pages(&mut self, url: Parts<'_>, change: i64) -> Result<(), Error> {
        if self.settings.max_pages_per_host.is_some() {
            let host = self.host_of(url)?;
            let pages = &mut self.hosts[host].state.pages;
            *pages = pages.saturating_add_signed(change);
        }
        Ok(())
    }

    /// The next thing to do for which there is `room`.
    pub fn next(&mut self, now: Duration, room: Room) -> Result<Next, Error> {
        self.room = room;
        let Some(host) = self.hosts.next(now, room) else {
            return Ok(Next::Wait(self.hosts.first_timer()));
        };
        let next = match self.hosts.take(host)? {
            Some(Work::Again(task)) => return Ok(Next::Url(host, task)),
            Some(Work::Fresh(id)) => return Ok(Next::Url(host, Task { id, ..Task::default() })),
            Some(Work::Urgent(check)) => self.decide_check(host, check, now)?,
            None => Next::Again,
        };
        self.refresh(host);
        Ok(next)
    }

    /// The URL that a task has been redirected to in place, if it has.
    pub fn inline_target(&self, task: &Task) -> Result<Option<String>, Error> {
        Ok(task.inline_redirect().map(|(target, _)| self.targets.get(target)).transpose()?)
    }

    /// Whether no retry would follow a failure of this task's next request.
    pub fn is_last_attempt(&self, task: &Task) -> bool {
        self.settings.retries.is_last_attempt(task.failures)
    }

    /// Answers a [`Next::Url`]. `url` is the task's [`Self::inline_target`], or else its own.
    pub fn decide(
        &mut self,
        host: HostId,
        task: Task,
        url: Parts<'_>,
        role: Role,
        now: Duration,
    ) -> Result<Decision, Error> {
        let decision = self.decide_url(host, task, url, role, now);
        self.refresh(host);
        decision
    }

    fn decide_url(
        &mut self,
        host: HostId,
        mut task: Task,
        url: Parts<'_>,
        role: Role,
        now: Duration,
    ) -> Result<Decision, Error> {
        if let Some(held) = task.take_held() {
            return Ok(Decision::Release(task, held));
        }
        let pages = self.hosts[host].state.pages;
        if !task.is_counted && self.settings.max_pages_per_host.is_some_and(|max| pages >= max) {
            return Ok(Decision::Skip(Reason::HostLimit, None));
        }
        if let Some(first) = self.obstacle(host, url.https, now) {
            self.hosts[host].again.push_front(task);
            return Ok(if first == Obstacle::Lookup { Decision::Lookup } else { Decision::Later });
        }
        let state = &self.hosts[host].state;
        if let Some(address) = state.location.barred_address(url.https) {
            let rule = format!("{} is at {address}", url.host());
            return Ok(Decision::Skip(Reason::PrivateAddress, Some(rule)));
        }
        match (self.down.cause(&state.health), task.take_pending_failure()) {
            // A link to a dead host is a result; a page on one waits for it.
            (Some(cause), _) if cause.is_no_such_name() || role < Role::Page && is_dead(cause) => {
                return Ok(Decision::Fail(cause.clone()));
            }
            (Some(_), _) => return Ok(Decision::Later),
            (None, Some(failure)) => return Ok(Decision::Fail(failure)),
            (None, None) => {}
        }
        if self.needs_robots(host, url.https, now) {
            self.hosts[host].again.push_front(task);
            self.ask_for_robots(host, url.https, 0);
            return Ok(Decision::Later);
        }
        if let Some(rule) = self.barring_rule(host, url)? {
            return Ok(Decision::Skip(Reason::Robots, Some(rule)));
        }
        self.hosts[host].state.pages += u64::from(!std::mem::replace(&mut task.is_counted, true));
        Ok(Decision::Request(self.start(host, url.url.to_owned(), now), task))
    }

    /// Takes the answer to a lookup that was asked for.
    pub fn record_lookup(&mut self, host: HostId, found: Result<Reach, Failure>, now: Duration) {
        let Host { name, state, .. } = &mut self.hosts[host];
        let mut failures = std::mem::take(&mut state.failed_lookups);
        (state.awaits_lookup, state.wants_lookup) = (false, false);
        if state.location.has_name() && found.as_ref().err().is_none_or(|it| it.is_final) {
            self.outages.record_lookup();
        }
        match found {
            Ok(reach) => state.location.set(name, reach, now),
            // Addresses that worked are a better guess than none.
            Err(_) if !state.location.addresses().is_empty() => state.location.keep(now),
            Err(failure) => {
                if self.retries_after(host, &failure, None, &mut failures, now).is_retry() {
                    let state = &mut self.hosts[host].state;
                    (state.failed_lookups, state.wants_lookup) = (failures, true);
                } else {
                    self.give_up(host, failure, now);
                }
            }
        }
        self.refresh(host);
    }

    /// Starts a host's delay: by `at`, its server had the latest request.
    pub fn record_arrival(&mut self, host: HostId, at: Duration) {
        self.hosts.seen(host, at);
        self.hosts.update(host);
    }

    /// Takes the status of a request. It comes first among the calls about that request.
    pub fn record_response(&mut self, result: &RequestResult, now: Duration) {
        let health = &mut self.hosts[result.host].state.health;
        if let Some((status, took)) = result.answer {
            health.record_answer(status, took);
            self.outages.record_answer();
            self.down.record_answer(now);
        }
        match result.promptness {
            Promptness::GaveWay => health.set_slow(true),
            Promptness::Prompt if result.answer.is_some() => health.set_slow(false),
            Promptness::Prompt | Promptness::Stalled => {}
        }
    }

    /// Takes a page's failure. Returns the task if the failure is final, and else keeps it queued.
    pub fn record_failure(
        &mut self,
        result: &RequestResult,
        mut task: Task,
        https: bool,
        failure: &Failure,
        now: Duration,
    ) -> Option<Task> {
        let host = result.host;
        match self.retries_after(host, failure, result.retry_after, &mut task.failures, now) {
            RetryDecision::GiveUp if failure.blame != Blame::Host => {
                self.give_up(host, failure.clone(), now);
            }
            // A certificate is the whole host's.
            RetryDecision::GiveUp if failure.code == ErrorCode::Tls && failure.is_final => {
                self.give_up(host, failure.clone(), now);
            }
            RetryDecision::GiveUp if failure.status.is_some() || failure.is_final => {
                return Some(task);
            }
            // Nothing came back, and only the host can show whether the fault is the URL's.
            RetryDecision::GiveUp => {
                task.details().pending_failure = Some(failure.clone());
                self.check_host(host, https);
            }
            RetryDecision::AtOnce | RetryDecision::After(_) | RetryDecision::AwaitOutage(_) => {}
        }
        self.repeat(host, task);
        None
    }

    /// Takes a page's answer, which `has_failed` if its status is one that is retried.
    pub fn record_answer(
        &mut self,
        result: &RequestResult,
        https: bool,
        has_failed: bool,
        now: Duration,
    ) {
        self.obey_retry_after(result.host, result.retry_after, now);
        if self.hosts[result.host].state.health.record_url(has_failed) {
            self.check_host(result.host, https);
        }
    }

    /// Queues a task again on the host whose request has just ended.
    pub fn repeat(&mut self, host: HostId, task: Task) {
        self.hosts[host].again.push_back(task);
    }

    /// Makes `target` the next request of a task.
    pub fn follow_inline(&mut self, mut task: Task, target: String) -> Result<(), Error> {
        let hop = (self.targets.put(&target)?, task.inline_redirects() + 1);
        task.details().inline_redirect = Some(hop);
        self.resume(task, Parts::of(&target))
    }

    /// Makes a task the next of the host of `url`.
    pub fn resume(&mut self, task: Task, url: Parts<'_>) -> Result<(), Error> {
        let host = self.host_of(url)?;
        self.hosts[host].again.push_front(task);
        self.refresh(host);
        Ok(())
    }

    /// Ends a request. It comes last, since until then the request keeps its host from eviction.
    pub fn finish(&mut self, result: &RequestResult) {
        result.arrived.inspect(|&at| self.hosts.seen(result.host, at));
        self.hosts.finish(result.host, result.slot);
        self.refresh(result.host);
    }

    /// The host of `url`, brought into the table if it is not there.
    fn host_of(&mut self, url: Parts<'_>) -> Result<HostId, Error> {
        if let Some(host) = self.hosts.find(url.authority) {
            return Ok(host);
        }
        let (state, last_seen) = self.evicted.get(url.authority)?.unwrap_or_else(|| {
            let literal = literal_addresses(url.host()).map(|addresses| addresses[0]);
            let by_proxy =
                [false, true].map(|https| (self.settings.is_resolved_by_proxy)(https, url.host()));
            let state = HostState {
                location: Location::new(url.authority, literal, by_proxy),
                configured: self.politeness.configured(url),
                wants_lookup: literal.is_none() && !by_proxy[usize::from(url.https)],
                ..HostState::default()
            };
            (state, self.earlier_requests)
        });
        let (host, idle) =
            self.hosts.add(Host::new(url.authority, Pace { last_seen, ..Pace::default() }, state));
        if let Some(idle) = idle {
            self.evicted.put(&idle.name, &(idle.state, idle.pace.last_seen))?;
        }
        Ok(host)
    }

    /// What must come before a host's next request. A lookup is taken as begun.
    fn obstacle(&mut self, host: HostId, https: bool, now: Duration) -> Option<Obstacle> {
        let state = &mut self.hosts[host].state;
        let is_down = self.down.cause(&state.health).is_some();
        let needs_lookup = !is_down && state.location.needs_lookup(https, now);
        state.wants_lookup = needs_lookup && state.location.has_name();
        let lane = if state.wants_lookup { state.lookup_lane() } else { state.request_lane() };
        if !is_down && !state.location.is_barred() && !self.room.is_open(lane) {
            return Some(Obstacle::NoRoom);
        }
        state.awaits_lookup = needs_lookup;
        needs_lookup.then_some(Obstacle::Lookup)
    }

    /// Counts a request to a host as begun.
    fn start(&mut self, host: HostId, url: String, now: Duration) -> ScheduledRequest {
        let slot = self.hosts.start(host);
        let is_doubtful = self.hosts[host].urls() == 1;
        let Host { state, pace, .. } = &mut self.hosts[host];
        state.last_request = now;
        let request = Request {
            url,
            addresses: state.location.addresses().to_vec(),
            slot,
            next_use: NextUse { delay: pace.delay, is_doubtful },
            mode: state.mode,
            secrets: None,
        };
        ScheduledRequest {
            host,
            request,
            started: now,
            address_concurrency: pace.concurrency.max(self.settings.politeness.address_concurrency),
            report_arrival: pace.concurrency > 1 && !pace.delay.is_zero(),
            is_slow: state.health.is_slow(),
        }
    }

    /// Counts a failure in `failures` and pauses the host, as the retry policy decides.
    fn retries_after(
        &mut self,
        host: HostId,
        failure: &Failure,
        retry_after: Option<Duration>,
        failures: &mut u32,
        now: Duration,
    ) -> RetryDecision {
        let Host { state: HostState { health, mode, location, .. }, pace, .. } =
            &mut self.hosts[host];
        failure.next_mode.inspect(|&next| mode.merge(next));
        let decision =
            self.settings.retries.decide(failure, failures, pace.delay, health.has_answered());
        match decision {
            RetryDecision::AtOnce => return decision,
            RetryDecision::AwaitOutage(pause) if self.outages.record_failure(failure, now) => {
                health.pause_until(now + pause, Pause::Outage(failure.blame));
                return decision;
            }
            RetryDecision::AwaitOutage(_) => return RetryDecision::GiveUp,
            RetryDecision::After(pause) => health.pause_until(now + pause, Pause::BackOff),
            RetryDecision::GiveUp => {}
        }
        match failure.code {
            ErrorCode::Connect => location.expire(),
            ErrorCode::Timeout => health.set_slow(true),
            _ => {}
        }
        self.obey_retry_after(host, retry_after, now);
        decision
    }

    fn obey_retry_after(&mut self, host: HostId, wait: Option<Duration>, now: Duration) {
        let Host { name, state, .. } = &mut self.hosts[host];
        match wait.map(RetryPolicy::accept_pause) {
            None => {}
            Some(Ok(pause)) => {
                self.warnings.of_wait(name, "for a pause of", pause);
                state.health.pause_until(now + pause, Pause::BackOff);
            }
            Some(Err(failure)) => self.down.add_for_run(name, &mut state.health, failure, now),
        }
    }

    /// Leaves a host alone. Its pages stay queued.
    fn give_up(&mut self, host: HostId, failure: Failure, now: Duration) {
        let Host { name, state, .. } = &mut self.hosts[host];
        self.down.add(name, &mut state.health, failure, now);
    }

    /// Works out a host's pace and gate from its state. After this an idle host may be evicted.
    fn refresh(&mut self, id: HostId) {
        let host = &mut self.hosts[id];
        let is_last = host.urls() == 0;
        let Host { state, pace, gate, urgent, .. } = host;
        if let Some(url) = state.refusals.begin_check(is_last) {
            urgent.push_back(Check::Ban(BanCheck { url, failures: 0 }));
        }
        *pace = if self.down.cause(&state.health).is_some() || state.location.is_barred() {
            // No request will be made, so there is nothing to wait for.
            Pace { concurrency: u32::MAX, last_seen: pace.last_seen, ..Pace::default() }
        } else {
            let (delay, concurrency) = self.politeness.pace(state.configured, state.traits());
            let lane = if state.wants_lookup { state.lookup_lane() } else { state.request_lane() };
            Pace {
                delay: delay.max(state.crawl_delay()).max(state.health.throttle_delay()),
                concurrency,
                last_seen: pace.last_seen,
                paused_until: state.health.paused().0,
                server: Some(state.location.server()),
                lane,
                is_favoured: lane == Lane::Slow && state.health.has_answered(),
            }
        };
        *gate = match (state.awaits_lookup, state.awaits_robots || state.refusals.is_checking()) {
            (true, _) => Gate::Closed,
            (false, true) => Gate::UrgentOnly,
            (false, false) => Gate::Open,
        };
        self.hosts.update(id);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    Lookup,
    /// The host was in the wrong lane for what it needs.
    NoRoom,
}

/// Whether a host that is down for this cause cannot be reached by anyone.
fn is_dead(cause: &Failure) -> bool {
    cause.blame == Blame::Host && cause.code != ErrorCode::HttpStatus
}

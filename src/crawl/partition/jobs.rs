//! Turns the scheduler's decisions into jobs, and the outcomes of jobs into records.

use std::net::IpAddr;
use std::time::Duration;

use super::Partition;
use crate::config::Pending;
use crate::crawl::admission::{Retries, needs_refetch};
use crate::crawl::driven::{Driven, Step};
use crate::crawl::error::Error;
use crate::crawl::job::{
    LookupJob, Outcome, PageJob, QueuedUrl, RequestKind, RequestOutcome, Work, WorkResult,
};
use crate::crawl::refill::Refill;
use crate::crawl::slow_lane::Ticket;
use crate::crawl::stats::Progress;
use crate::fetch::{ErrorCode, Failure, literal_addresses};
use crate::frontier::{
    Census, Decision, HostId, Next, RequestResult, Room, ScheduledRequest, Task, Witness,
};
use crate::link::{Parts, Role, Via};
use crate::output::{Page, Record};
use crate::process::{FoundLinks, PageResult, PageSpec, Redirect};
use crate::urldb::{Candidate, Note, State, UrlEntry, UrlId, UrlStatus};
use crate::visited::Fingerprint;

/// Redirects that are followed in place before they count as a loop.
const MAX_INLINE_REDIRECTS: u32 = 10;
/// The hosts whose bans a resume is told of.
const MAX_WITNESSES: usize = 1024;
/// The journal keeps no more of the rule for which a URL was skipped.
const MAX_RULE: usize = 64 << 10;

impl Driven for Partition {
    fn progress(&self) -> Progress {
        let (pages, bytes) = self.written;
        Progress { urls: self.urls.counts(), pages, bytes, ..Progress::default() }
    }

    fn refill(&mut self) -> Result<bool, Error> {
        if self.urls.counts().queued == 0 || self.scheduler.is_drained() {
            self.look_up_deferred()?;
        }
        if self.is_swept() && self.needs_rejudging() {
            _ = self.rejudge(&Retries::default())?;
        }
        let urls = self.urls.table().len();
        if self.urls.counts().queued == 0 {
            self.refill.skip(urls);
        }
        self.intake().sweep()?;
        Ok(!self.refill.is_at_end(urls) && self.scheduler.has_room()
            || self.is_swept() && self.needs_rejudging())
    }

    fn step(&mut self, now: Duration, room: Room) -> Result<Step, Error> {
        let work = match self.scheduler.next(now, room)? {
            Next::Wait(timer) => return Ok(Step::Wait(timer)),
            Next::Url(host, task) => self.start_url(host, task, now)?,
            Next::Robots(request, job) => Some(self.request(request, RequestKind::Robots(job))?),
            Next::BanCheck(request, check) => {
                Some(self.request(request, RequestKind::BanCheck(check))?)
            }
            Next::Lookup(host) => self.look_up(host, now)?,
            Next::Sitemaps(sitemaps) => self.intake().admit_sitemaps(sitemaps).map(|()| None)?,
            Next::Again => None,
        };
        Ok(work.map_or(Step::Advanced, |work| Step::Start(work.into())))
    }

    fn record_arrival(&mut self, _: u32, host: HostId, at: Duration) {
        self.scheduler.record_arrival(host, at);
    }

    fn handle_outcome(&mut self, outcome: Outcome, now: Duration) -> Result<(), Error> {
        let (request, outcome) = match outcome.result {
            WorkResult::Lookup(job, found) => return self.record_lookup(job.host, found, now),
            WorkResult::Request { result, outcome, .. } => (result, outcome),
        };
        self.scheduler.record_response(&request, now);
        match outcome {
            RequestOutcome::Robots(job, answer) => {
                let (answer, _memory) = match answer {
                    Ok((answer, memory)) => (Ok(answer), memory),
                    Err(failure) => (Err(failure), None),
                };
                if let Some(sitemaps) = self.scheduler.record_robots(&request, job, answer, now)? {
                    self.intake().admit_sitemaps(sitemaps)?;
                }
            }
            RequestOutcome::BanCheck(check, answer) => {
                if answer == Ok(true) && self.manifest.witnesses.len() < MAX_WITNESSES {
                    self.manifest.witnesses.extend(self.scheduler.witness(request.host));
                }
                self.scheduler.record_ban_check(&request, check, answer, now);
            }
            RequestOutcome::Page(job, result) => self.handle_page(&request, job, result, now)?,
        }
        self.scheduler.finish(&request);
        Ok(())
    }

    fn checkpoint_if_due(&mut self) -> Result<Option<Duration>, Error> {
        self.save_if_due()
    }

    fn outage_lasted(&self) -> Duration {
        self.scheduler.outage_lasted()
    }

    fn census(&self, now: Duration) -> Census {
        self.scheduler.census(now)
    }

    fn is_drained(&self) -> bool {
        self.is_swept() && !self.needs_rejudging()
    }

    fn begin_next_round(&mut self) -> bool {
        if self.refill.begin_next_round() {
            return true;
        }
        let is_retrying = self.urls.counts().queued > 0 && self.scheduler.begin_retry_pass();
        if is_retrying {
            self.refill = Refill::default();
        }
        is_retrying
    }

    fn is_finished(&self) -> bool {
        self.urls.counts().queued == 0 && self.deferred.is_empty() && !self.needs_rejudging()
    }
}

impl QueuedUrl {
    fn of(status: UrlStatus, entry: UrlEntry<'_>, revisions: u64) -> Self {
        let State::Queued(role) = status.state else {
            unreachable!("a URL is scheduled once, and only while it is queued");
        };
        Self {
            status,
            role: role.for_body(status.vias.with(entry.via)),
            depth: entry.depth,
            revisions,
        }
    }
}

impl Partition {
    fn is_swept(&self) -> bool {
        self.refill.is_at_end(self.urls.table().len())
            && self.scheduler.is_drained()
            && self.deferred.is_empty()
    }

    /// The answer to a seed can widen the scope in the middle of a run.
    fn needs_rejudging(&self) -> bool {
        self.manifest.pending.contains(&Pending::Rejudge)
    }

    /// Returns the job for a name, and answers for an address at once.
    fn look_up(&mut self, host: HostId, now: Duration) -> Result<Option<Work>, Error> {
        let name = Parts::of(self.scheduler.authority(host)).host();
        match literal_addresses(name) {
            Some(addresses) => self.record_lookup(host, Ok(addresses), now).map(|()| None),
            None => {
                let job = LookupJob { host, is_retry: self.scheduler.is_lookup_retry(host) };
                Ok(Some(Work::Lookup(job, name.to_owned())))
            }
        }
    }

    fn record_lookup(
        &mut self,
        host: HostId,
        found: Result<Vec<IpAddr>, Failure>,
        now: Duration,
    ) -> Result<(), Error> {
        let is_trusted = self.seeds.is_trusted(self.scheduler.authority(host))?;
        let reach = found.map(|addresses| self.context.gate.reach(addresses, is_trusted));
        self.scheduler.record_lookup(host, reach, now);
        Ok(())
    }

    /// The work for a request, with its host's secrets.
    fn request(
        &mut self,
        mut scheduled: ScheduledRequest,
        kind: RequestKind,
    ) -> Result<Work, Error> {
        let url = Parts::of(&scheduled.request.url);
        scheduled.request.secrets =
            self.context.gate.secrets_for(url, || self.seeds.is_seeded(url))?;
        Ok(Work::Request(scheduled, kind, Ticket::default()))
    }

    fn start_url(
        &mut self,
        host: HostId,
        task: Task,
        now: Duration,
    ) -> Result<Option<Work>, Error> {
        let (id, revisions) = (task.id, self.urls.revisions());
        let (target, is_last_attempt) =
            (self.scheduler.inline_target(&task)?, self.scheduler.is_last_attempt(&task));
        let status = self.urls.status(id)?;
        let (entry, referrer) = self.urls.entry_and_referrer(status)?;
        let url = QueuedUrl::of(status, entry, revisions);
        let parts = Parts::of(target.as_deref().unwrap_or(entry.url));
        match self.scheduler.decide(host, task, parts, url.role, now)? {
            Decision::Request(request, task) => {
                let job = PageJob { task, url, https: parts.https };
                let spec = PageSpec {
                    redirected_from: target.is_some().then(|| entry.url.to_owned()),
                    depth: url.depth,
                    referrer: referrer.map(str::to_owned),
                    role: url.role,
                    is_last_attempt,
                };
                return self.request(request, RequestKind::Page(job, spec)).map(Some);
            }
            Decision::Lookup => return self.look_up(host, now),
            Decision::Skip(reason, rule) => {
                let rule = rule.as_deref().map(|rule| &rule[..rule.floor_char_boundary(MAX_RULE)]);
                self.urls.set_state(
                    id,
                    status,
                    State::Skipped(reason),
                    0,
                    rule.map_or(Note::None, Note::Rule),
                )?;
            }
            Decision::Fail(failure) => self.fail(id, url, target, failure)?,
            Decision::Release(task, held) => {
                let requested_url = parts.url.to_owned();
                let (result, requested) = self.held.get(held, || self.context.spool())?;
                if let Some(task) = self.conclude(task, url, requested, result)? {
                    self.scheduler.resume(task, Parts::of(&requested_url))?;
                }
            }
            Decision::Later => {}
        }
        Ok(None)
    }

    /// Brings `url` up to date with the references that have reached it since it was read.
    fn catch_up(&mut self, id: UrlId, url: &mut QueuedUrl) -> Result<(), Error> {
        let revisions = self.urls.revisions();
        if url.revisions != revisions {
            let status = self.urls.status(id)?;
            *url = QueuedUrl::of(status, self.urls.entry(status)?, revisions);
        }
        Ok(())
    }

    fn handle_page(
        &mut self,
        request: &RequestResult,
        job: PageJob,
        result: Result<PageResult, Failure>,
        now: Duration,
    ) -> Result<(), Error> {
        let PageJob { mut task, url: requested, https } = job;
        let (id, mut url) = (task.id, requested);
        self.catch_up(id, &mut url)?;
        let result = match result {
            Ok(result) => result,
            Err(failure) => {
                let Some(task) = self.scheduler.record_failure(request, task, https, &failure, now)
                else {
                    return Ok(());
                };
                let target = self.scheduler.inline_target(&task)?;
                return self.fail(id, url, target, failure);
            }
        };
        if result.redirect.is_none() {
            self.intake().record_answer(url.status)?;
        }
        // Whatever becomes of the page: its thread will not hand these links in again.
        result.links.as_ref().map_or(Ok(()), |links| self.admit_links(links, url))?;
        if let Some(failure) = &result.failure {
            let Some(ended) = self.scheduler.record_failure(request, task, https, failure, now)
            else {
                return Ok(());
            };
            task = ended;
        }
        let is_refused = matches!(result.record.error, Some((ErrorCode::HttpStatus, _)));
        self.scheduler.record_answer(request, https, is_refused, now);
        let requested = (requested.role, requested.depth);
        if result.may_be_refusal
            && let Some(witness) = self.witness_for(request.host, url.status)?
        {
            let held = self.held.put(&result, requested)?;
            return self.scheduler.hold(request.host, task, held, witness, now);
        }
        if !result.may_be_refusal && result.record.status.is_some_and(|it| (200..300).contains(&it))
        {
            self.scheduler.record_success(request, Witness { id, is_page: result.is_plain_page });
        }
        if let Some(task) = self.conclude(task, url, requested, result)? {
            self.scheduler.repeat(request.host, task);
        }
        Ok(())
    }

    /// A URL of this host that worked: the latest, or else the page that linked to `refused`.
    fn witness_for(&mut self, host: HostId, refused: UrlStatus) -> Result<Option<String>, Error> {
        let url = match self.scheduler.witness(host) {
            Some(witness) => {
                let status = self.urls.status(witness.id)?;
                Some(self.urls.entry(status)?.url)
            }
            None => self.urls.entry_and_referrer(refused)?.1,
        };
        let is_own = |url: &&str| Parts::of(url).authority == self.scheduler.authority(host);
        Ok(url.filter(is_own).map(str::to_owned))
    }

    /// Follows an answer's redirect and records it. It was requested for this role and depth.
    /// Returns the task if its URL is now wanted for more, and must be requested again.
    fn conclude(
        &mut self,
        task: Task,
        mut url: QueuedUrl,
        (role, depth): (Role, u32),
        mut result: PageResult,
    ) -> Result<Option<Task>, Error> {
        let id = task.id;
        if let Some(Redirect { url: target, key, priority }) = &result.redirect {
            let hops = MAX_INLINE_REDIRECTS;
            let is_inline = priority.is_some()
                && self.intake().is_followed_inline(url.status, url.role, target, *key, hops)?;
            if is_inline && task.inline_redirects() < hops {
                self.outputs.write_hop(&result)?;
                return self.scheduler.follow_inline(task, target.clone()).map(|()| None);
            }
            let limit = self.context.options.scope.max_redirects;
            let error = if is_inline {
                Some((ErrorCode::RedirectLoop, "the redirects go round in a circle".to_owned()))
            } else {
                self.intake().admit_redirect(url.status, target, *key, *priority)?;
                let is_past_limit = self.urls.entry(url.status)?.chain.len() >= limit;
                is_past_limit.then(|| {
                    (ErrorCode::TooManyRedirects, format!("more than {limit} redirects in a row"))
                })
            };
            error.map_or(Ok(()), |(code, message)| {
                result.record.set_error(code, message, || self.context.spool())
            })?;
        }
        self.catch_up(id, &mut url)?;
        let held = if result.is_plain_page { Role::Sitemap } else { role };
        let is_shallower = self.admission.is_shallower(url.depth, depth);
        if needs_refetch(held, result.record.status.unwrap_or(0), url.role, is_shallower) {
            return Ok(Some(task));
        }
        self.record(id, url.status, held.max(url.role), &result).map(|()| None)
    }

    fn admit_links(&mut self, links: &FoundLinks, page: QueuedUrl) -> Result<(), Error> {
        self.urls.count_repeats(links.repeats);
        links.for_each_block(|block| {
            let new = block.filter(|link| !link.url.is_empty()).map(|link| Candidate {
                url: link.url,
                key: Fingerprint::from_bytes(link.key),
                via: link.via,
                priority: link.priority,
                depth: page.depth.saturating_add(u32::from(link.via != Via::Sitemap)),
            });
            let (mut intake, deferred) = self.intake_and_deferred();
            intake.admit_or_defer(new.collect(), page.status.entry, deferred)?;
            self.save_if_full()
        })
    }

    /// Records a URL that gave no answer. `target` is where redirects in place had led.
    fn fail(
        &mut self,
        id: UrlId,
        url: QueuedUrl,
        target: Option<String>,
        failure: Failure,
    ) -> Result<(), Error> {
        let (entry, referrer) = self.urls.entry_and_referrer(url.status)?;
        let own = entry.url.to_owned();
        let mut page = Page::new(target.unwrap_or_else(|| own.clone()), Some(own), url.depth);
        (page.referrer, page.status) = (referrer.map(str::to_owned), failure.status);
        page.stamp();
        page.set_error(failure.code, failure.message);
        self.intake().record_answer(url.status)?;
        self.record(id, url.status, url.role, &Record::new(page, self.context.spool())?.into())
    }

    /// Writes a URL's outputs and its new state. No checkpoint falls between them.
    fn record(
        &mut self,
        id: UrlId,
        status: UrlStatus,
        role: Role,
        result: &PageResult,
    ) -> Result<(), Error> {
        let record = &result.record;
        let note = match (&record.error, &result.redirect) {
            (Some((code, message)), _) => Note::Error(*code, message),
            (None, Some(Redirect { url, key, priority: Some(_) })) => {
                Note::Redirect { url, key: *key }
            }
            (None, _) if record.truncated => Note::Truncated,
            (None, _) => Note::None,
        };
        let state = if record.has_failed() { State::Failed(role) } else { State::Fetched(role) };
        self.outputs.write(result, status.entry)?;
        self.urls.set_state(id, status, state, record.status.unwrap_or(0), note)?;
        self.manifest.stats.bytes += record.downloaded;
        record.coverage.iter().for_each(|coverage| self.manifest.stats.extraction.add(coverage));
        self.written = (self.written.0 + 1, self.written.1 + record.downloaded);
        Ok(())
    }
}

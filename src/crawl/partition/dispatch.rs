use std::time::Duration;

use super::Partition;
use crate::crawl::job::{Job, PageJob, ScheduledRequest, Task};
use crate::crawl::{Error, Limiter};
use crate::fetch::{ErrorCode, Failure, NextUse, Request};
use crate::frontier::{HostId, Work};
use crate::link::{Parts, Reason, Role};
use crate::output::Page;
use crate::store::State;

/// What came of asking for work.
pub enum Step {
    Start(Job),
    /// Something was settled without a request; ask again.
    Advanced,
    /// No host may be asked now. If one waits only for time: until when, and why.
    Wait(Option<(Duration, Limiter)>),
}

impl Partition {
    /// Does the next thing that may be done now. It writes at most one record.
    pub fn step(&mut self, now: Duration) -> Result<Step, Error> {
        let Some(id) = self.frontier.next(now) else {
            return Ok(Step::Wait(
                self.frontier.first_timer().map(|(due, id)| (due, self.limiter(id, now))),
            ));
        };
        let job = self.plan(id, now)?;
        self.refresh(id);
        Ok(job.map_or(Step::Advanced, Step::Start))
    }

    fn limiter(&self, id: HostId, now: Duration) -> Limiter {
        let (site, delay) = (&self.frontier[id].site, self.frontier[id].pace.delay);
        match () {
            () if self.outage.since().is_some() => Limiter::Outage,
            () if site.paused_until > now => Limiter::BackOff,
            () if delay == self.configured_pace(site).0 => Limiter::Delay(delay),
            () if delay == site.crawl_delay() => Limiter::CrawlDelay(delay),
            () => Limiter::BackOff,
        }
    }

    fn plan(&mut self, id: HostId, now: Duration) -> Result<Option<Job>, Error> {
        match self.frontier.take(id)? {
            None => Ok(None),
            Some(Work::Urgent(job)) => self.plan_robots(id, job, now),
            Some(Work::Again(task)) => self.plan_page(id, task, now),
            Some(Work::Fresh(number)) => {
                self.plan_page(id, Task { number, ..Task::default() }, now)
            }
        }
    }

    fn plan_page(&mut self, id: HostId, task: Task, now: Duration) -> Result<Option<Job>, Error> {
        let mut order = self.order(task)?;
        let url = order.page.final_url.as_ref().unwrap_or(&order.page.url).clone();
        let parts = Parts::of(&url);
        let site = &self.frontier[id].site;
        let is_counted = order.task.is_counted;
        let is_past_limit =
            self.context.options.scope.max_pages_per_host.is_some_and(|max| site.pages >= max);
        if is_past_limit && !is_counted {
            return self.skip(&order, Reason::HostLimit, "").map(|()| None);
        }
        if let Some(lookup) = self.lookup_for(id, parts, now) {
            self.frontier[id].again.push_front(order.task);
            return Ok(Some(lookup));
        }
        if let Some(address) = self.barred_address(id, parts) {
            let note = format!("{} is at {address}", parts.host());
            return self.skip(&order, Reason::PrivateAddress, &note).map(|()| None);
        }
        let pending_failure = match self.frontier[id].site.down_in(self.round.retry_pass) {
            // A link to a dead host is a result; a page on one waits for it.
            Some(cause) if order.role < Role::Page && cause.code != ErrorCode::HttpStatus => {
                Some(cause.clone())
            }
            Some(_) => return Ok(None),
            None => order.task.pending_failure.take().map(|failure| *failure),
        };
        if let Some(failure) = pending_failure {
            return self.fail(order, failure).map(|()| None);
        }
        if self.needs_robots(id, parts, now) {
            self.frontier[id].again.push_front(order.task);
            self.ask_for_robots(id, parts, 0);
            return Ok(None);
        }
        if let Some(rule) = self.barring_rule(id, parts)? {
            return self.skip(&order, Reason::Robots, &rule).map(|()| None);
        }
        self.frontier[id].site.pages += u64::from(!is_counted);
        order.task.is_counted = true;
        Ok(Some(Job::Page(self.call(id, url)?, order)))
    }

    /// Reads what the journal says of a task's URL.
    fn order(&mut self, task: Task) -> Result<Box<PageJob>, Error> {
        let slot = self.register.slot(task.number)?;
        let State::Queued(role) = slot.state else {
            unreachable!("a URL is in the frontier once, and only while it is queued");
        };
        let entry = self.register.entry(slot)?;
        let (role, referrer) = (role.for_body(slot.vias.with(entry.via)), entry.referrer);
        let mut page = Page { url: entry.url.to_owned(), depth: entry.depth, ..Page::default() };
        if let Some(offset) = referrer {
            page.referrer = Some(self.register.referrer(offset)?.0.to_owned());
        }
        if let Some((offset, _)) = task.inline_redirect {
            page.final_url = Some(self.store.get(offset)?).filter(|url| *url != page.url);
        }
        let is_last_attempt = task.failures >= self.context.options.fetch.retries;
        Ok(Box::new(PageJob { task, slot, revisions: self.revisions, role, page, is_last_attempt }))
    }

    /// Counts a request to a host as begun.
    pub(super) fn call(&mut self, id: HostId, url: String) -> Result<ScheduledRequest, Error> {
        let secrets = self.secrets_for(Parts::of(&url))?;
        let slot = self.frontier.start(id);
        let host = &self.frontier[id];
        let report_arrival = host.pace.concurrency > 1 && !host.pace.delay.is_zero();
        let next_use =
            if host.pace.delay.is_zero() { NextUse::AtOnce } else { NextUse::AfterDelay };
        let addresses = host.site.addresses().to_vec();
        let header_limit = host.site.header_limit;
        let request = Request { url, addresses, slot, next_use, header_limit, secrets };
        Ok(ScheduledRequest { host: id, request, report_arrival, fence: None })
    }

    pub(super) fn fail(&mut self, order: Box<PageJob>, failure: Failure) -> Result<(), Error> {
        let PageJob { task, slot, role, page, .. } = *order;
        let Page { url, depth, referrer, final_url, .. } = page;
        let mut page =
            Page { url, depth, referrer, final_url, status: failure.status, ..Page::default() };
        page.stamp();
        page.set_error(failure.code, failure.message);
        self.learn_directory(slot, &page.url, None)?;
        self.record(task.number, slot, role, page, None)
    }
}

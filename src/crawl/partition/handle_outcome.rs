use std::time::{Duration, Instant};

use super::admit::{Candidate, needs_refetch};
use super::hosts::RetryDecision;
use super::{Known, Partition};
use crate::crawl::Error;
use crate::crawl::job::{Outcome, PageJob, PageResult, RequestResult};
use crate::crawl::worker::links;
use crate::fetch::{ErrorCode, Failure};
use crate::frontier::HostId;
use crate::link::{Parts, Role, Via};
use crate::store::{FingerprintBytes, Note, OwnedEntry, State, UrlEntry};
use crate::visited::Fingerprint;

/// Redirects that are followed in place before they count as a loop.
const MAX_DETOUR: u32 = 10;

/// After this many URLs in a row end in a 429 or 5xx, the host itself is checked.
const SUSPICIOUS: u32 = 3;

impl Partition {
    /// Starts a host's delay: its server has the latest request.
    pub fn arrived(&mut self, id: HostId, at: Instant) {
        self.frontier.seen(id, at.saturating_duration_since(self.context.started));
        self.frontier.update(id);
    }

    pub fn handle_outcome(&mut self, outcome: Outcome, now: Duration) -> Result<(), Error> {
        let ended = match outcome {
            Outcome::Resolved(id, found) => {
                self.resolved(id, found, now)?;
                self.refresh(id);
                return Ok(());
            }
            Outcome::Robots(ended, job, answer) => {
                self.record_response(&ended, now);
                self.settle_robots(&ended, job, answer, now)?;
                ended
            }
            Outcome::Page(ended, order, result) => {
                self.record_response(&ended, now);
                match result {
                    Ok(result) => self.settle_page(&ended, order, result, now)?,
                    Err(failure) => self.settle_failure(&ended, order, failure, now)?,
                }
                ended
            }
        };
        // Until here the request is in flight, which keeps its host from being evicted.
        if let Some(at) = ended.arrived {
            self.frontier.seen(ended.host, at.saturating_duration_since(self.context.started));
        }
        self.frontier.finish(ended.host, ended.slot);
        self.refresh(ended.host);
        Ok(())
    }

    fn record_response(&mut self, ended: &RequestResult, now: Duration) {
        if let Some(status) = ended.status {
            self.frontier[ended.host].site.record_status(status);
            self.outage.heard_from(ended.peer);
            self.round.last_answer = now;
        }
    }

    fn settle_failure(
        &mut self,
        ended: &RequestResult,
        mut order: Box<PageJob>,
        failure: Failure,
        now: Duration,
    ) -> Result<(), Error> {
        let id = ended.host;
        if self.decide_retry(id, &failure, ended.retry_after, &mut order.task.failures, now)
            == RetryDecision::GiveUp
        {
            if failure.status.is_some() || failure.is_final {
                self.catch_up(&mut order)?;
                return self.fail(order, failure);
            }
            // Nothing came back, and only the host can show whether the fault is the URL's.
            order.task.pending_failure = Some(Box::new(failure));
            self.check_host(id, &order);
        }
        self.frontier[id].again.push_back(order.task);
        Ok(())
    }

    fn check_host(&mut self, id: HostId, order: &PageJob) {
        let url = order.page.final_url.as_ref().unwrap_or(&order.page.url);
        self.ask_for_robots(id, Parts::of(url), self.context.options.fetch.retries);
    }

    fn settle_page(
        &mut self,
        ended: &RequestResult,
        mut order: Box<PageJob>,
        result: PageResult,
        now: Duration,
    ) -> Result<(), Error> {
        if let Some(failure) = &result.failure
            && self.decide_retry(
                ended.host,
                failure,
                ended.retry_after,
                &mut order.task.failures,
                now,
            ) != RetryDecision::GiveUp
        {
            self.admit_links(&order, &result)?;
            self.frontier[ended.host].again.push_back(order.task);
            return Ok(());
        }
        self.obey_retry_after(ended.host, ended.retry_after, now);
        let site = &mut self.frontier[ended.host].site;
        site.failed_in_a_row = if order.page.error == Some(ErrorCode::HttpStatus) {
            site.failed_in_a_row + 1
        } else {
            0
        };
        if site.failed_in_a_row >= SUSPICIOUS {
            self.check_host(ended.host, &order);
        }
        let (held, depth) =
            (if result.is_plain_page { Role::Sitemap } else { order.role }, order.page.depth);
        if let Some((key, target)) = result.redirect.zip(order.page.redirect_to.clone()) {
            self.catch_up(&mut order)?;
            if self.settle_redirect(&mut order, &target, key.to_bytes())? {
                if let Some((archive, capture)) = self.outputs.archive.as_mut().zip(result.capture)
                {
                    archive.append(&capture)?;
                }
                let next = self.host_of(Parts::of(&target))?;
                self.frontier[next].again.push_front(order.task);
                self.refresh(next);
                return Ok(());
            }
        } else {
            self.learn_directory(order.slot, &order.page.url, None)?;
        }
        self.admit_links(&order, &result)?;
        self.catch_up(&mut order)?;
        let is_shallower =
            self.context.scope.level(order.page.depth) < self.context.scope.level(depth);
        if needs_refetch(held, order.page.status.unwrap_or(0), order.role, is_shallower) {
            self.frontier[ended.host].again.push_back(order.task);
            return Ok(());
        }
        self.record(order.task.number, order.slot, held.max(order.role), order.page, Some(&result))
    }

    /// Brings an order up to date with the references that have reached its URL since it was made.
    fn catch_up(&mut self, order: &mut PageJob) -> Result<(), Error> {
        if std::mem::replace(&mut order.revisions, self.revisions) != self.revisions {
            order.slot = self.register.slot(order.task.number)?;
            let entry = self.register.entry(order.slot)?;
            if let State::Queued(role) = order.slot.state {
                (order.role, order.page.depth) =
                    (role.for_body(order.slot.vias.with(entry.via)), entry.depth);
            }
        }
        Ok(())
    }

    /// Admits a redirect's target, or returns true if the same task is to follow it in place.
    fn settle_redirect(
        &mut self,
        order: &mut PageJob,
        url: &str,
        key: FingerprintBytes,
    ) -> Result<bool, Error> {
        let source = OwnedEntry::from(self.register.entry(order.slot)?);
        let (source, slot) = (source.get(), order.slot);
        let chain = [source.chain, &[slot.key]].concat();
        let limit = self.context.options.scope.max_redirects;
        if self.leads_back(key, &chain)? {
            let hops = order.task.inline_redirect.map_or(0, |(_, hops)| hops);
            let verdict = self.judge(UrlEntry { url, chain: &chain, ..source }, slot.vias)?;
            if matches!(verdict, State::Queued(role) if role >= order.role.min(Role::Page)) {
                if hops < MAX_DETOUR {
                    order.task.inline_redirect = Some((self.store.put(&url)?, hops + 1));
                } else {
                    order
                        .page
                        .set_error(ErrorCode::RedirectLoop, "the redirects go round in a circle");
                }
                return Ok(hops < MAX_DETOUR);
            }
        }
        if chain.len() > limit {
            let message = format!("more than {limit} redirects in a row");
            order.page.set_error(ErrorCode::TooManyRedirects, message);
        }
        if let Some(saved) = &mut self.outputs.links {
            saved.append(slot.entry, &[key])?;
        }
        self.admit_target(slot, source, url, key)?;
        self.pass_on_revisions().map(|()| false)
    }

    /// Whether a redirect to `target` returns, at once or by recorded redirects, into its own chain.
    fn leads_back(
        &mut self,
        mut target: FingerprintBytes,
        chain: &[FingerprintBytes],
    ) -> Result<bool, Error> {
        for _ in 0..MAX_DETOUR {
            if chain.contains(&target) {
                return Ok(true);
            }
            let Some(known) = self.visited.get(Fingerprint::from_bytes(target))? else { break };
            let slot = self.register.slot(Known(known).number())?;
            if !(300..400).contains(&slot.status) {
                break;
            }
            let Note::Redirect { key, .. } = self.register.entry(slot)?.note else { break };
            target = key;
        }
        Ok(false)
    }

    fn admit_links(&mut self, order: &PageJob, result: &PageResult) -> Result<(), Error> {
        let Some(found) = &result.links else { return Ok(()) };
        self.visited.count_repeats(result.repeats);
        found.for_each(|block| {
            let new =
                links::decode(block).filter(|link| !link.url.is_empty()).map(|link| Candidate {
                    url: link.url,
                    key: Fingerprint::from_bytes(link.key),
                    via: link.via,
                    depth: order.page.depth.saturating_add(u32::from(link.via != Via::Sitemap)),
                });
            self.admit_or_defer(new.collect(), order.slot.entry)
        })
    }
}

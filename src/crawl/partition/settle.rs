use std::time::{Duration, Instant};

use super::Partition;
use super::admit::{Candidate, Source};
use super::hosts::Remedy;
use crate::crawl::Error;
use crate::crawl::job::{Ended, Harvest, Order, Outcome};
use crate::crawl::worker::links;
use crate::fetch::{ErrorCode, Failure};
use crate::frontier::HostId;
use crate::link::{Parts, Via};
use crate::store::{Key, Spool};
use crate::visited::Fingerprint;

/// Redirects that are followed in place before they count as a loop.
const MAX_DETOUR: u32 = 10;
const RECENT_REDIRECTS: usize = 4096;
/// After this many URLs in a row end in a 429 or 5xx, the host itself is checked.
const SUSPICIOUS: u32 = 3;

impl Partition {
    /// Starts a host's delay: its server has the latest request.
    pub fn arrived(&mut self, id: HostId, at: Instant) {
        self.frontier.seen(id, at.saturating_duration_since(self.rules.started));
        self.frontier.update(id);
    }

    pub fn settle(&mut self, outcome: Outcome, now: Duration) -> Result<(), Error> {
        let ended = match outcome {
            Outcome::Resolved(id, found) => {
                self.resolved(id, found, now)?;
                self.refresh(id);
                return Ok(());
            }
            Outcome::Robots(ended, errand, answer) => {
                self.hear(&ended, now);
                self.settle_robots(&ended, errand, answer, now)?;
                ended
            }
            Outcome::Page(ended, order, harvest) => {
                self.hear(&ended, now);
                match harvest {
                    Ok(harvest) => self.settle_page(&ended, order, harvest, now)?,
                    Err(failure) => self.settle_failure(&ended, order, failure, now)?,
                }
                ended
            }
        };
        // Until here the request is in flight, which keeps its host from being evicted.
        if let Some(at) = ended.arrived {
            self.frontier.seen(ended.host, at.saturating_duration_since(self.rules.started));
        }
        self.frontier.finish(ended.host, ended.lane);
        self.refresh(ended.host);
        Ok(())
    }

    fn hear(&mut self, ended: &Ended, now: Duration) {
        if let Some(status) = ended.status {
            self.frontier[ended.host].site.feel(status);
            self.outage.heard_from(ended.peer);
            self.round.last_answer = now;
        }
    }

    fn settle_failure(
        &mut self,
        ended: &Ended,
        mut order: Box<Order>,
        failure: Failure,
        now: Duration,
    ) -> Result<(), Error> {
        let id = ended.host;
        if self.remedy(id, &failure, ended.retry_after, &mut order.task.failures, now)
            == Remedy::GiveUp
        {
            if failure.status.is_some() || failure.is_final {
                return self.fail(order, failure);
            }
            // Nothing came back, and only the host can show whether the fault is the URL's.
            order.task.doom = Some(Box::new(failure));
            self.check_host(id, &order);
        }
        self.frontier[id].again.push_back(order.task);
        Ok(())
    }

    fn check_host(&mut self, id: HostId, order: &Order) {
        let url = order.page.final_url.as_ref().unwrap_or(&order.page.url);
        self.ask_for_robots(id, Parts::of(url), self.rules.options.fetch.retries);
    }

    fn settle_page(
        &mut self,
        ended: &Ended,
        mut order: Box<Order>,
        harvest: Harvest,
        now: Duration,
    ) -> Result<(), Error> {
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
        if let Some((key, target)) = harvest.redirect.zip(order.page.redirect_to.clone()) {
            let mut chain = self.register.entry(order.slot)?.chain.to_vec();
            chain.push(order.slot.key);
            let hops = order.task.detour.as_ref().map_or(0, |(_, hops)| *hops);
            if !self.leads_back(key.to_bytes(), &chain) {
                self.admit_redirect(&mut order, &target, key, &chain)?;
            } else if hops < MAX_DETOUR {
                let next = self.host_of(Parts::of(&target))?;
                order.task.detour = Some((target, hops + 1));
                self.frontier[next].again.push_front(order.task);
                self.refresh(next);
                return Ok(());
            } else {
                order.page.set_error(ErrorCode::RedirectLoop, "the redirects go round in a circle");
            }
        }
        if let Some(links) = &harvest.links {
            self.visited.count_repeats(harvest.repeats);
            self.admit_links(&order, links)?;
        }
        self.record(order.task.number, order.slot, order.role, order.page, Some(&harvest))
    }

    /// Whether a redirect to `target` returns, at once or by recent redirects, into its own chain.
    fn leads_back(&self, target: Key, chain: &[Key]) -> bool {
        let onward = std::iter::successors(Some(target), |key| self.redirects.get(key).copied());
        onward.take(MAX_DETOUR as usize).any(|key| chain.contains(&key))
    }

    fn admit_redirect(
        &mut self,
        order: &mut Order,
        url: &str,
        key: Fingerprint,
        chain: &[Key],
    ) -> Result<(), Error> {
        if self.redirects.len() >= RECENT_REDIRECTS {
            self.redirects.clear();
        }
        self.redirects.insert(order.slot.key, key.to_bytes());
        let limit = self.rules.options.scope.max_redirects;
        if chain.len() > limit {
            order.page.set_error(
                ErrorCode::TooManyRedirects,
                format!("more than {limit} redirects in a row"),
            );
        }
        if let Some(saved) = &mut self.outputs.links {
            saved.append(order.slot.entry, &[key.to_bytes()])?;
        }
        let candidate = Candidate { url, key, via: order.via, depth: order.page.depth };
        self.admit(&[candidate], Source { referrer: Some(order.slot.entry), chain })
    }

    fn admit_links(&mut self, order: &Order, found: &Spool) -> Result<(), Error> {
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

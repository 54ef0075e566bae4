//! Each origin's robots.txt. Asking for it is also how the crawl checks that a host is still up.

use std::time::Duration;

use url::Url;

use super::Partition;
use super::admit::{Candidate, Source};
use super::hosts::RetryDecision;
use super::site::KnownRobots;
use crate::crawl::Error;
use crate::crawl::job::{Job, RequestResult, RobotsAnswer, RobotsJob};
use crate::fetch::{ErrorCode, Failure};
use crate::frontier::HostId;
use crate::link::{Parts, Via, crawlable};
use crate::parse::Robots;

const ROBOTS_LASTS: Duration = Duration::from_secs(24 * 3600);
/// RFC 9309 asks for at least five, and lets a crawler take the file for absent after that.
const MAX_REDIRECTS: u32 = 10;

impl Partition {
    pub(super) fn needs_robots(&self, id: HostId, url: Parts<'_>, now: Duration) -> bool {
        let options = &self.context.options;
        let known = self.frontier[id].site.robots[usize::from(url.https)];
        (options.politeness.robots || options.scope.sitemaps) && !is_fresh(known, now)
    }

    /// The line of robots.txt that bars `url`, in words.
    pub(super) fn barring_rule(
        &mut self,
        id: HostId,
        url: Parts<'_>,
    ) -> Result<Option<String>, Error> {
        let known = self.frontier[id].site.robots[usize::from(url.https)];
        let Some(offset) = known.and_then(|known| known.context) else { return Ok(None) };
        let rule = self.store.robots(offset)?.disallowed_by(url.path_and_query);
        Ok(rule.map(|rule| {
            format!("{}/robots.txt line {}: Disallow: {}", url.origin(), rule.line, rule.pattern)
        }))
    }

    /// Holds the host's pages back until the origin of `url` has answered for its robots.txt.
    pub(super) fn ask_for_robots(&mut self, id: HostId, url: Parts<'_>, failures: u32) {
        let host = &mut self.frontier[id];
        if !std::mem::replace(&mut host.site.awaits_robots, true) {
            let origin = url.origin().to_owned();
            host.urgent.push_back(RobotsJob {
                owner: id,
                origin,
                moved_to: None,
                redirects: 0,
                failures,
            });
        }
    }

    pub(super) fn plan_robots(
        &mut self,
        id: HostId,
        job: RobotsJob,
        now: Duration,
    ) -> Result<Option<Job>, Error> {
        let url: String = match job.moved_to {
            Some(offset) => self.store.get(offset)?,
            None => format!("{}/robots.txt", job.origin),
        };
        if let Some(lookup) = self.lookup_for(id, Parts::of(&url), now) {
            self.frontier[id].urgent.push_front(job);
            return Ok(Some(lookup));
        }
        let barred = self.barred_address(id, Parts::of(&url));
        let failure = match (self.frontier[id].site.down_in(self.round.retry_pass), barred) {
            (Some(cause), _) => cause.clone(),
            (None, Some(address)) => Failure::new(
                ErrorCode::Connect,
                format!("robots.txt leads to the private address {address}"),
            ),
            (None, None) => return Ok(Some(Job::Robots(self.call(id, url)?, job))),
        };
        self.robots_unreachable(&job, failure, now).map(|()| None)
    }

    /// Whether robots.txt is asked for its sitemaps alone, so that no page depends on the answer.
    fn is_only_for_sitemaps(&self, job: &RobotsJob) -> bool {
        let (options, origin) = (&self.context.options, Parts::of(&job.origin));
        let known = self.frontier[job.owner].site.robots[usize::from(origin.https)];
        options.scope.sitemaps && !options.politeness.robots && known.is_none()
    }

    fn robots_unreachable(
        &mut self,
        job: &RobotsJob,
        failure: Failure,
        now: Duration,
    ) -> Result<(), Error> {
        if self.is_only_for_sitemaps(job) {
            return self.learn_robots(job, Robots::default(), now);
        }
        let owner = job.owner;
        self.frontier[owner].site.awaits_robots = false;
        self.give_up(owner, failure, now);
        self.refresh(owner);
        Ok(())
    }

    pub(super) fn settle_robots(
        &mut self,
        ended: &RequestResult,
        mut job: RobotsJob,
        answer: Result<RobotsAnswer, Failure>,
        now: Duration,
    ) -> Result<(), Error> {
        let id = ended.host;
        // Otherwise the request only checks that the host is up, which any answer shows.
        let is_read = self.context.options.politeness.robots || self.is_only_for_sitemaps(&job);
        let mut failure = match answer {
            Ok(RobotsAnswer::Moved(url))
                if is_read
                    && job.redirects < MAX_REDIRECTS
                    && !self.context.scope.is_too_long(Parts::of(&url)) =>
            {
                let moved_to = Some(self.store.put(&url)?);
                let next = self.host_of(Parts::of(&url))?;
                self.frontier[next].urgent.push_back(RobotsJob {
                    moved_to,
                    redirects: job.redirects + 1,
                    ..job
                });
                self.refresh(next);
                return Ok(());
            }
            Ok(RobotsAnswer::Rules(robots, _memory)) => {
                return self.learn_robots(&job, robots, now);
            }
            Err(failure) if is_read || failure.status.is_none() => failure,
            Ok(RobotsAnswer::Moved(_)) | Err(_) => {
                return self.learn_robots(&job, Robots::default(), now);
            }
        };
        match self.decide_retry(id, &failure, ended.retry_after, &mut job.failures, now) {
            RetryDecision::GiveUp => {
                if failure.status.is_some() {
                    failure.code = ErrorCode::HttpStatus;
                    failure.message.insert_str(0, "robots.txt: ");
                }
                return self.robots_unreachable(&job, failure, now);
            }
            RetryDecision::AwaitNetwork => {
                for task in self.frontier[job.owner]
                    .again
                    .iter_mut()
                    .filter(|task| task.pending_failure.is_some())
                {
                    (task.pending_failure, task.failures) = (None, 0);
                }
            }
            RetryDecision::Retry => {}
        }
        self.frontier[id].urgent.push_front(job);
        Ok(())
    }

    fn learn_robots(
        &mut self,
        job: &RobotsJob,
        mut robots: Robots,
        now: Duration,
    ) -> Result<(), Error> {
        let sitemaps = robots.take_sitemaps();
        if self.context.options.scope.sitemaps {
            self.admit_sitemaps(&job.origin, &sitemaps)?;
        }
        if !self.context.options.politeness.robots {
            robots = Robots::default();
        }
        let crawl_delay = robots.crawl_delay().unwrap_or_default();
        let context =
            (robots.heap_bytes() > 0).then(|| self.store.put_robots(robots)).transpose()?;
        let site = &mut self.frontier[job.owner].site;
        site.robots[usize::from(Parts::of(&job.origin).https)] =
            Some(KnownRobots { read_at: now, context, crawl_delay });
        (site.awaits_robots, site.failed_in_a_row) = (false, 0);
        self.refresh(job.owner);
        Ok(())
    }

    /// Admits the sitemaps that a site in the scope names, or its `/sitemap.xml` if it names none.
    pub(super) fn admit_sitemaps(&mut self, origin: &str, named: &[String]) -> Result<(), Error> {
        let Ok(robots) = Url::parse(&format!("{origin}/robots.txt")) else { return Ok(()) };
        if !self.seed_scope.is_on_seeded_site(&self.context, Parts::of(robots.as_str()))? {
            return Ok(());
        }
        let guess = ["/sitemap.xml".to_owned()];
        let (references, via, referrer) = match named {
            [] => (&guess[..], Via::GuessedSitemap, None),
            _ => (named, Via::Sitemap, Some(robots.as_str())),
        };
        let urls: Vec<Url> =
            references.iter().filter_map(|name| crawlable(robots.join(name).ok()?)).collect();
        let mut candidates = Vec::new();
        for url in &urls {
            let key = self.context.fingerprint(url, &mut Vec::new());
            candidates.push(Candidate { url: url.as_str(), key, via, depth: 0 });
        }
        let referrer = referrer.map(|url| self.register.add_referrer(url)).transpose()?;
        self.admit(&candidates, Source { referrer, chain: &[] })
    }
}

fn is_fresh(known: Option<KnownRobots>, now: Duration) -> bool {
    known.is_some_and(|known| {
        now < known.read_at + ROBOTS_LASTS.max(known.crawl_delay.saturating_mul(2))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn robots_txt_is_read_again_after_a_day() {
        let hours = |count: u64| Duration::from_secs(count * 3600);
        let known =
            Some(KnownRobots { read_at: hours(1), context: None, crawl_delay: Duration::ZERO });
        assert!(is_fresh(known, hours(24)));
        assert!(!is_fresh(known, hours(25)) && !is_fresh(None, hours(0)));
    }
}

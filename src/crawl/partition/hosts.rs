//! Setting hosts up, finding their addresses, and keeping their pace.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap};
use twox_hash::XxHash3_64;

use super::Partition;
use super::admit::EXAMPLES;
use super::seed_scope::Fact;
use super::site::{Down, HostState, Reach};
use crate::crawl::job::Job;
use crate::crawl::{DownHost, Error};
use crate::fetch::{ErrorCode, Failure, back_off, literal_addresses};
use crate::frontier::{Gate, Host, HostId, Pace};
use crate::link::Parts;

const DEFAULT_DELAY: Duration = Duration::from_secs(1);
const ADDRESSES_LAST: Duration = Duration::from_secs(300);
const MAX_ADDRESSES: usize = 8;
/// A host that asks for a longer pause is left for a later run.
const MAX_PAUSE: Duration = Duration::from_secs(3600);
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);

/// What to do about a request that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryDecision {
    Retry,
    /// Retry when the network is back; it was no fault of the host's.
    AwaitNetwork,
    GiveUp,
}

impl Partition {
    /// The host of `url`, brought into the frontier if it is not there.
    pub(super) fn host_of(&mut self, url: Parts<'_>) -> Result<HostId, Error> {
        if let Some(id) = self.frontier.find(url.authority) {
            return Ok(id);
        }
        let (site, last_seen) = match self.store.parked(url.authority)? {
            Some(parked) => parked,
            None => (self.new_site(url)?, self.is_resumed.then_some(self.opened_at)),
        };
        let (id, evicted) = self.frontier.add(Host::new(
            url.authority,
            Pace { last_seen, ..Pace::default() },
            site,
        ));
        if let Some(host) = evicted {
            self.store.evict(&host.name, &(host.site, host.pace.last_seen))?;
        }
        Ok(id)
    }

    fn new_site(&mut self, url: Parts<'_>) -> Result<HostState, Error> {
        let options = &self.context.options;
        let tables = [url.authority, url.host()].map(|name| options.hosts.get(name));
        let delay = tables.iter().flatten().find_map(|table| table.delay);
        let concurrency = tables.iter().flatten().find_map(|table| table.host_concurrency);
        let reach = match literal_addresses(url.host()) {
            Some(addresses) => self.guarded(url.authority, addresses, None)?,
            None => Reach::Unknown,
        };
        Ok(HostState { delay, concurrency, reach, ..HostState::default() })
    }

    /// The private address that keeps a request for `url` from being made.
    pub(super) fn barred_address(&self, id: HostId, url: Parts<'_>) -> Option<IpAddr> {
        let Reach::Barred(address) = self.frontier[id].site.reach else { return None };
        (!self.context.network.proxies.resolves(url.https, url.host())).then_some(address)
    }

    /// The look-up that must come before a request for `url`. The host waits for its outcome.
    pub(super) fn lookup_for(&mut self, id: HostId, url: Parts<'_>, now: Duration) -> Option<Job> {
        let site = &mut self.frontier[id].site;
        site.awaits_lookup = site.needs_lookup(now)
            && site.down_in(self.round.retry_pass).is_none()
            && !self.context.network.proxies.resolves(url.https, url.host());
        site.awaits_lookup.then(|| Job::Resolve { host: id, name: url.host().to_owned() })
    }

    /// The one place where the address guard is applied; a connection goes only where this says.
    fn guarded(
        &mut self,
        authority: &str,
        mut addresses: Vec<IpAddr>,
        until: Option<Duration>,
    ) -> Result<Reach, Error> {
        let first = addresses[0];
        if !self.seed_scope.holds(Fact::Trusted, authority)? {
            addresses.retain(|&address| self.context.guard.allows(address));
        }
        addresses.truncate(MAX_ADDRESSES);
        Ok(if addresses.is_empty() { Reach::Barred(first) } else { Reach::At { addresses, until } })
    }

    pub(super) fn resolved(
        &mut self,
        id: HostId,
        found: io::Result<Vec<IpAddr>>,
        now: Duration,
    ) -> Result<(), Error> {
        let (name, until) = (self.frontier[id].name.clone(), Some(now + ADDRESSES_LAST));
        self.frontier[id].site.awaits_lookup = false;
        match (found, &mut self.frontier[id].site.reach) {
            (Ok(addresses), _) if !addresses.is_empty() => {
                self.frontier[id].site.reach = self.guarded(&name, addresses, until)?;
            }
            // Addresses that worked are a better guess than none.
            (_, Reach::At { until: old, .. }) => *old = until,
            (found, _) => {
                let cause = found.map_or_else(|error| error.to_string(), |_| "no address".into());
                let failure = Failure::new(ErrorCode::Dns, cause);
                let mut failures = self.frontier[id].site.failed_lookups;
                if self.decide_retry(id, &failure, None, &mut failures, now)
                    == RetryDecision::GiveUp
                {
                    self.give_up(id, failure, now);
                    failures = 0;
                }
                self.frontier[id].site.failed_lookups = failures;
            }
        }
        Ok(())
    }

    /// Counts a failure, pauses the host, and says whether to try again.
    pub(super) fn decide_retry(
        &mut self,
        id: HostId,
        failure: &Failure,
        retry_after: Option<Duration>,
        failures: &mut u32,
        now: Duration,
    ) -> RetryDecision {
        if let Some(needed) = failure.needs_header_limit {
            let limit = &mut self.frontier[id].site.header_limit;
            *limit = needed.max(*limit);
            return RetryDecision::Retry;
        }
        // Each such retry uses up a kept connection, so they end.
        if failure.is_stale {
            return RetryDecision::Retry;
        }
        let host = &mut self.frontier[id];
        if self.outage.explains(failure, id, host.site.has_answered, now) {
            host.site.pause_until(now + OUTAGE_PAUSE);
            return RetryDecision::AwaitNetwork;
        }
        if let (ErrorCode::Connect, Reach::At { until: Some(until), .. }) =
            (failure.code, &mut host.site.reach)
        {
            *until = now;
        }
        *failures += 1;
        let retries = !failure.is_final && *failures <= self.context.options.fetch.retries;
        if retries {
            host.site.pause_until(now + back_off(*failures, host.pace.delay));
        }
        self.obey_retry_after(id, retry_after, now);
        if retries { RetryDecision::Retry } else { RetryDecision::GiveUp }
    }

    pub(super) fn obey_retry_after(&mut self, id: HostId, wait: Option<Duration>, now: Duration) {
        match wait {
            None => {}
            Some(wait) if wait <= MAX_PAUSE => self.frontier[id].site.pause_until(now + wait),
            Some(wait) => {
                let message = format!("it asks for a pause of {} s", wait.as_secs());
                self.give_up(id, Failure::new(ErrorCode::HttpStatus, message), now);
                self.frontier[id]
                    .site
                    .down
                    .iter_mut()
                    .for_each(|down| down.through_pass = u32::MAX);
            }
        }
    }

    /// Leaves a host alone. Its pages stay queued.
    pub(super) fn give_up(&mut self, id: HostId, mut failure: Failure, now: Duration) {
        let (host, stats) = (&mut self.frontier[id], &mut self.manifest.stats);
        if host.site.down_in(self.round.retry_pass).is_some() {
            return;
        }
        failure.message.truncate(failure.message.floor_char_boundary(300));
        stats.hosts_down += 1;
        if stats.down_hosts.len() < EXAMPLES {
            stats
                .down_hosts
                .push(DownHost { host: host.name.to_string(), message: failure.message.clone() });
        }
        host.site.failed_in_a_row = 0;
        host.site.down = Some(Box::new(Down { through_pass: self.round.retry_pass, failure }));
        self.round.first_down.get_or_insert(now);
    }

    /// The delay that the settings give a host, and the requests it may have in flight.
    pub(super) fn configured_pace(&self, site: &HostState) -> (Duration, u32) {
        let politeness = &self.context.options.politeness;
        let is_local =
            site.addresses().first().is_some_and(|address| address.to_canonical().is_loopback());
        let default = if is_local { Duration::ZERO } else { DEFAULT_DELAY };
        let general = politeness.delay.unwrap_or(default);
        // A user who hurries their own site has not been invited to hurry the sites it links to.
        let (delay, concurrency) = if site.has_own_pages {
            (general, politeness.host_concurrency)
        } else {
            (general.max(default), 1)
        };
        (site.delay.unwrap_or(delay), site.concurrency.unwrap_or(concurrency))
    }

    /// Works out a host's pace and gate from its site. ScheduledRequest it last: an idle host may be evicted.
    pub(super) fn refresh(&mut self, id: HostId) {
        let (delay, concurrency) = self.configured_pace(&self.frontier[id].site);
        let Host { name, site, pace, gate, .. } = &mut self.frontier[id];
        let by_proxy = |https| self.context.network.proxies.resolves(https, Parts::of(name).host());
        *pace = if site.down_in(self.round.retry_pass).is_some()
            || (matches!(site.reach, Reach::Barred(_)) && !by_proxy(false) && !by_proxy(true))
        {
            // No request will be made, so there is nothing to wait for.
            Pace { concurrency: u32::MAX, last_seen: pace.last_seen, ..Pace::default() }
        } else {
            let server = match site.addresses().iter().min() {
                Some(IpAddr::V4(address)) => server_of(&address.octets(), name),
                Some(IpAddr::V6(address)) => server_of(&address.octets(), name),
                None => server_of(name.as_bytes(), name),
            };
            let delay = delay.max(site.crawl_delay()).max(site.throttle_delay);
            Pace {
                delay,
                concurrency,
                paused_until: site.paused_until,
                server: Some(server),
                ..*pace
            }
        };
        *gate = match (site.awaits_lookup, site.awaits_robots) {
            (true, _) => Gate::Closed,
            (false, true) => Gate::UrgentOnly,
            (false, false) => Gate::Open,
        };
        self.frontier.update(id);
    }

    /// The headers that go to this URL's host and to no other.
    pub(super) fn secrets_for(&mut self, url: Parts<'_>) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::new();
        headers.extend(
            self.logins
                .header(url.authority, url.https)
                .map(|login| (AUTHORIZATION, login.clone())),
        );
        let tables = &self.context.host_headers;
        for (name, table) in
            [url.host(), url.authority].iter().filter_map(|&name| tables.get_key_value(name))
        {
            // A table without a port is for the default ports, and for those that seeds name.
            let may_travel = match url.https {
                true => {
                    name == url.authority || self.seed_scope.holds(Fact::Seeded, url.authority)?
                }
                false => self.seed_scope.holds(Fact::SeededOverHttp, url.authority)?,
            };
            if may_travel {
                headers.extend(table.clone());
            }
        }
        Ok(headers)
    }
}

/// Names a server by its address and its host's port.
fn server_of(address: &[u8], authority: &str) -> u64 {
    XxHash3_64::oneshot_with_seed(
        Parts::of(authority)
            .port_suffix()
            .bytes()
            .fold(0, |seed, digit| seed << 8 | u64::from(digit)),
        address,
    )
}

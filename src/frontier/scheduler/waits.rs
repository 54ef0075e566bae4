//! What a host is waiting for, in terms that the user can act on.

use std::time::Duration;

use super::ScheduledHost;
use crate::fetch::Blame;
use crate::frontier::census::Limiter;
use crate::frontier::health::Pause;
use crate::frontier::lanes::Lane;
use crate::frontier::politeness::Politeness;

/// A request that takes longer is waiting for a slow host.
const SLOW_REQUEST: Duration = Duration::from_secs(2);
/// A host that answers sooner is not what holds the crawl up.
const QUICK_ANSWER: Duration = Duration::from_millis(20);
/// A shorter wait needs no warning.
const LONG_WAIT: Duration = Duration::from_secs(60);
const MAX_WARNINGS: u32 = 10;

/// `None` if the host waits only for room.
pub fn limiter(
    host: &ScheduledHost,
    politeness: &Politeness,
    is_address_full: impl FnOnce() -> bool,
    now: Duration,
) -> Option<Limiter> {
    let (state, pace) = (&host.state, host.pace);
    let (paused_until, pause) = state.health.paused();
    let response_time = state.health.response_time().unwrap_or_default();
    let is_in_flight = host.in_flight > 0 && !host.can_start();
    // An outage's next attempt is part of the wait for its end.
    let is_paused =
        paused_until > now || pause != Pause::BackOff && paused_until + SLOW_REQUEST > now;
    Some(match pause {
        Pause::BackOff if is_paused => Limiter::BackOff,
        Pause::Ban if is_paused => Limiter::Ban,
        Pause::Outage(Blame::NameServer) if is_paused => Limiter::NameServerOutage,
        Pause::Outage(Blame::Proxy) if is_paused => Limiter::ProxyOutage,
        Pause::Outage(_) if is_paused => Limiter::Outage,
        _ if state.wants_lookup => Limiter::Lookups,
        _ if is_in_flight && now > state.last_request + SLOW_REQUEST => Limiter::SlowHosts,
        _ if host.can_start() && pace.due() <= now => match pace.lane {
            _ if is_address_full() => Limiter::AddressConcurrency,
            Lane::Slow => Limiter::SlowHosts,
            _ => return None,
        },
        _ if pace.delay <= response_time && response_time < QUICK_ANSWER => Limiter::Nothing,
        _ if pace.delay <= response_time => Limiter::ResponseTime(response_time),
        _ if pace.delay > politeness.pace(state.configured, state.traits()).0 => {
            match pace.delay == state.crawl_delay() {
                true => Limiter::CrawlDelay(pace.delay),
                false => Limiter::BackOff,
            }
        }
        _ if pace.delay == state.crawl_delay() => Limiter::CrawlDelay(pace.delay),
        _ if politeness.is_auto(state.configured) => Limiter::AutoDelay(pace.delay),
        _ => Limiter::Delay(pace.delay),
    })
}

/// The least time that the host's URLs will take, if it is answering.
pub fn least_time(host: &ScheduledHost, now: Duration) -> Option<Duration> {
    let (state, pace) = (&host.state, host.pace);
    let is_stuck = host.in_flight > 0 && now > state.last_request + SLOW_REQUEST;
    let response_time = state.health.response_time();
    let response_time = response_time.filter(|_| !is_stuck && pace.paused_until <= now)?;
    let each = match pace.concurrency {
        1 => pace.delay.saturating_add(response_time),
        concurrency => pace.delay.max(response_time / concurrency),
    };
    Some(each.saturating_mul(host.urls().try_into().unwrap_or(u32::MAX)))
}

/// Names the first few hosts that hold a crawl up for long.
#[derive(Debug, Default)]
pub struct Warnings {
    given: u32,
}

impl Warnings {
    fn may_give(&mut self) -> bool {
        self.given = self.given.saturating_add(1);
        self.given <= MAX_WARNINGS
    }

    pub fn of_wait(&mut self, host: &str, what: &str, wait: Duration) {
        if wait >= LONG_WAIT && self.may_give() {
            tracing::warn!("{host} asks {what} {} s, which is obeyed", wait.as_secs());
        }
    }

    pub fn of_ban(&mut self, host: &str) {
        if self.may_give() {
            tracing::warn!("{host} now refuses a page that it served before; backing off");
        }
    }
}

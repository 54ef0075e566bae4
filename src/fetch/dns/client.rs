//! Asks name servers, and tells a name that fails from a name server that does.

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig, ResolverOpts};
use hickory_resolver::lookup::Lookup;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::net::{DnsError, NetError};
use hickory_resolver::proto::op::{Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::{Hosts, TokioResolver, system_conf};
use tokio::time::{Instant, sleep, timeout};

use crate::fetch::failure::{Blame, ErrorCode, Failure};
use crate::fetch::probe::Probe;

/// A first attempt gives its place up sooner than a retry.
const FIRST_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_TIMEOUT: Duration = Duration::from_secs(5);
/// The least wait for IPv6 addresses once there are others. Some name servers never give them.
const IPV6_WAIT: Duration = Duration::from_millis(300);
/// Keeps the lookups of an outage from coming back at once.
const OUTAGE_PAUSE: Duration = Duration::from_millis(500);

/// How far the name servers fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outage {
    /// They still give a name that they gave before, or they never gave any.
    Doubtful,
    Certain,
}

pub struct DnsClient {
    /// For first attempts, then for retries.
    resolvers: [TokioResolver; 2],
    hosts: Hosts,
    search: Vec<Name>,
    /// A name with fewer dots is tried in the search domains first.
    ndots: usize,
    /// The latest name to be asked for that had an address, and when it was asked.
    last_found: RefCell<Option<(Name, Instant)>>,
    probe: Probe<Outage>,
}

fn addresses(lookup: &Lookup) -> impl Iterator<Item = IpAddr> {
    lookup.answers().iter().filter_map(|record| record.data.ip_addr())
}

impl DnsClient {
    /// For `servers`, or if there are none for the system's. `None` if it names none either.
    pub fn new(servers: &[SocketAddr]) -> Option<Self> {
        let chosen = servers.iter().map(|server| {
            let mut config = NameServerConfig::udp_and_tcp(server.ip());
            config.connections.iter_mut().for_each(|connection| connection.port = server.port());
            config
        });
        let (config, mut options) = match servers {
            [] => system_conf::read_system_conf().ok()?,
            _ => (ResolverConfig::from_name_servers(chosen.collect()), ResolverOpts::default()),
        };
        let (domain, search, servers) = config.into_parts();
        // The scheduler keeps answers and makes retries.
        (options.cache_size, options.attempts) = (0, 0);
        (options.use_hosts_file, options.num_concurrent_reqs) = (ResolveHosts::Never, 1);
        let [first, retry] = [FIRST_TIMEOUT, RETRY_TIMEOUT].map(|timeout| {
            let (config, mut options) =
                (ResolverConfig::from_name_servers(servers.clone()), options.clone());
            options.timeout = timeout;
            let builder =
                TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
            builder.with_options(options).build().ok()
        });
        Some(Self {
            resolvers: [first?, retry?],
            hosts: Hosts::from_system().unwrap_or_default(),
            search: if search.is_empty() { Vec::from_iter(domain) } else { search },
            ndots: options.ndots,
            last_found: RefCell::default(),
            probe: Probe::default(),
        })
    }

    /// At least one address, from `/etc/hosts` or under one of the search domains if not as it is.
    pub async fn look_up(&self, text: &str, is_retry: bool) -> Result<Vec<IpAddr>, Failure> {
        let name = Name::from_ascii(text);
        let name = name.map_err(|_| Failure::no_such_name("the name is not a valid one"))?;
        let listed = [RecordType::A, RecordType::AAAA]
            .map(|kind| self.hosts.lookup_static_host(&Query::query(name.clone(), kind)));
        let listed: Vec<_> = listed.iter().flatten().flat_map(addresses).collect();
        if !listed.is_empty() {
            return Ok(listed);
        }
        let (began, mut failure) = (Instant::now(), None);
        for candidate in self.candidates(name) {
            match self.both_families(&candidate, is_retry).await {
                Ok(found) => {
                    let is_latest = |&(_, asked): &(Name, Instant)| asked <= began;
                    if self.last_found.borrow().as_ref().is_none_or(is_latest) {
                        self.last_found.replace(Some((candidate, began)));
                    }
                    return Ok(found);
                }
                Err(cause) if cause.is_final => _ = failure.get_or_insert(cause),
                // A later candidate would be another host.
                Err(cause) => return Err(self.assign_blame(cause, &candidate, began).await),
            }
        }
        Err(failure.expect("a name is a candidate itself"))
    }

    fn candidates(&self, mut name: Name) -> Vec<Name> {
        let domains = self.search.iter().filter(|_| !name.is_fqdn());
        let mut all: Vec<_> =
            domains.filter_map(|it| name.clone().append_domain(it).ok()).collect();
        let place = if usize::from(name.num_labels()) > self.ndots { 0 } else { all.len() };
        name.set_fqdn(true);
        all.insert(place, name);
        all
    }

    /// IPv4 is asked for first, so that a name which does not exist costs one query.
    async fn both_families(&self, name: &Name, is_retry: bool) -> Result<Vec<IpAddr>, Failure> {
        let began = Instant::now();
        let mut found = self.ask(name, RecordType::A, is_retry).await?;
        let ipv6 = self.ask(name, RecordType::AAAA, is_retry);
        if found.is_empty() {
            found = ipv6.await?;
        } else if let Ok(Ok(more)) = timeout(IPV6_WAIT.max(2 * began.elapsed()), ipv6).await {
            found.extend(more);
        }
        let none = || Failure::no_such_name("the name has no address");
        Some(found).filter(|found| !found.is_empty()).ok_or_else(none)
    }

    async fn ask(
        &self,
        name: &Name,
        kind: RecordType,
        is_retry: bool,
    ) -> Result<Vec<IpAddr>, Failure> {
        let resolver = &self.resolvers[usize::from(is_retry)];
        match Box::pin(resolver.lookup(name.clone(), kind)).await {
            Ok(lookup) => Ok(addresses(&lookup).collect()),
            Err(NetError::Dns(DnsError::NoRecordsFound(none))) => match none.response_code {
                ResponseCode::NXDomain => Err(Failure::no_such_name("the name does not exist")),
                _ => Ok(Vec::new()),
            },
            Err(NetError::Dns(DnsError::ResponseCode(code))) => {
                Err(Failure::new(ErrorCode::Dns, format!("the name server answered \"{code}\"")))
            }
            Err(NetError::Timeout) => {
                Err(Failure::silence(ErrorCode::Dns, "the name server gave no answer"))
            }
            Err(error) => Err(Failure::new(
                ErrorCode::Dns,
                format!("the name server cannot be asked: {error}"),
            )),
        }
    }

    /// The failure of a lookup that `began` then is the name's if the name servers work.
    async fn assign_blame(&self, failure: Failure, name: &Name, began: Instant) -> Failure {
        let last_found = self.last_found.borrow().clone();
        if last_found.as_ref().is_some_and(|&(_, asked)| asked > began) {
            return failure;
        }
        let answers = async |name: &Name| {
            self.ask(name, RecordType::A, false).await.err().is_none_or(|cause| cause.is_final)
        };
        let test = async {
            // No cache has this name, so an answer has come all the way.
            let label = format!("outage-check-{:x}", getrandom::u64().unwrap_or_default());
            if answers(&name.trim_to(1).prepend_label(label.as_bytes()).ok()?).await {
                return None;
            }
            match &last_found {
                Some((known, _)) if !answers(known).await => Some(Outage::Certain),
                _ => Some(Outage::Doubtful),
            }
        };
        let Some(outage) = self.probe.run(test).await else { return failure };
        sleep(OUTAGE_PAUSE).await;
        failure.blamed_on(Blame::NameServer, outage == Outage::Certain)
    }
}

//! Turns names into addresses, many at once.

mod client;
mod system;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::failure::{Blame, ErrorCode, Failure};
use super::network::Network;
use client::DnsClient;
use system::SystemNames;

/// Calls of a blocking resolver at once. Each takes a thread.
const BLOCKING_LOOKUPS: usize = 32;

/// Turns a host name into addresses. It may block; it is called on a bounded pool of threads. An
/// error of the kind `NotFound` says that the name does not exist, and any other is tried again.
pub type Resolver = Arc<dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync>;

enum Source {
    /// With what the system knows beyond its name servers, unless the user chose others.
    NameServers(Box<DnsClient>, Option<SystemNames>),
    Blocking(Resolver),
}

/// Looks names up, on the runtime that made it.
pub struct NameLookup {
    network: Arc<Network>,
    source: Source,
    threads: Semaphore,
}

impl NameLookup {
    /// `custom` replaces every other source.
    pub fn new(network: Arc<Network>, custom: Option<Resolver>) -> Self {
        let servers = &network.options.name_servers;
        let source = match custom.ok_or_else(|| DnsClient::new(servers)) {
            Ok(custom) => Source::Blocking(custom),
            Err(Some(client)) => {
                Source::NameServers(Box::new(client), servers.is_empty().then(SystemNames::read))
            }
            Err(None) => Source::Blocking(system::resolver()),
        };
        Self { network, source, threads: Semaphore::new(BLOCKING_LOOKUPS) }
    }

    /// At least one address. A lookup that `is_retry` waits longer for its answer.
    pub async fn look_up(&self, name: &str, is_retry: bool) -> Result<Vec<IpAddr>, Failure> {
        let found = match &self.source {
            Source::Blocking(resolver) => self.call(Arc::clone(resolver), name).await,
            Source::NameServers(client, system) => match client.look_up(name, is_retry).await {
                Err(failure) if system.as_ref().is_some_and(|system| system.may_know(name)) => {
                    self.call(system::resolver(), name).await.or(Err(failure))
                }
                found => found,
            },
        };
        match found {
            Err(failure) if self.network.route.is_lost(false).await => {
                Err(failure.blamed_on(Blame::Network, true))
            }
            found => found,
        }
    }

    async fn call(&self, resolver: Resolver, name: &str) -> Result<Vec<IpAddr>, Failure> {
        let (_turn, name) = (self.threads.acquire().await, name.to_owned());
        let called = tokio::task::spawn_blocking(move || resolver(&name)).await;
        match called.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) {
            Ok(addresses) if !addresses.is_empty() => Ok(addresses),
            Ok(_) => Err(Failure::new(ErrorCode::Dns, "no address")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Failure::no_such_name(error.to_string()))
            }
            Err(error) => Err(Failure::new(ErrorCode::Dns, error.to_string())),
        }
    }
}

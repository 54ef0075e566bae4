//! What all the nodes of a crawl must agree on. The first node writes it; the others are held to it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::broker::Broker;
use super::membership::Membership;
use super::{ClusterOptions, Error};
use crate::crawl::Options;
use crate::crawl::node::{NodeRuntime, SeedList};
use crate::fetch::Proxies;
use crate::layout::Fixed;

pub const KEY: &str = "charter";
/// The version of everything that is in the streams.
const FORMAT: u32 = 1;

type Settings = BTreeMap<String, Value>;

#[derive(Clone, Serialize, Deserialize)]
pub struct SharedConfig {
    format: u32,
    /// Seeds every fingerprint, and tells the crawl from an earlier one of the same name.
    pub hash_seed: u64,
    pub partitions: u32,
    pub lease: Duration,
    /// For the life of the crawl.
    fixed: Settings,
    /// For as long as any node runs.
    agreed: Settings,
    #[serde(skip)]
    pub revision: u64,
}

/// Refuses each setting that no one node could make true of the whole crawl.
pub fn refuse_limits(options: &Options) -> Result<(), Error> {
    let Options { scope, politeness, .. } = options;
    let limits = [
        (scope.max_pages.is_some(), "scope.max_pages", "scope.max_pages_per_host does"),
        (scope.max_depth.is_some(), "scope.max_depth", "scope.max_pages_per_host does"),
        (scope.max_time.is_some(), "scope.max_time", "a signal stops a node and loses nothing"),
        (politeness.max_rate.is_some(), "politeness.max_rate", "politeness.delay does"),
        (politeness.max_bandwidth.is_some(), "politeness.max_bandwidth", "politeness.delay does"),
        (options.retry_failed, "--retry-failed", "a committed record is final there"),
        (!options.retry_statuses.is_empty(), "--retry-status", "a committed record is final there"),
        (
            scope.check_external && options.assets(),
            "scope.check_external",
            "it does without scope.assets",
        ),
    ];
    limits.into_iter().find(|&(is_set, ..)| is_set).map_or(Ok(()), |(_, key, advice)| {
        Err(Error::setting(key, format!("does not hold across a cluster; {advice}")))
    })
}

impl SharedConfig {
    pub fn from_options(
        runtime: &NodeRuntime,
        cluster: &ClusterOptions,
        seeds: &SeedList,
    ) -> Result<Self, Error> {
        let Options { scope, politeness, fetch, hosts, .. } = runtime.options();
        let time = |time: Duration| format!("{time:?}");
        let routes =
            Proxies::new(fetch).map_err(|(key, why)| Error::setting(key, why))?.env_routes();
        let proxy =
            if fetch.proxy.is_some() { "set" } else { routes.as_deref().unwrap_or("unset") };
        let mut fixed = table(json!({
            "cluster.partitions": cluster.partitions,
            "seeds": format!("{} with the digest {:016x}", seeds.count, seeds.digest),
            "scope.stay_in": scope.stay_in,
            "scope.include": scope.include.iter().map(|it| it.as_str()).collect::<Vec<_>>(),
            "scope.exclude": scope.exclude.iter().map(|it| it.as_str()).collect::<Vec<_>>(),
            "scope.check_external": scope.check_external,
            "scope.sitemaps": scope.sitemaps,
            "scope.max_pages_per_host": scope.max_pages_per_host,
            "scope.max_url_length": scope.max_url_length,
            "scope.max_path_depth": scope.max_path_depth,
            "scope.max_repeated_segments": scope.max_repeated_segments,
            "scope.max_redirects": scope.max_redirects,
            "politeness.robots": politeness.robots,
            "politeness.nofollow": politeness.nofollow,
            "fetch.user_agent": crate::parse::agent_token(&fetch.user_agent),
            "fetch.allow_networks":
                fetch.allow_networks.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "fetch.proxy": proxy,
            // Last in order, so it speaks only of a difference that has no name above.
            "the hash of the scope rules": runtime.verdict_settings(),
        }));
        fixed.extend(table(json!(Fixed::of(runtime.options()))));
        let mut agreed = table(json!({
            "cluster.lease": time(cluster.lease),
            "cluster.node_partitions": cluster.most_held(),
            "politeness.delay": politeness.delay.map(time),
            "politeness.host_concurrency": politeness.host_concurrency,
            "fetch.max_body": fetch.max_body,
            "fetch.retries": fetch.retries,
        }));
        for (host, own) in hosts {
            let headers: Vec<_> = own.headers.iter().map(|(name, _)| name).collect();
            let (delay, concurrency) = (own.delay.map(time), own.host_concurrency);
            let own = json!({"delay": delay, "host_concurrency": concurrency, "headers": headers});
            agreed.insert(format!("hosts.\"{host}\""), own);
        }
        let (hash_seed, partitions, lease) = (random()?, cluster.partitions, cluster.lease);
        Ok(Self { format: FORMAT, hash_seed, partitions, lease, fixed, agreed, revision: 0 })
    }

    pub async fn read(broker: &Broker) -> Result<Option<Self>, Error> {
        let key = broker.key(KEY);
        let found =
            if broker.exists(&key.stream).await? { broker.read(&key, None).await? } else { None };
        let Some(message) = found else { return Ok(None) };
        let damaged = |cause| Error::damaged(&key.stream, cause);
        let value: Value = serde_json::from_slice(&message.payload).map_err(damaged)?;
        let formats = [&value["format"], &json!(FORMAT)].map(|it| table(json!({"the format": it})));
        differ(broker, &formats[0], &formats[1], "Use the version of bloomcrawl that began it")?;
        Ok(Some(Self {
            revision: message.sequence,
            ..serde_json::from_value(value).map_err(damaged)?
        }))
    }

    /// Founds the crawl or joins it. Returns the one in force.
    pub async fn create_or_join(self, broker: &Broker, replicas: usize) -> Result<Self, Error> {
        let key = broker.key(KEY);
        if !broker.exists(&key.stream).await? {
            broker.create_bucket(replicas).await?;
        }
        loop {
            let shared_config = match Self::read(broker).await? {
                None => self.clone(),
                Some(stored) => {
                    let advice = "Change it back, or choose another cluster.name";
                    differ(broker, &stored.fixed, &self.fixed, advice)?;
                    let advice = "Change it back, or stop every node first";
                    match differ(broker, &stored.agreed, &self.agreed, advice) {
                        Ok(()) => {
                            stored.await_streams(broker, replicas).await?;
                            return Ok(stored);
                        }
                        Err(error)
                            if Membership::read(broker, stored.lease)
                                .await?
                                .has_running_nodes() =>
                        {
                            return Err(error);
                        }
                        Err(_) => Self {
                            hash_seed: stored.hash_seed,
                            revision: stored.revision,
                            ..self.clone()
                        },
                    }
                }
            };
            if let Some(revision) =
                broker.swap(&key, shared_config.revision, json!(shared_config).to_string()).await?
            {
                shared_config.create_streams(broker, replicas).await?;
                return Ok(Self { revision, ..shared_config });
            }
        }
    }

    /// Whether the stream that is made last is there.
    pub async fn has_streams(&self, broker: &Broker) -> Result<bool, Error> {
        broker.exists(&broker.log(0, "*").stream).await
    }

    /// Leaves the streams to the founder, unless it seems to have died over them.
    async fn await_streams(&self, broker: &Broker, replicas: usize) -> Result<(), Error> {
        let deadline = std::time::Instant::now() + self.lease.max(Duration::from_secs(20));
        while !self.has_streams(broker).await? && std::time::Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        self.create_streams(broker, replicas).await
    }

    async fn create_streams(&self, broker: &Broker, replicas: usize) -> Result<(), Error> {
        if self.has_streams(broker).await? {
            return Ok(());
        }
        let logs = (1..self.partitions).map(|partition| broker.log(partition, "*"));
        let others = stream::iter(logs.chain((0..self.partitions).map(|it| broker.inbox(it))));
        others.map(Ok).try_for_each_concurrent(8, |it| broker.create_stream(it, replicas)).await?;
        broker.create_stream(broker.log(0, "*"), replicas).await
    }
}

pub fn random() -> Result<u64, Error> {
    let failed = |error: getrandom::Error| Error::setting("random numbers", error);
    getrandom::u64().map_err(failed)
}

fn table(object: Value) -> Settings {
    serde_json::from_value(object).unwrap_or_default()
}

/// Fails with the first key whose values differ.
fn differ(
    broker: &Broker,
    stored: &Settings,
    given: &Settings,
    advice: &'static str,
) -> Result<(), Error> {
    let Some(key) =
        stored.keys().chain(given.keys()).find(|&key| stored.get(key) != given.get(key))
    else {
        return Ok(());
    };
    let [stored, given] = [stored, given].map(|settings| match settings.get(key) {
        None | Some(Value::Null) => "unset".to_owned(),
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
    });
    Err(Error::Differs { name: broker.name.clone(), key: key.clone(), stored, given, advice })
}

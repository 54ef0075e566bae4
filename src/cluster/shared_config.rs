//! What all the nodes of a crawl must agree on. The first node writes it; the others are held to it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::broker::Broker;
use super::membership::Membership;
use super::seed_list::SeedList;
use super::{ClusterOptions, Error};
use crate::config::{InCluster, InForce, values};
use crate::crawl::Options;

pub const KEY: &str = "charter";
/// The version of everything that is in the streams.
const FORMAT: u32 = 2;

const FORMAT_KEY: &str = "the format";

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
pub fn refuse_limits(options: &Options, cluster: &ClusterOptions) -> Result<(), Error> {
    let keys =
        values(InForce { options, cluster }).filter_map(|(key, value)| match key.in_cluster {
            InCluster::Refused(advice) => Some((!value.is_null(), key.name, advice)),
            _ => None,
        });
    let others = [
        (options.retry_failed, "retry_failed", "a committed record is final there"),
        (!options.retry_statuses.is_empty(), "retry_statuses", "a committed record is final there"),
        (
            options.scope.check_external && options.assets(),
            "scope.check_external",
            "it does without scope.assets",
        ),
    ];
    keys.chain(others).find(|&(is_set, ..)| is_set).map_or(Ok(()), |(_, key, advice)| {
        Err(Error::setting(key, format!("does not hold across a cluster; {advice}")))
    })
}

/// The settings that follow `rule`. A table has a key for each of its entries.
fn settings(rule: InCluster, options: &Options, cluster: &ClusterOptions) -> Settings {
    let mut settings = Settings::new();
    for (key, value) in
        values(InForce { options, cluster }).filter(|(key, _)| key.in_cluster == rule)
    {
        match value {
            Value::Object(table) => settings.extend(
                table.into_iter().map(|(name, value)| (format!("{}.\"{name}\"", key.name), value)),
            ),
            value => _ = settings.insert(key.name.to_owned(), value),
        }
    }
    settings
}

impl SharedConfig {
    pub fn from_options(
        options: &Options,
        cluster: &ClusterOptions,
        seeds: &SeedList,
    ) -> Result<Self, Error> {
        let [mut fixed, mut agreed] =
            [InCluster::Same, InCluster::Agreed].map(|rule| settings(rule, options, cluster));
        fixed.insert(
            "seeds".into(),
            format!("{} with the digest {:016x}", seeds.count, seeds.digest).into(),
        );
        // Nodes of an earlier format must stop before one of this format joins.
        agreed.insert(FORMAT_KEY.into(), FORMAT.into());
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
        if value["format"].as_u64().is_none_or(|format| format > FORMAT.into()) {
            let [stored, own] = [value["format"].clone(), FORMAT.into()]
                .map(|it| Settings::from([(FORMAT_KEY.into(), it)]));
            differ(broker, &stored, &own, "Use the version of bloomcrawl that began it")?;
        }
        let mut stored =
            Self { revision: message.sequence, ..serde_json::from_value(value).map_err(damaged)? };
        stored.agreed.insert(FORMAT_KEY.into(), stored.format.into());
        Ok(Some(stored))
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
                    // A crawl from before a setting existed had its default.
                    let mut fixed =
                        settings(InCluster::Same, &Options::new(""), &ClusterOptions::default());
                    fixed.extend(
                        stored
                            .fixed
                            .clone()
                            .into_iter()
                            .filter(|(key, _)| self.fixed.contains_key(key)),
                    );
                    differ(broker, &fixed, &self.fixed, advice)?;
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

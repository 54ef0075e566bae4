//! The few things that a crawl asks of JetStream, each repeated until it is answered.
//!
//! Every read goes to a stream's leader and none uses a consumer, so the servers keep nothing
//! about a node but what it has published.

use std::cell::Cell;
use std::error::Error as StdError;
use std::time::{Duration, Instant};

use async_nats::jetstream::context::{
    CreateStreamError, CreateStreamErrorKind, GetStreamError, GetStreamErrorKind, PublishError,
    PublishErrorKind,
};
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{self, RawMessageError, RawMessageErrorKind};
use async_nats::jetstream::{self, Context, ContextBuilder, ErrorCode};
use async_nats::{Client, Subscriber};
use bytes::Bytes;
use tokio::time::{sleep, timeout};

use super::{ClusterOptions, Error, connection};

/// The most bytes in a message before it is compressed.
const MAX_MESSAGE: usize = 160 << 10;
const FIRST_WAIT: Duration = Duration::from_secs(2);
const LAST_WAIT: Duration = Duration::from_secs(30);
const WARN_EVERY: Duration = Duration::from_secs(30);

/// A stream, and a subject of it or a pattern.
#[derive(Clone, Debug)]
pub struct Place {
    pub stream: String,
    pub subject: String,
}

pub struct Broker {
    client: Client,
    jetstream: Context,
    pub servers: String,
    pub name: String,
    /// How long a request is repeated. Longer than an election of a leader, to begin with.
    pub patience: Cell<Duration>,
    warned: Cell<Option<Instant>>,
}

type Attempt<T> = Result<T, async_nats::Error>;

impl Broker {
    pub async fn connect(options: &ClusterOptions) -> Result<Self, Error> {
        options.check()?;
        let (client, servers) = connection::connect(options).await?;
        let context = ContextBuilder::new().timeout(LAST_WAIT).ack_timeout(LAST_WAIT);
        Ok(Self {
            jetstream: context.build(client.clone()),
            client,
            servers,
            name: options.name.clone(),
            patience: Cell::new(Duration::from_secs(30)),
            warned: Cell::new(None),
        })
    }

    /// A key of the crawl's key-value bucket.
    pub fn key(&self, key: &str) -> Place {
        let bucket = format!("bloomcrawl_{}", self.name);
        Place { stream: format!("KV_{bucket}"), subject: format!("$KV.{bucket}.{key}") }
    }

    pub fn log(&self, partition: u32, subject: &str) -> Place {
        self.place("log", partition, subject)
    }

    pub fn inbox(&self, partition: u32) -> Place {
        self.place("inbox", partition, "links")
    }

    fn place(&self, kind: &str, partition: u32, last: &str) -> Place {
        Place {
            stream: format!("bloomcrawl_{}_{kind}_{partition}", self.name),
            subject: format!("bloomcrawl.{}.{kind}.{partition}.{last}", self.name),
        }
    }

    /// The most bytes that a message may hold. A stored one comes back in base64, with its subject.
    pub fn message_limit(&self) -> usize {
        MAX_MESSAGE.min(self.client.max_payload() / 2)
    }

    pub fn is_clustered(&self) -> bool {
        self.client.server_info().cluster.is_some()
    }

    async fn ask<T>(&self, attempt: impl AsyncFn() -> Attempt<T>) -> Result<T, Error> {
        let (start, mut wait) = (Instant::now(), FIRST_WAIT);
        loop {
            let cause = match timeout(wait, attempt()).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(error)) => self.passing(&*error)?,
                Err(_) => {
                    wait = LAST_WAIT.min(wait + FIRST_WAIT / 2);
                    "no reply".to_owned()
                }
            };
            if start.elapsed() >= self.patience.get() {
                return Err(Error::Unavailable { servers: self.servers.clone(), cause });
            }
            let is_news = self.warned.get().is_none_or(|at| at.elapsed() > WARN_EVERY);
            if is_news && start.elapsed() > 2 * FIRST_WAIT {
                self.warned.set(Some(Instant::now()));
                tracing::warn!("waiting for JetStream at {}: {cause}", self.servers);
            }
            sleep(Duration::from_millis(200)).await;
        }
    }

    /// The words for a failure that may pass, or the error for one that will not.
    fn passing(&self, error: &(dyn StdError + 'static)) -> Result<String, Error> {
        let (servers, cause) = (self.servers.clone(), error.to_string());
        let is_too_long = error
            .downcast_ref::<PublishError>()
            .is_some_and(|error| error.kind() == PublishErrorKind::MaxPayloadExceeded);
        let answer = server_error(error);
        let told = || answer.as_ref().map_or_else(|| cause.clone(), ToString::to_string);
        match answer.as_ref().map(jetstream::Error::error_code) {
            Some(
                ErrorCode::ACCOUNT_RESOURCES_EXCEEDED
                | ErrorCode::INSUFFICIENT_RESOURCES
                | ErrorCode::STORAGE_RESOURCES_EXCEEDED
                | ErrorCode::STREAM_STORE_FAILED,
            ) => Err(Error::Full { servers, cause: told() }),
            Some(ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED) => {
                Err(Error::setting("cluster.replicas", told()))
            }
            Some(ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT) => {
                Err(Error::Refused { servers, cause: told() })
            }
            Some(ErrorCode::CLUSTER_NO_PEERS) => Ok(format!("{}; see cluster.replicas", told())),
            _ if is_too_long => Err(Error::Refused { servers, cause }),
            _ => Ok(told()),
        }
    }

    pub async fn exists(&self, stream: &str) -> Result<bool, Error> {
        self.ask(async || {
            let found = self.jetstream.get_stream(stream).await;
            unless(ErrorCode::STREAM_NOT_FOUND, found).map(|found| found.is_some())
        })
        .await
    }

    /// A bucket is a stream of this shape. The client's own call for one fails on NATS 2.9.
    pub async fn create_bucket(&self, replicas: usize) -> Result<(), Error> {
        let shape = stream::Config {
            max_messages_per_subject: 1,
            discard: stream::DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            ..stream::Config::default()
        };
        self.create(self.key(">"), replicas, shape).await
    }

    pub async fn create_stream(&self, place: Place, replicas: usize) -> Result<(), Error> {
        self.create(place, replicas, stream::Config::default()).await
    }

    async fn create(
        &self,
        place: Place,
        num_replicas: usize,
        shape: stream::Config,
    ) -> Result<(), Error> {
        let (name, subjects) = (place.stream, vec![place.subject]);
        let config = stream::Config { name, subjects, num_replicas, ..shape };
        self.ask(async || {
            let created = self.jetstream.create_stream(config.clone()).await;
            unless(ErrorCode::STREAM_NAME_EXIST, created).map(drop)
        })
        .await
    }

    pub async fn delete_stream(&self, stream: &str) -> Result<(), Error> {
        self.ask(async || {
            let deleted = self.jetstream.delete_stream(stream).await;
            unless(ErrorCode::STREAM_NOT_FOUND, deleted).map(drop)
        })
        .await
    }

    /// The first message at `place` from `sequence` on, or with `None` the last one there.
    pub async fn read(
        &self,
        place: &Place,
        sequence: Option<u64>,
    ) -> Result<Option<StreamMessage>, Error> {
        self.ask(async || {
            let stream = self.jetstream.get_stream_no_info(&place.stream).await?;
            let request = match (stream.raw_message_builder(), sequence) {
                (request, Some(first)) => request.sequence(first).next_by_subject(&place.subject),
                (request, None) => request.last_by_subject(&place.subject),
            };
            match request.send().await {
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
                message => Ok(Some(message?)),
            }
        })
        .await
    }

    pub async fn last_sequence(&self, stream: &str) -> Result<u64, Error> {
        self.ask(async || {
            Ok(self.jetstream.get_stream(stream).await?.cached_info().state.last_sequence)
        })
        .await
    }

    /// Stores a message, perhaps more than once, and returns its sequence. Returns `None` if the
    /// message names an expected sequence that is not the last.
    pub async fn publish(
        &self,
        place: &Place,
        message: PublishMessage,
    ) -> Result<Option<u64>, Error> {
        self.ask(async || {
            let sent = self.jetstream.send_publish(place.subject.clone(), message.clone()).await?;
            let stored = unless(ErrorCode::STREAM_WRONG_LAST_SEQUENCE, sent.await)?;
            Ok(stored.map(|ack| ack.sequence))
        })
        .await
    }

    pub async fn put(&self, place: &Place, payload: impl Into<Bytes>) -> Result<u64, Error> {
        let stored = self.publish(place, PublishMessage::build().payload(payload.into())).await?;
        Ok(stored.unwrap_or_default())
    }

    /// Sets a key that is at `revision`, or 0 if it was never set, and returns the new revision.
    /// A key that already has this very `value` counts as set, since a reply may have been lost.
    pub async fn swap(
        &self,
        key: &Place,
        revision: u64,
        value: impl Into<Bytes>,
    ) -> Result<Option<u64>, Error> {
        let value = value.into();
        let message = PublishMessage::build().payload(value.clone());
        if let Some(new) =
            self.publish(key, message.expected_last_subject_sequence(revision)).await?
        {
            return Ok(Some(new));
        }
        let found = self.read(key, None).await?;
        Ok(found.filter(|it| it.sequence > revision && it.payload == value).map(|it| it.sequence))
    }

    /// Removes the messages at `place` before `sequence`.
    pub async fn purge(&self, place: &Place, sequence: u64) -> Result<(), Error> {
        self.ask(async || {
            let stream = self.jetstream.get_stream_no_info(&place.stream).await?;
            Ok(stream.purge().filter(&place.subject).sequence(sequence).await.map(drop)?)
        })
        .await
    }

    /// Tells whoever owns a partition that its inbox has reached `sequence`. It may not hear.
    pub async fn notify(&self, partition: u32, sequence: u64) {
        let notifications = self.place("bell", partition, "ring").subject;
        _ = self.client.publish(notifications, sequence.to_string().into()).await;
    }

    pub async fn notifications(&self, partition: u32) -> Result<Subscriber, Error> {
        let notifications = self.place("bell", partition, "ring").subject;
        self.ask(async || Ok(self.client.subscribe(notifications.clone()).await?)).await
    }
}

/// What the server itself said, wherever the client library has put it.
fn server_error(error: &(dyn StdError + 'static)) -> Option<jetstream::Error> {
    let kinds = (
        error.downcast_ref().map(CreateStreamError::kind),
        error.downcast_ref().map(GetStreamError::kind),
        error.downcast_ref().map(RawMessageError::kind),
    );
    match kinds {
        (Some(CreateStreamErrorKind::JetStream(said)), ..)
        | (_, Some(GetStreamErrorKind::JetStream(said)), _)
        | (.., Some(RawMessageErrorKind::JetStream(said))) => Some(said),
        _ => error.downcast_ref().cloned().or_else(|| server_error(error.source()?)),
    }
}

/// Makes one answer of the server `None`.
fn unless<T>(
    code: ErrorCode,
    result: Result<T, impl StdError + Send + Sync + 'static>,
) -> Attempt<Option<T>> {
    match result {
        Err(error) if server_error(&error).is_some_and(|said| said.error_code() == code) => {
            Ok(None)
        }
        result => Ok(Some(result?)),
    }
}

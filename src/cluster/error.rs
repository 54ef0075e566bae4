use std::path::PathBuf;

use crate::{crawl, store};

/// Why a node, or a command about a cluster crawl, could not do its job. What the crawl has
/// committed is still on the servers.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Crawl(#[from] crawl::Error),
    #[error("cannot connect to NATS at {servers}: {cause}")]
    Connect { servers: String, cause: String },
    #[error(
        "NATS at {servers} does not answer: {cause}. Check that it runs with JetStream (-js). \
         Nothing is lost: run the same command again"
    )]
    Unavailable { servers: String, cause: String },
    #[error(
        "NATS at {servers} is full: {cause}. Nothing is lost: give JetStream more storage and \
         run the same command again"
    )]
    Full { servers: String, cause: String },
    #[error("NATS at {servers} refused a request: {cause}")]
    Refused { servers: String, cause: String },
    #[error("{key} is {given} here and {stored} in the cluster crawl \"{name}\". {advice}")]
    Differs { name: String, key: String, stored: String, given: String, advice: &'static str },
    #[error("NATS at {servers} holds no crawl named \"{name}\"")]
    NoCrawl { servers: String, name: String },
    #[error("the cluster crawl \"{name}\" has saved nothing yet")]
    Empty { name: String },
    #[error(
        "the cluster crawl \"{name}\" has running nodes; stop them first. A node that was killed \
         counts until cluster.lease has passed"
    )]
    Running { name: String },
    #[error(
        "{} holds something other than a node of this cluster crawl; choose another directory",
        dir.display()
    )]
    OtherDirectory { dir: PathBuf },
    #[error("the stream {stream} is damaged: {detail}")]
    Damaged { stream: String, detail: String },
}

impl Error {
    pub(super) fn setting(key: impl Into<String>, cause: impl ToString) -> Self {
        crawl::Error::setting(key, cause).into()
    }

    pub(super) fn damaged(stream: &str, detail: impl ToString) -> Self {
        Self::Damaged { stream: stream.to_owned(), detail: detail.to_string() }
    }

    /// Whether the fault lies in what was asked for, rather than in doing it.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Crawl(error) => error.is_usage(),
            other => matches!(other, Self::Differs { .. } | Self::OtherDirectory { .. }),
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Crawl(error.into())
    }
}

//! How a command ends.

use std::fmt::Display;
use std::io;

use crate::seeds::SeveralColumns;

/// The exit codes. Users' scripts depend on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    /// URLs wait on hosts that are down.
    Incomplete = 3,
    /// `broken --check` found broken links, or a crawl that cannot vouch for them.
    CheckFailed = 4,
    Interrupted = 130,
    Terminated = 143,
}

pub(super) type Outcome = Result<Exit, Failure>;

/// Why a command could not do its job.
#[derive(Debug)]
pub(super) enum Failure {
    /// The arguments or the configuration are wrong.
    Usage(String),
    Failed(String),
    /// Whoever read stdout has seen enough.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    pub fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    pub fn report(self) -> Exit {
        let (message, exit) = match self {
            Self::Usage(message) => (message, Exit::Usage),
            Self::Failed(message) => (message, Exit::Failed),
            Self::ClosedPipe => return Exit::Done,
        };
        tracing::error!("{message}");
        exit
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::failed(error),
        }
    }
}

impl From<crate::config::Error> for Failure {
    fn from(error: crate::config::Error) -> Self {
        Self::usage(error)
    }
}

impl From<crate::crawl::Error> for Failure {
    fn from(error: crate::crawl::Error) -> Self {
        use crate::crawl::Error::{BadSetting, FixedSetting, ForeignDirectory, OtherSeeds, Seeds};
        // The library's messages name no flag.
        match &error {
            FixedSetting { .. } => Self::Usage(format!("{error} with --again")),
            ForeignDirectory { .. } => Self::Usage(format!("{error} with -o")),
            OtherSeeds { .. } => Self::Usage(format!("{error} with --again; -o names a directory")),
            Seeds(cause) if cause.get_ref().is_some_and(|it| it.is::<SeveralColumns>()) => {
                Self::Usage(format!("{error} with --seed-column"))
            }
            BadSetting { key, cause } if key == "retry_failed" => {
                Self::Usage(format!("--retry-failed: {cause}"))
            }
            BadSetting { key, cause } if key == "retry_statuses" => {
                Self::Usage(format!("--retry-status: {cause}"))
            }
            _ if error.is_usage() => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

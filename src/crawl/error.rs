use std::io;
use std::path::PathBuf;

use crate::hooks::HookError;
use crate::{store, visited};

/// Why a crawl could not do its job. What it had saved is still there.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{key}: {cause}")]
    BadSetting { key: String, cause: String },
    #[error(
        "{key} cannot change from {stored} to {given} in the crawl stored in {}. \
         Change it back, or start the crawl anew",
        dir.display()
    )]
    FixedSetting { dir: PathBuf, key: String, stored: String, given: String },
    #[error("{} is not empty and holds no crawl; choose another directory", dir.display())]
    ForeignDirectory { dir: PathBuf },
    #[error("{} holds no crawl", dir.display())]
    NoCrawl { dir: PathBuf },
    #[error(
        "{} holds a crawl of other seeds. Choose another directory, or move that crawl aside",
        dir.display()
    )]
    OtherSeeds { dir: PathBuf },
    #[error("no usable seed was given")]
    NoSeeds,
    #[error("{0}")]
    Seeds(io::Error),
    #[error("{0}{advice}", advice = if self.is_disk_full() { ROOM } else { "" })]
    Store(#[from] store::Error),
    #[error("{0}{advice}", advice = if self.is_disk_full() { ROOM } else { "" })]
    Visited(#[from] visited::Error),
    #[error("a hook stopped the crawl: {0}")]
    Hook(#[source] HookError),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("a worker crashed, which is a bug in bloomcrawl; the crawl can be resumed")]
    WorkerCrashed,
}

const ROOM: &str = ". Nothing is lost: make room and run the same command again";

impl Error {
    pub(crate) fn setting(key: impl Into<String>, cause: impl ToString) -> Self {
        Self::BadSetting { key: key.into(), cause: cause.to_string() }
    }

    /// Whether the fault lies in what was asked for, rather than in doing it.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::BadSetting { .. }
                | Self::FixedSetting { .. }
                | Self::ForeignDirectory { .. }
                | Self::OtherSeeds { .. }
                | Self::NoSeeds
                | Self::Seeds(_)
        )
    }

    fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match self {
            Self::Store(store::Error::Io { source, .. })
            | Self::Visited(visited::Error::Io { source, .. }) => {
                matches!(source.kind(), StorageFull | QuotaExceeded | FileTooLarge)
            }
            _ => false,
        }
    }

    /// The damaged file, if it is one that the journal can make again.
    pub(crate) fn damaged_derived_file(&self) -> Option<&PathBuf> {
        match self {
            Self::Store(store::Error::DerivedDamaged { path })
            | Self::Visited(visited::Error::Damaged { path }) => Some(path),
            _ => None,
        }
    }
}

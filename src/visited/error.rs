use std::io;
use std::path::PathBuf;

use crate::disk::PinnedPath;

/// Why the visited set could not use its files.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A run is missing, has the wrong length or fails its checksum. The set must be rebuilt.
    #[error("{} is damaged or missing", path.display())]
    Damaged { path: PathBuf },
    /// The system refused a read or a write. Nothing that was inserted is lost.
    #[error("cannot read or write {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl Error {
    pub(super) fn io(path: &PinnedPath) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.shown().into(), source }
    }

    /// For reading a run, where a file that is absent or ends early is damage.
    pub(super) fn reading(path: &PinnedPath) -> impl Fn(io::Error) -> Self {
        move |source| match source.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => {
                Self::Damaged { path: path.shown().into() }
            }
            _ => Self::io(path)(source),
        }
    }
}

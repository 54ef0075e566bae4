use std::io;
use std::path::PathBuf;

use super::BadKey;

/// Why a set operation could not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The error names the input.
    #[error(transparent)]
    Read(io::Error),
    #[error("{input}:{line}: {cause}")]
    Invalid { input: String, line: u64, cause: BadKey },
    /// One of the keys given to [`contains`](super::contains), counted from 1.
    #[error("key {number}: {cause}")]
    InvalidQuery { number: usize, cause: BadKey },
    #[error("{input}:{line}: a key of {bytes} bytes needs a higher memory limit")]
    KeyTooLong { input: String, line: u64, bytes: usize },
    #[error(
        "{input} has a zstd window of {} MiB; raise the memory limit by {} MiB or more",
        window >> 20,
        missing.div_ceil(1 << 20)
    )]
    WindowTooLarge { input: String, window: u64, missing: u64 },
    #[error("cannot write the result: {0}")]
    Write(io::Error),
    #[error("cannot use a temporary file in {}: {source}", dir.display())]
    Spill { dir: PathBuf, source: io::Error },
    #[error("the values of one key take more than {0} bytes; raise the memory limit")]
    GroupTooLarge(u64),
}

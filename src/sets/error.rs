use std::io;
use std::path::PathBuf;

/// Why a set operation could not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use a temporary file in {}: {source}", dir.display())]
    Spill { dir: PathBuf, source: io::Error },
    #[error("the values of one key take more than {0} bytes; raise the memory limit")]
    GroupTooLarge(u64),
}

use std::fs::{File, TryLockError};

use std::time::Duration;

use super::{Error, OnPath};
use crate::disk::{Open, PinnedPath};

const NAME: &str = "lock";

/// The sole right to change a state directory. It ends with the process, however that ends.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(state: &PinnedPath) -> Result<Self, Error> {
        let path = state.join(NAME);
        let file = path.open(Open::Create).on("open", &path)?;
        // `is_held` takes the lock for an instant, and a killed owner needs a moment to let go.
        for _ in 0..30 {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error).on("lock", &path),
            }
        }
        Err(Error::InUse { path: state.parent().shown().into() })
    }

    /// Whether a crawler is at work on `state`.
    pub fn is_held(state: &PinnedPath) -> bool {
        state
            .join(NAME)
            .open(Open::Read)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

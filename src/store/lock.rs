use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use super::files::{open_for_update, parent};
use super::{Error, OnPath};

const NAME: &str = "lock";

/// The sole right to change a state directory. It ends with the process, however that ends.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(state: &Path) -> Result<Self, Error> {
        let path = state.join(NAME);
        let file = open_for_update(&path)?;
        // `is_held` takes the lock for an instant, and a killed owner needs a moment to let go.
        for _ in 0..30 {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error).on("lock", &path),
            }
        }
        Err(Error::InUse { path: parent(state).to_owned() })
    }

    /// Whether a crawler is at work on `state`.
    pub fn is_held(state: &Path) -> bool {
        File::open(state.join(NAME))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

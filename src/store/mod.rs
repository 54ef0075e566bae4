//! Files that survive a kill: append-only files, logs of records, manifests and the lock.
//!
//! A commit syncs the append-only files and then writes a manifest of their lengths. A resume
//! discards whatever lies past those lengths. `docs/formats.md` gives the bytes.

mod append;
mod commit;
mod error;
mod files;
mod lock;
mod log;
mod manifest;
mod rotating;
pub mod tail;
#[cfg(test)]
mod tests;

pub use append::{Access, AppendFile};
pub use commit::{Afterwards, Committer, Unsynced};
pub use error::{Error, OnPath};
pub use files::{create_dir, remove_if_present, sync_path, write_atomically};
pub use lock::Lock;
pub use log::{Log, LogReader, take_number};
pub use manifest::Manifests;
pub use rotating::{FileSet, Position, Rotating, Series};

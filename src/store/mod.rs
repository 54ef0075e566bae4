//! The files that hold a crawl. `docs/formats.md` gives their bytes.
//!
//! The journal is the truth: every admitted URL and every change of its state. The ledger is
//! derived from it and finds a URL's state by number. A checkpoint syncs the append-only files and
//! then writes a manifest of their lengths; whatever lies past those lengths never happened.

mod append;
mod checkpoint;
mod entry;
mod error;
mod files;
mod journal;
mod ledger;
mod lock;
mod log;
mod manifest;
mod register;
mod rotating;
mod slot;
mod spool;
pub mod tail;

pub use append::AppendFile;
pub use checkpoint::{Afterwards, Checkpoint, Checkpointer, Unsynced};
pub use entry::{FingerprintBytes, Note, OwnedEntry, UrlEntry, take_number};
pub use error::{Error, OnPath};
pub use files::{create_dir, remove_if_present, sync_path, write_atomically};
pub use journal::Record;
pub use lock::Lock;
pub use log::{Log, LogReader};
pub use manifest::Manifests;
pub use register::{TableMark, UrlTable};
pub use rotating::{Position, Rotating, Series};
pub use slot::{State, UrlStatus};
pub use spool::Spool;

/// Whether files are opened by the one process that owns the crawl, or only looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

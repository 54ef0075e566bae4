//! Changes to directories that survive a power loss.

use std::io::Write;

use super::{Error, OnPath};
use crate::disk::{Open, PinnedPath};

/// Makes a file's bytes, or a directory's names, durable.
pub fn sync_path(path: &PinnedPath) -> Result<(), Error> {
    path.sync().on("sync", path)
}

/// Creates `path` and its missing parents.
pub fn create_dir(path: &PinnedPath) -> Result<(), Error> {
    path.create_dir(true).on("create", path)
}

/// Leaves `path` with its old contents or with `bytes`, whenever the machine stops.
pub fn write_atomically(path: &PinnedPath, bytes: &[u8]) -> Result<(), Error> {
    let draft = path.with_added_extension("new");
    remove_if_present(&draft)?;
    let mut file = draft.open(Open::CreateNew).on("create", &draft)?;
    file.write_all(bytes).and_then(|()| file.sync_data()).on("write", &draft)?;
    draft.rename_to(path).on("replace", path)?;
    sync_path(&path.parent())
}

/// Removes a file or a whole directory.
pub fn remove_if_present(path: &PinnedPath) -> Result<(), Error> {
    path.remove().on("remove", path)
}

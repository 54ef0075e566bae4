//! Changes to directories that survive a power loss.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::{Error, OnPath};

/// The directory that holds `path`.
pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a file's bytes, or a directory's names, durable.
pub fn sync_path(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).on("sync", path)
}

/// Creates `path` and its missing parents.
pub fn create_dir(path: &Path) -> Result<(), Error> {
    if path.is_dir() {
        return Ok(());
    }
    if !parent(path).exists() {
        create_dir(parent(path))?;
    }
    fs::create_dir_all(path).on("create", path)?;
    sync_path(parent(path))
}

/// Leaves `path` with its old contents or with `bytes`, whenever the machine stops.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let draft = path.with_added_extension("new");
    let mut file = File::create(&draft).on("create", &draft)?;
    file.write_all(bytes).and_then(|()| file.sync_data()).on("write", &draft)?;
    fs::rename(&draft, path).on("replace", path)?;
    sync_path(parent(path))
}

/// Removes a file or a whole directory.
pub fn remove_if_present(path: &Path) -> Result<(), Error> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.on("remove", path),
    }
}

pub(super) fn open_for_update(path: &Path) -> Result<File, Error> {
    File::options().read(true).write(true).create(true).truncate(false).open(path).on("open", path)
}

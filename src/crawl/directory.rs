//! Creating, claiming and moving a crawl's directory.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::manifest::{Fixed, Manifest, state_dir};
use super::{Error, Options, Stats, Status};
use crate::store::{Lock, OnPath, create_dir, remove_if_present};

/// Where files that last one run go.
pub fn scratch_dir(dir: &Path) -> PathBuf {
    state_dir(dir).join("scratch")
}

/// Locks the crawl in `options.directory`, creating it if need be, and brings its manifest in line
/// with `options`.
pub fn claim(options: &Options) -> Result<(Lock, Manifest), Error> {
    let dir = &options.directory;
    let state = state_dir(dir);
    if Manifest::open(dir)?.1.is_none() {
        refuse_foreign(dir)?;
    }
    create_dir(&state)?;
    let lock = Lock::take(&state)?;
    let (mut files, found) = Manifest::open(dir)?;
    let fixed = Fixed::of(options);
    let manifest = match found {
        Some(found) if found.manifest.register.journal_bytes > 0 => {
            let mut manifest = found.manifest;
            manifest.fixed.allow(&fixed, dir)?;
            if found.may_be_behind {
                tracing::warn!("a manifest in {} is damaged; using the other", state.display());
                manifest.forget_derived();
            }
            manifest
        }
        _ => {
            let now = Timestamp::now();
            Manifest {
                hash_seed: getrandom::u64()
                    .map_err(|error| std::io::Error::other(error.to_string()))
                    .on("seed", dir)?,
                fixed,
                stats: Stats { started_at: now, updated_at: now, ..Stats::default() },
                ..Manifest::default()
            }
        }
    };
    // A killed run may have left its last manifest unsynced, and this run is about to build on it.
    files.reset(&manifest.to_bytes())?;
    let scratch = scratch_dir(dir);
    remove_if_present(&scratch)?;
    fs::create_dir(&scratch).on("create", &scratch)?;
    Ok((lock, manifest))
}

/// Refuses a directory that holds more than a crawl killed at its very start leaves.
pub fn refuse_foreign(dir: &Path) -> Result<(), Error> {
    let state = state_dir(dir);
    let allowed: [(&Path, &[&str]); 2] = [
        (dir, &["state", ".DS_Store", "lost+found"]),
        (&state, &["lock", "manifest.0", "manifest.1"]),
    ];
    for (folder, names) in allowed.into_iter().filter(|(folder, _)| folder.exists()) {
        for entry in fs::read_dir(folder).on("read", folder)? {
            let name = entry.on("read", folder)?.file_name();
            if !names.iter().any(|allowed| name == **allowed) {
                return Err(Error::ForeignDirectory { dir: dir.to_owned() });
            }
        }
    }
    Ok(())
}

/// The statistics of the crawl in `dir`, which may be running.
pub fn read_stats(dir: &Path) -> Result<Stats, Error> {
    let running = Lock::is_held(&state_dir(dir));
    let mut stats = Manifest::read(dir)?.stats;
    if running {
        stats.status = Status::Running;
    } else if stats.status == Status::Running {
        stats.status = Status::Interrupted;
    }
    Ok(stats)
}

/// Moves the crawl in `dir` to `dir.1`, or the next free number, and returns where it went.
/// A directory that holds no crawl is left as it is.
pub fn set_aside(dir: &Path) -> Result<Option<PathBuf>, Error> {
    let state = state_dir(dir);
    // A damaged crawl can be set aside too, so its manifests are not read.
    if !["manifest.0", "manifest.1", "journal"].iter().any(|name| state.join(name).is_file()) {
        return Ok(None);
    }
    let _lock = Lock::take(&state)?;
    let dir: PathBuf = dir.components().collect();
    let numbered = (1_u64..).map(|number| dir.with_added_extension(number.to_string()));
    let aside = numbered.take_while(|path| *path != dir).find(|path| !path.exists());
    let unnamed = || Error::setting("directory", "name it, rather than . or .., to move it aside");
    let aside = aside.ok_or_else(unnamed)?;
    fs::rename(&dir, &aside).on("move", &dir)?;
    Ok(Some(aside))
}

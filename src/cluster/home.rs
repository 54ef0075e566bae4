//! A node's directory. Apart from WARC files, all of it is a copy of what the streams hold.

use std::fs;
use std::path::{Path, PathBuf};

use super::Error;
use crate::crawl::manifest::{Manifest, state_dir};
use crate::output::warc_series;
use crate::store::{Lock, Manifests, OnPath, Position, create_dir, write_atomically};

/// Names the crawl that the directory belongs to. Empty until the node has first joined.
const CRAWL: &str = "cluster";
/// In a partition's directory: the latest commit whose bytes its files are known to hold.
const THROUGH: &str = "through";

/// Whether `dir` is one node's, and so holds only part of a crawl.
pub fn is_node_directory(dir: &Path) -> bool {
    state_dir(dir).join(CRAWL).exists()
}

pub struct Home {
    dir: PathBuf,
    _lock: Lock,
}

impl Home {
    /// Locks a directory that is empty or a node's, creating it if need be.
    pub fn claim(dir: &Path) -> Result<Self, Error> {
        let (state, note) = (state_dir(dir), state_dir(dir).join(CRAWL));
        if !is_node_directory(dir) {
            let refused = |_| Error::OtherDirectory { dir: dir.to_owned() };
            crate::crawl::refuse_foreign(dir).map_err(refused)?;
        }
        create_dir(&state)?;
        let lock = Lock::take(&state)?;
        fs::File::options().append(true).create(true).open(&note).on("create", &note)?;
        Ok(Self { dir: dir.to_owned(), _lock: lock })
    }

    /// Ties the directory to the crawl with this hash seed, unless it is another's.
    pub fn bind(&self, hash_seed: u64) -> Result<(), Error> {
        let (note, own) = (state_dir(&self.dir).join(CRAWL), format!("{hash_seed:016x}\n"));
        match fs::read(&note).on("read", &note)? {
            found if found.is_empty() => Ok(write_atomically(&note, own.as_bytes())?),
            found if found == own.as_bytes() => Ok(()),
            _ => Err(Error::OtherDirectory { dir: self.dir.clone() }),
        }
    }

    pub fn partition(&self, partition: u32) -> PathBuf {
        self.dir.join("partitions").join(format!("{partition:03}"))
    }
}

/// Where a replay into a partition's directory may begin. Any earlier message would do as well.
pub fn through(dir: &Path) -> u64 {
    let text = fs::read_to_string(state_dir(dir).join(THROUGH));
    text.ok().and_then(|text| text.parse().ok()).unwrap_or(0)
}

pub fn set_through(dir: &Path, sequence: u64) -> Result<(), Error> {
    let path = state_dir(dir).join(THROUGH);
    Ok(fs::write(&path, sequence.to_string()).on("write", &path)?)
}

/// Makes `dir`, whose files have been replayed, an ordinary crawl directory at `manifest`.
/// The WARC files that this node saved there before stay as they are.
pub fn install(dir: &Path, mut manifest: Manifest) -> Result<(), Error> {
    create_dir(&state_dir(dir))?;
    let (mut files, found) = Manifests::open(&state_dir(dir))?;
    let local = found.and_then(|it| serde_json::from_slice::<Manifest>(&it.body).ok());
    let (series, saved) = (warc_series(dir), local.map(|local| local.outputs.warc));
    let length = |file| series.path(file).metadata().map_or(0, |found| found.len());
    manifest.outputs.warc =
        saved.filter(|end| length(end.file) >= end.bytes).unwrap_or_else(|| {
            let mut files = saved.map_or(0, |end| end.file + 1)..;
            Position { file: files.find(|&file| length(file) == 0).unwrap_or_default(), bytes: 0 }
        });
    Ok(files.reset(&manifest.to_bytes())?)
}

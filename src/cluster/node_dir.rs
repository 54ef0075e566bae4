//! A node's directory. Apart from WARC files, all of it is a copy of what the streams hold.

use std::io::Write;
use std::path::Path;

use super::Error;
use crate::disk::Open;
use crate::layout::{CrawlDir, Manifest, refuse_foreign};
use crate::output::local_outputs;
use crate::store::{
    Lock, Manifests, OnPath, Position, create_dir, remove_if_present, write_atomically,
};

/// Names the crawl that the directory belongs to. Empty until the node has first joined.
const CRAWL: &str = "cluster";
/// In a partition's directory: the latest commit whose bytes its files are known to hold.
const THROUGH: &str = "through";

/// Whether `dir` is one node's, and so holds only part of a crawl.
pub fn is_node_directory(dir: &Path) -> bool {
    CrawlDir::named(dir).state().join(CRAWL).exists()
}

pub struct NodeDir {
    dir: CrawlDir,
    _lock: Lock,
}

impl NodeDir {
    /// Locks a directory that is empty or a node's, creating it if need be.
    pub fn claim(path: &Path) -> Result<Self, Error> {
        let dir = CrawlDir::create(&path.into())?;
        let note = dir.state().join(CRAWL);
        if !note.exists() {
            refuse_foreign(&dir).map_err(|_| Error::OtherDirectory { dir: path.to_owned() })?;
        }
        create_dir(&dir.state())?;
        let lock = Lock::take(&dir.state())?;
        note.open(Open::Create).on("create", &note)?;
        Ok(Self { dir, _lock: lock })
    }

    pub fn dir(&self) -> &CrawlDir {
        &self.dir
    }

    /// Ties the directory to the crawl with this hash seed, unless it is another's.
    pub fn bind(&self, hash_seed: u64) -> Result<(), Error> {
        let (note, own) = (self.dir.state().join(CRAWL), format!("{hash_seed:016x}\n"));
        match note.read().on("read", &note)? {
            found if found.is_empty() => Ok(write_atomically(&note, own.as_bytes())?),
            found if found == own.as_bytes() => Ok(()),
            _ => Err(Error::OtherDirectory { dir: self.dir.shown().into() }),
        }
    }

    pub fn partition(&self, partition: u32) -> CrawlDir {
        self.dir.below(format!("partitions/{partition:03}"))
    }
}

/// Where a replay into a partition's directory may begin. Any earlier message would do as well.
pub fn through(dir: &CrawlDir) -> u64 {
    let bytes = dir.state().join(THROUGH).read();
    bytes.ok().and_then(|bytes| str::from_utf8(&bytes).ok()?.parse().ok()).unwrap_or(0)
}

pub fn set_through(dir: &CrawlDir, sequence: u64) -> Result<(), Error> {
    let path = dir.state().join(THROUGH);
    remove_if_present(&path)?;
    let written = path
        .open(Open::CreateNew)
        .and_then(|mut file| file.write_all(sequence.to_string().as_bytes()));
    Ok(written.on("write", &path)?)
}

/// Makes `dir`, whose files have been replayed, an ordinary crawl directory at `manifest`.
/// What this node saved there before of the outputs that do not travel, such as WARC, stays as it is.
pub fn install(dir: &CrawlDir, mut manifest: Manifest) -> Result<(), Error> {
    create_dir(&dir.state())?;
    let (mut files, found) = Manifests::open(&dir.state())?;
    let read =
        |body: &[u8]| Manifest::in_any_format(&mut serde_json::Deserializer::from_slice(body));
    let local = found.and_then(|it| read(&it.body).ok());
    for kind in local_outputs() {
        let (set, saved) = ((kind.files)(dir), local.as_ref().map(|local| local.outputs.end(kind)));
        let length = |file| set.file(file).len().unwrap_or(0);
        let unused = || {
            let mut files = saved.map_or(0, |end| end.file + 1)..;
            Position {
                file: files.find(|&file| length(file) == 0).unwrap_or_default(),
                ..Position::default()
            }
        };
        manifest
            .outputs
            .set(kind, saved.filter(|end| length(end.file) >= end.bytes).unwrap_or_else(unused));
    }
    // A later owner may have sent chunks that it never committed.
    manifest.is_closed = false;
    Ok(files.reset(&manifest.to_bytes())?)
}

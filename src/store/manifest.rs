use std::io;
use std::os::unix::fs::FileExt;

use twox_hash::XxHash3_64;

use super::{Error, OnPath, sync_path};
use crate::disk::{Open, PinnedPath};

/// The version of everything under `state/`.
const FORMAT_VERSION: u32 = 2;
const MAGIC: &str = "bloomcrawl state ";

/// Two manifest files, written in turn, so that a torn or damaged one leaves the other.
#[derive(Clone, Debug)]
pub struct Manifests {
    dir: PinnedPath,
    /// The sequence number of the next manifest.
    next: u64,
}

/// The newest sound manifest of a directory.
#[derive(Debug)]
pub struct Latest {
    pub body: Vec<u8>,
    /// [`FORMAT_VERSION`] or an earlier one.
    pub version: u32,
    /// The other file is unsound and may have been newer, so derived files may be ahead of this one.
    pub other_lost: bool,
}

impl Manifests {
    pub fn open(dir: &PinnedPath) -> Result<(Self, Option<Latest>), Error> {
        let mut manifests = Self { dir: dir.clone(), next: 0 };
        let copies = [read(&manifests.path(0))?, read(&manifests.path(1))?];
        let other_lost = copies.iter().any(Option::is_none);
        let latest = copies.into_iter().flatten().max().map(|(sequence, version, body)| {
            manifests.next = sequence + 1;
            Latest { body, version, other_lost }
        });
        Ok((manifests, latest))
    }

    pub fn dir(&self) -> &PinnedPath {
        &self.dir
    }

    fn path(&self, sequence: u64) -> PinnedPath {
        self.dir.join(format!("manifest.{}", sequence % 2))
    }

    /// Durably replaces the older manifest.
    pub fn write(&mut self, body: &[u8]) -> Result<(), Error> {
        let path = self.path(self.next);
        let hash = XxHash3_64::oneshot_with_seed(self.next, body);
        let head = format!("{MAGIC}{FORMAT_VERSION} {} {} {hash:016x}\n", self.next, body.len());
        let mut bytes = [head.as_bytes(), body].concat();
        // Whole pages: the size seldom changes, so a full disk seldom stops this write.
        bytes.resize(bytes.len().next_multiple_of(4096), b'\n');
        let file = path.open(Open::Create).on("open", &path)?;
        file.write_all_at(&bytes, 0).and_then(|()| file.sync_data()).on("write", &path)?;
        self.next += 1;
        Ok(())
    }

    /// Replaces both manifests, so that no earlier one can be fallen back on.
    pub fn reset(&mut self, body: &[u8]) -> Result<(), Error> {
        self.write(body)?;
        self.write(body)?;
        sync_path(&self.dir)
    }
}

/// The sequence number, version and body of a sound manifest.
fn read(path: &PinnedPath) -> Result<Option<(u64, u32, Vec<u8>)>, Error> {
    let bytes = match path.read() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result.on("read", path)?,
    };
    let mut lines = bytes.splitn(2, |&byte| byte == b'\n');
    let head = String::from_utf8_lossy(lines.next().unwrap_or_default());
    let mut words = head.strip_prefix(MAGIC).unwrap_or_default().split(' ');
    let version = match words.next().and_then(|version| version.parse().ok()) {
        Some(version @ 1..=FORMAT_VERSION) => version,
        Some(found @ 1..) => {
            let path = path.shown().into();
            return Err(Error::NewerFormat { path, found, known: FORMAT_VERSION });
        }
        _ => return Ok(None),
    };
    let mut number = |radix| u64::from_str_radix(words.next()?, radix).ok();
    let mut sound = || {
        let (sequence, length, hash) = (number(10)?, number(10)?, number(16)?);
        let body = lines.next()?.get(..usize::try_from(length).ok()?)?;
        (XxHash3_64::oneshot_with_seed(sequence, body) == hash)
            .then(|| (sequence, version, body.to_vec()))
    };
    Ok(sound())
}

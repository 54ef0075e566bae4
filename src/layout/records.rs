//! The page records of a crawl, without those that later ones replace.

use std::borrow::Cow;

use serde::Deserialize;

use super::dir::CrawlDir;
use super::manifest::{Manifest, Rewrite};
use crate::crawl::Error;
use crate::link::{Identity, Parts};
use crate::output::PageFiles;
use crate::store::{
    Access, FingerprintBytes, Log, LogReader, OnPath, Record, remove_if_present, sync_path,
};
use crate::visited::{Fingerprint, VisitedMap};

/// The page files that `manifest` describes.
pub fn page_files(dir: &CrawlDir, manifest: &Manifest) -> PageFiles {
    let [staged, live] =
        [&dir.staging(), dir.root()].map(|dir| PageFiles::new(dir, manifest.fixed.compress));
    if manifest.rewrite == Rewrite::Staged && staged.path().exists() { staged } else { live }
}

/// Finishes a committed rewrite, and clears away any other. It may be repeated.
pub fn move_staged(dir: &CrawlDir, manifest: &mut Manifest) -> Result<(), Error> {
    if manifest.rewrite == Rewrite::Staged {
        let [staged, live] =
            [&dir.staging(), dir.root()].map(|dir| PageFiles::new(dir, manifest.fixed.compress));
        if staged.path().exists() {
            if manifest.fixed.compress {
                remove_if_present(live.path())?;
            }
            staged.path().rename_to(live.path()).on("replace", live.path())?;
        }
        sync_path(dir.root())?;
        manifest.rewrite = Rewrite::None;
    }
    Ok(remove_if_present(&dir.staging())?)
}

/// Calls `take` with each record that is not superseded, newline included, while it returns true.
/// `scratch_map` is called only if any is.
pub fn for_each_current_record<E: From<Error> + From<crate::store::Error>>(
    dir: &CrawlDir,
    manifest: &Manifest,
    scratch_map: impl FnOnce() -> VisitedMap,
    mut take: impl FnMut(&PageFiles, &[u8]) -> Result<bool, E>,
) -> Result<(), E> {
    #[derive(Deserialize)]
    struct Keyed<'a> {
        #[serde(borrow)]
        url: Cow<'a, str>,
    }

    let (files, end) = (page_files(dir, manifest), manifest.outputs.pages);
    let Some(first) = manifest.superseded_from else {
        return files.for_each_line(end, |line| take(&files, line));
    };
    let mut superseded = Multiset(scratch_map());
    let journal = dir.state().join("journal");
    let journal = Log::open(journal, manifest.register.journal_bytes, Access::Read)?;
    let mut records = LogReader::sequential(first);
    while let Some((_, payload)) = records.next(&journal)? {
        if let Some(Record::Superseded { key }) = Record::decode(payload) {
            superseded.add(key)?;
        }
    }
    let (identity, mut buffer) = (Identity::new(&manifest.fixed.ignore_params), Vec::new());
    files.for_each_line(end, |line| {
        let Keyed { url } = serde_json::from_slice(line).map_err(|error| files.damaged(error))?;
        identity.write_stored(Parts::of(&url), &mut buffer);
        let is_stale =
            superseded.remove(Fingerprint::of(manifest.hash_seed, &buffer).to_bytes())?;
        Ok(is_stale || take(&files, line)?)
    })
}

/// Counts keys in a map that can only grow: copy n of a key is one entry, and its removal another.
struct Multiset(VisitedMap);

impl Multiset {
    fn add(&mut self, key: FingerprintBytes) -> Result<(), Error> {
        let mut copy = 0;
        while !self.insert(Fingerprint::of(2 * copy, &key))? {
            copy += 1;
        }
        Ok(())
    }

    /// Returns whether a copy was left to remove.
    fn remove(&mut self, key: FingerprintBytes) -> Result<bool, Error> {
        let mut copy = 0;
        while self.0.get(Fingerprint::of(2 * copy, &key))?.is_some() {
            if self.insert(Fingerprint::of(2 * copy + 1, &key))? {
                return Ok(true);
            }
            copy += 1;
        }
        Ok(false)
    }

    fn insert(&mut self, entry: Fingerprint) -> Result<bool, Error> {
        Ok(self.0.get_or_insert(entry, 0)?.is_none())
    }
}

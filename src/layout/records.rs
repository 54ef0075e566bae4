//! The page records of a crawl, without those that later ones replace.

use std::borrow::Cow;
use std::ops::ControlFlow;

use serde::Deserialize;

use super::dir::CrawlDir;
use super::manifest::{Manifest, Rewrite};
use crate::crawl::{Error, Stats};
use crate::link::Fingerprinter;
use crate::output::{Page, PageFiles, PageWriter};
use crate::store::{
    Access, Log, LogReader, Manifests, OnPath, Position, Unsynced, create_dir, remove_if_present,
    sync_path,
};
use crate::urldb::{Record, UrlId, UrlTable};
use crate::visited::{Fingerprint, FingerprintBytes, VisitedMap};

/// Rewrites the page files without their superseded records, and commits that to `manifests`.
/// `manifest` is the latest there. Breaks, with nothing changed, once `goes_on` says no.
pub fn compact(
    dir: &CrawlDir,
    manifest: &mut Manifest,
    manifests: &mut Manifests,
    rotate_size: u64,
    scratch_map: impl FnOnce() -> VisitedMap,
    goes_on: impl Fn() -> bool,
) -> Result<ControlFlow<()>, Error> {
    // No manifest that calls the staging directory whole may be left when it is begun.
    manifests.reset(&manifest.to_bytes())?;
    create_dir(&dir.staging())?;
    let staged = PageFiles::new(&dir.staging(), manifest.settings.compress());
    let mut writer = PageWriter::open(staged.clone(), Position::default(), rotate_size)?;
    let mut kept = Stats::default();
    for_each_current_record(dir, manifest, scratch_map, |files, line| {
        let page: Page = serde_json::from_slice(line).map_err(|error| files.damaged(error))?;
        page.status.inspect(|&status| *kept.statuses.entry(status).or_default() += 1);
        page.error.inspect(|error| *kept.errors.entry(error.code()).or_default() += 1);
        kept.bytes += page.downloaded();
        writer.append(line)?;
        Ok::<_, Error>(goes_on())
    })?;
    if !goes_on() {
        return Ok(ControlFlow::Break(()));
    }
    let mut unsynced = Unsynced::default();
    unsynced.add(&dir.staging());
    manifest.outputs.set(staged.kind(), writer.end(&mut unsynced)?);
    unsynced.sync()?;
    let stats = &mut manifest.stats;
    (stats.statuses, stats.errors, stats.bytes) = (kept.statuses, kept.errors, kept.bytes);
    (manifest.rewrite, manifest.urls.superseded_from) = (Rewrite::Staged, None);
    manifests.reset(&manifest.to_bytes())?;
    move_staged(dir, manifest).map(ControlFlow::Continue)
}

/// Finishes a committed rewrite, and clears away any other. It may be repeated.
pub fn move_staged(dir: &CrawlDir, manifest: &mut Manifest) -> Result<(), Error> {
    if manifest.rewrite == Rewrite::Staged {
        let compress = manifest.settings.compress();
        let [staged, live] = [&dir.staging(), dir.root()]
            .map(|dir| PageFiles::new(dir, compress).files().path().clone());
        if staged.exists() {
            if compress {
                remove_if_present(&live)?;
            }
            staged.rename_to(&live).on("replace", &live)?;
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

    let (files, end) = manifest.page_files(dir);
    let all = Position::default()..end;
    if manifest.urls.superseded_from.is_none() && manifest.rewrite != Rewrite::Needed {
        return files.for_each_line(all, |line| take(&files, line));
    }
    let mut superseded = Multiset(scratch_map());
    for_each_superseded(dir, manifest, |key| superseded.add(key))?;
    let (fingerprinter, mut buffer) =
        (Fingerprinter::new(&manifest.settings.ignore_params(), manifest.hash_seed), Vec::new());
    files.for_each_line(all, |line| {
        let Keyed { url } = serde_json::from_slice(line).map_err(|error| files.damaged(error))?;

        let is_stale = superseded.remove(fingerprinter.of_stored(&url, &mut buffer).to_bytes())?;
        Ok(is_stale || take(&files, line)?)
    })
}

/// Calls `take` with a URL's key once for each of its records that is superseded.
fn for_each_superseded(
    dir: &CrawlDir,
    manifest: &Manifest,
    mut take: impl FnMut(FingerprintBytes) -> Result<(), Error>,
) -> Result<(), Error> {
    let Some(first) = manifest.urls.superseded_from else {
        // Format 1 does not name them. They are among the URLs that should have no record.
        let mut table = UrlTable::open(&dir.state(), manifest.urls.table, Access::Read)?;
        return (0..table.len()).map(UrlId).try_for_each(|id| match table.status(id)? {
            status if status.state.has_record() => Ok(()),
            status => take(status.key),
        });
    };
    let journal = Log::open(dir.journal(), manifest.urls.table.journal_bytes, Access::Read)?;
    let mut records = LogReader::sequential(first.0);
    while let Some((_, payload)) = records.next(&journal)? {
        if let Some(Record::Superseded { key }) = Record::decode(payload) {
            take(key)?;
        }
    }
    Ok(())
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

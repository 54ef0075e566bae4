//! Opening a crawl that an earlier format stored.
//!
//! A migration only appends, so until the new manifest is written the crawl is the old one.

use super::dir::CrawlDir;
use super::manifest::{Manifest, Rewrite};
use crate::store::{Access, Error, FileSet, Position, Unsynced};
use crate::urldb::{UrlId, UrlTable};

/// Format 1 has no hash of the records' end, so their number must show that it has not moved.
pub fn check_format_1_records(dir: &CrawlDir, manifest: &Manifest) -> Result<(), Error> {
    let ((pages, end), urls) = (manifest.page_files(dir), manifest.stats.urls);
    let FileSet::Single(path) = pages.files() else { return Ok(()) };
    if path.len().is_ok_and(|length| length == end.bytes) {
        return Ok(());
    }
    let mut whole = 0;
    pages.for_each_line(Position::default()..end, |line| {
        whole += u64::from(line.ends_with(b"\n"));
        Ok::<_, Error>(true)
    })?;
    match whole < urls.fetched + urls.failed {
        true => Err(Error::ForeignBytes { path: path.shown().into(), saved: end.bytes }),
        false => Ok(()),
    }
}

/// Makes `manifest` one of format 2. The caller commits it.
pub fn from_format_1(dir: &CrawlDir, manifest: &mut Manifest) -> Result<(), Error> {
    if manifest.rewrite != Rewrite::Needed {
        return Ok(());
    }
    // Format 1 does not say which queued URLs have a record. Naming them all is harmless, since
    // superseded records are taken out before anything is fetched.
    manifest.urls.forget_derived();
    let mut table = UrlTable::open(&dir.state(), manifest.urls.table, Access::Write)?;
    manifest.urls.superseded_from = Some(table.journal_end());
    for id in (0..table.len()).map(UrlId) {
        let status = table.status(id)?;
        if !status.state.has_record() {
            table.supersede(status.key)?;
        }
    }
    let mut unsynced = Unsynced::default();
    manifest.urls.table = table.mark(&mut unsynced)?.without_states();
    manifest.rewrite = Rewrite::None;
    unsynced.sync()
}

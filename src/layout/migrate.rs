//! Opening a crawl that an earlier format stored.
//!
//! A migration only appends, so until the new manifest is written the crawl is the old one.

use super::dir::CrawlDir;
use super::manifest::{BodyLimits, Manifest, Rewrite};
use crate::output::PageFiles;
use crate::store::{Access, Error, State, Unsynced, UrlTable};

/// Format 1 has no hash of the records' end, so their number must show that it has not moved.
pub fn check_format_1_records(pages: &PageFiles, manifest: &Manifest) -> Result<(), Error> {
    let (end, urls) = (manifest.outputs.pages, manifest.stats.urls);
    let PageFiles::Plain(path) = pages else { return Ok(()) };
    if path.len().is_ok_and(|length| length == end.bytes) {
        return Ok(());
    }
    let mut whole = 0;
    pages.for_each_line(end, |line| {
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
    manifest.read_under =
        BodyLimits { memory_limit: manifest.limits.memory_limit, max_body: u64::MAX };
    manifest.deepest = u32::MAX;
    if manifest.rewrite != Rewrite::Needed {
        return Ok(());
    }
    // Format 1 does not say which queued URLs have a record. Naming them all is harmless, since
    // superseded records are taken out before anything is fetched.
    manifest.forget_derived();
    let mut register = UrlTable::open(&dir.state(), manifest.register, Access::Write)?;
    manifest.superseded_from = Some(register.journal().len());
    for number in 0..register.len() {
        let slot = register.slot(number)?;
        if matches!(slot.state, State::Queued(_) | State::Skipped(_)) {
            register.supersede(slot.key)?;
        }
    }
    let mut unsynced = Unsynced::default();
    manifest.register = register.mark(&mut unsynced)?.without_states();
    manifest.rewrite = Rewrite::None;
    unsynced.sync()
}

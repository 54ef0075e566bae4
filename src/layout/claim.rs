//! Creating, claiming and moving a crawl's directory.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::dir::CrawlDir;
use super::manifest::{Found, Manifest};
use super::migrate;
use crate::config::StoredSettings;
use crate::crawl::{Error, Options, Stats, Status};
use crate::disk::PinnedPath;
use crate::output::OUTPUTS;
use crate::store::{Lock, OnPath, create_dir, tail};

/// A crawl's directory, which this process alone may change.
pub struct Claim {
    pub dir: CrawlDir,
    pub manifest: Manifest,
    _lock: Lock,
}

impl Claim {
    /// Locks the crawl in `options.directory`, creating it if need be, and brings it to the present
    /// format. A crawl that is refused, here or by `check`, is left as it was.
    pub fn take(
        options: &Options,
        check: impl FnOnce(&Manifest) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let dir = CrawlDir::create(&(&options.directory).into())?;
        if Manifest::open(&dir)?.1.is_none() {
            refuse_foreign(&dir)?;
        }
        create_dir(&dir.state())?;
        let lock = Lock::take(&dir.state())?;

        let (mut files, found) = Manifest::open(&dir)?;
        let settings = StoredSettings::of(options);
        if let Some(found) = &found {
            if found.manifest.has_urls() {
                settings.check_against(&found.manifest.settings, dir.shown())?;
            }
            check_files(&dir, found, options)?;
        }
        let mut manifest = match found {
            Some(found) if found.manifest.has_urls() => {
                let mut manifest = found.manifest;
                check(&manifest)?;
                if found.may_be_behind {
                    let state = dir.state();
                    let state = state.shown().display();
                    tracing::warn!("a manifest in {state} is damaged; using the other");
                    manifest.urls.forget_derived();
                }
                if found.version == 1 {
                    migrate::from_format_1(&dir, &mut manifest)?;
                }
                manifest
            }
            _ => {
                let now = Timestamp::now();
                Manifest {
                    hash_seed: getrandom::u64()
                        .map_err(|error| std::io::Error::other(error.to_string()))
                        .on("seed", dir.root())?,
                    settings,
                    stats: Stats { started_at: now, updated_at: now, ..Stats::default() },
                    ..Manifest::default()
                }
            }
        };
        manifest.is_closed = false;
        // A killed run may have left its last manifest unsynced, and this run is about to build on it.
        files.reset(&manifest.to_bytes())?;
        dir.renew_scratch()?;
        Ok(Self { dir, manifest, _lock: lock })
    }
}

/// Fails if opening the crawl would find a file too short, or cut what is not its own.
fn check_files(
    dir: &CrawlDir,
    Found { manifest, may_be_behind, version }: &Found,
    options: &Options,
) -> Result<(), Error> {
    // The run after a closed one may have written the manifest that is lost.
    let was_closed = manifest.is_closed && !may_be_behind;
    let (pages, _) = manifest.page_files(dir);
    for kind in OUTPUTS.into_iter().filter(|kind| (kind.is_wanted)(&options.output)) {
        let files =
            if kind.name == pages.kind().name { pages.files().clone() } else { (kind.files)(dir) };
        files.check_tail(manifest.outputs.end(kind), &|tail| {
            Ok(!was_closed && (kind.is_own_tail)(tail)?)
        })?;
    }
    for (_, path, saved) in manifest.logs(dir) {
        tail::require_length(&path, saved)?;
    }
    if *version == 1 {
        migrate::check_format_1_records(dir, manifest)?;
    }
    Ok(())
}

/// Refuses a directory that holds more than a crawl killed at its very start leaves.
pub fn refuse_foreign(dir: &CrawlDir) -> Result<(), Error> {
    let allowed: [(&PinnedPath, &[&str]); 2] = [
        (dir.root(), &["state", ".DS_Store", "lost+found"]),
        (&dir.state(), &["lock", "manifest.0", "manifest.1"]),
    ];
    for (folder, names) in allowed.into_iter().filter(|(folder, _)| folder.exists()) {
        let found = folder.names().on("read", folder)?;
        if !found.iter().all(|name| names.iter().any(|allowed| name == allowed)) {
            return Err(Error::ForeignDirectory { dir: dir.shown().into() });
        }
    }
    Ok(())
}

/// The statistics of the crawl in `dir`, which may be running.
pub fn read_stats(dir: &Path) -> Result<Stats, Error> {
    let dir = &CrawlDir::named(dir);
    let running = Lock::is_held(&dir.state());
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
    let state = CrawlDir::named(dir).state();
    // A damaged crawl can be set aside too, so its manifests are not read.
    if !["manifest.0", "manifest.1", "journal"].iter().any(|name| state.join(name).exists()) {
        return Ok(None);
    }
    let _lock = Lock::take(&state)?;
    let dir: PathBuf = dir.components().collect();
    let numbered = (1_u64..).map(|number| dir.with_added_extension(number.to_string()));
    let aside = numbered.take_while(|path| *path != dir).find(|path| !path.exists());
    let unnamed = || Error::setting("directory", "name it, rather than . or .., to move it aside");
    let aside = aside.ok_or_else(unnamed)?;
    let dir = PinnedPath::from(&dir);
    dir.rename_to(&(&aside).into()).on("move", &dir)?;
    Ok(Some(aside))
}

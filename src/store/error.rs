use std::io;
use std::path::PathBuf;

use crate::disk::PinnedPath;

/// What can go wrong with a crawl's files.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    /// A file that cannot be made again.
    #[error(
        "{} is damaged: {detail}. Restore it from a copy, or start the crawl anew",
        path.display()
    )]
    Damaged { path: PathBuf, detail: String },
    /// A file that the journal can make again.
    #[error("{} is damaged; run the crawl again to rebuild it from the journal", path.display())]
    DerivedDamaged { path: PathBuf },
    #[error(
        "{} has format version {found}, and this bloomcrawl reads up to {known}; upgrade bloomcrawl",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    /// A file holds bytes past its saved length that the crawl cannot be shown to have written.
    #[error(
        "{} was changed after the crawl wrote it, and resuming would cut it to {saved} bytes. \
         Keep your version under another name, and put back the crawl's own",
        path.display()
    )]
    ForeignBytes { path: PathBuf, saved: u64 },
    #[error("{} was replaced, changed or removed while the crawl was writing it", path.display())]
    Replaced { path: PathBuf },
    #[error("another bloomcrawl is using {}", path.display())]
    InUse { path: PathBuf },
}

/// Says what an I/O error interrupted.
pub trait OnPath<T> {
    fn on(self, action: &'static str, path: &PinnedPath) -> Result<T, Error>;
}

impl<T> OnPath<T> for io::Result<T> {
    fn on(self, action: &'static str, path: &PinnedPath) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action, path: path.shown().into(), source })
    }
}

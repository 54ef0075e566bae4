use std::io;

use crate::{crawl, sets, store, visited};

/// Why a question about a crawl could not be answered in full.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Crawl(#[from] crawl::Error),
    #[error(transparent)]
    Sorting(#[from] sets::Error),
    /// What the caller's own function returned.
    #[error(transparent)]
    Output(#[from] io::Error),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Crawl(error.into())
    }
}

impl From<visited::Error> for Error {
    fn from(error: visited::Error) -> Self {
        Self::Crawl(error.into())
    }
}

//! A web crawler that loses no page and stays inside one memory limit.
//!
//! ```text
//! seeds ─► link ─► visited ─► frontier ─► fetch ─► parse ─► output
//!           ▲         │           │                  │
//!           │         └── store ──┘                  │
//!           └────────────── links found ─────────────┘
//! ```
//!
//! A [`Crawl`] is opened with [`Options`], which mirror `crawl.toml`, and run on seeds. It writes
//! the same directory as the command line, and resumes the crawl that it finds there.
//!
//! ```
//! use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
//! use bloomcrawl::{Crawl, Options, Seed};
//!
//! let web = PracticeWeb::start(PracticeOptions { pages: 20, ..Default::default() })?;
//! let dir = tempfile::tempdir()?;
//! let mut options = Options::new(dir.path());
//! options.scope.max_pages = Some(5);
//!
//! let mut pages = Crawl::open(options)?.stream(Seed::trusted([web.seed()]))?;
//! let titles: Vec<_> = pages.blocking().filter_map(|page| page.title).collect();
//! assert_eq!(titles.len(), 5);
//! pages.finish_blocking()?;
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```
//!
//! [`hooks`] put a program's own code into a crawl. [`extract`] works on pages and [`warc`] files that
//! are already at hand.
//!
//! The Cargo features `cluster` and `practice` add those modules, and `cli` the program. All are on
//! by default. A crawl keeps within the process's limit on open files, which
//! [`crawl::raise_open_file_limit`] raises.
//!
//! [`BloomFilter`] and [`VisitedSet`] can be used on their own. Modules that are hidden from these
//! pages serve the binary, the tests and the benchmarks, and may change in any release.

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "the other features use them")
)]

pub mod bloom;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cluster")]
pub mod cluster;
#[doc(hidden)]
pub mod config;
pub mod crawl;
mod disk;
pub mod extract;
pub mod fetch;
pub mod frontier;
pub mod hooks;
pub mod inspect;
mod layout;
#[doc(hidden)]
pub mod lines;
pub mod link;
mod memory;
pub mod output;
#[doc(hidden)]
pub mod parse;
#[cfg(feature = "practice")]
pub mod practice;
mod process;
pub mod seeds;
pub mod sets;
mod spill;
mod store;
mod urldb;
pub mod visited;
pub mod warc;

/// What the fuzz targets need of the private modules.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::store::{Access, Error, Log, LogReader, Unsynced};
    pub use crate::urldb::{TableMark, UrlId, UrlTable};
}

pub use bloom::BloomFilter;
pub use crawl::{Crawl, Error, Options, PageStream, Seed};
pub use output::Page;
pub use visited::VisitedSet;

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
//! [`BloomFilter`] and [`VisitedSet`] can be used on their own. Modules that are hidden from these
//! pages serve the binary, the tests and the benchmarks, and may change in any release.

pub mod bloom;
#[doc(hidden)]
pub mod cli;
pub mod cluster;
#[doc(hidden)]
pub mod config;
pub mod crawl;
mod disk;
pub mod fetch;
pub mod frontier;
pub mod inspect;
mod layout;
#[doc(hidden)]
pub mod lines;
pub mod link;
mod memory;
pub mod output;
#[doc(hidden)]
pub mod parse;
pub mod practice;
pub mod seeds;
pub mod sets;
mod store;
pub mod visited;

pub use bloom::BloomFilter;
pub use crawl::{Crawl, Error, Options, PageStream, Seed};
pub use output::Page;
pub use visited::VisitedSet;

//! The library's API, and the loop that joins the URLs' state, the scheduler, the fetchers and the
//! outputs.
//!
//! One thread owns the crawl's state, a `Partition`, and runs the `Engine` over it. Worker threads
//! fetch and parse, and hand back each page with its links as one message, so nothing is locked
//! for a link.

mod admission;
mod budget;
mod capacity;
mod checkpoint;
mod context;
mod deadline;
mod delivery;
mod driven;
mod engine;
mod error;
mod gate;
mod handle;
mod intake;
mod job;
mod options;
mod partition;
mod refill;
mod request_limit;
mod run;
mod seed_feed;
mod seed_scope;
mod slow_lane;
mod stats;
mod stream;
mod verify;
mod windows;
mod workers;

pub(crate) use budget::ROBOTS_RULES;
pub use budget::{raise_open_file_limit, visited_memory};
pub(crate) use context::CrawlContext;
pub use error::Error;
pub use handle::Handle;
pub use options::{HostOptions, MIN_MEMORY_LIMIT, Options, Seed, Seeds};
pub use run::Crawl;
pub use stats::{Progress, SeedRedirect, Stats, Status, Summary, UrlCounts};
pub use stream::PageStream;

pub use crate::frontier::{DownHost, Limiter};
pub use crate::layout::{read_stats, set_aside};

/// What it takes to run partitions from outside, as a cluster does.
pub(crate) mod embed {
    pub use super::budget::{Budget, Resources};
    pub use super::checkpoint::CommitListener;
    pub use super::deadline::{Deadline, passed};
    pub use super::driven::{Driven, Step};
    pub use super::engine::Engine;
    pub use super::intake::LinkRouter;
    pub use super::job::{Job, Outcome};
    pub use super::partition::{Extensions, Partition};
    pub use super::seed_feed::SeedFeed;
    pub use super::seed_scope::SeedScope;
}

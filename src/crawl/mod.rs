//! The loop that joins the visited set, the frontier, the fetchers and the outputs.
//!
//! One thread owns the crawl's state, a `Partition`, and runs the `Engine` over it. Worker threads
//! fetch and parse, and hand back each page with its links as one message, so nothing is locked
//! for a link.

mod budget;

mod driven;
mod engine;
mod error;
mod handle;
mod job;
mod logins;

mod context;
pub(crate) mod node;
mod options;
mod partition;
mod run;
mod seed_feed;
mod slots;
mod stats;
mod stream;

mod worker;

pub use crate::layout::{read_stats, set_aside};
pub use budget::visited_memory;
pub use error::Error;
pub use handle::Handle;
pub use options::{HostOptions, MIN_MEMORY_LIMIT, Options, Seed, Seeds};
pub(crate) use partition::Known;
pub use run::Crawl;
pub use stats::{DownHost, Limiter, Progress, SeedRedirect, Stats, Status, Summary, UrlCounts};
pub use stream::PageStream;

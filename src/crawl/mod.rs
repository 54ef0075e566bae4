//! The loop that joins the visited set, the frontier, the fetchers and the outputs.

mod options;
mod stats;

pub use options::{HostOptions, MIN_MEMORY_LIMIT, Options, Seed, Seeds};
pub use stats::{DownHost, Limiter, Progress, SeedRedirect, Stats, Status, Summary, UrlCounts};

//! Per-host queues and the schedule that keeps a crawl polite.

mod options;

pub use options::PolitenessOptions;

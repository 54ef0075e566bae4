//! Per-host queues and the schedule that keeps a crawl polite.
//!
//! The frontier is synchronous and knows nothing of HTTP. Times are passed in, as the time since
//! the run began. It stores nothing for later runs: a resume fills it again from the ledger.

mod host;
mod options;
mod queue;
mod schedule;
mod slots;

pub(crate) use host::{Gate, Host, HostId, Pace, Work};
pub use options::PolitenessOptions;
pub(crate) use schedule::Frontier;
pub(crate) use slots::ConnectionSlot;

//! Per-host queues, and the [`Scheduler`] that decides what may be requested when.
//!
//! Nothing here reads a clock or opens a socket. Times are passed in, as the time since the run
//! began. Nothing is stored for later runs: a resume fills the queues again from the state table.

mod ban;
mod census;
mod health;
mod host;
mod host_state;
mod host_store;
mod host_table;
mod lanes;
mod options;
mod outage;
mod politeness;
mod queue;
mod request;
mod robots_cache;
mod scheduler;
mod slots;

pub(crate) use ban::Witness;
pub(crate) use census::Census;
pub use census::Limiter;
pub use health::DownHost;
pub(crate) use host::HostId;
pub(crate) use host_state::Reach;
pub(crate) use lanes::Room;
pub use options::PolitenessOptions;
pub(crate) use politeness::{Delay, HostPace};
pub(crate) use request::{
    Promptness, RequestResult, RobotsAnswer, RobotsJob, ScheduledRequest, Task,
};
pub(crate) use scheduler::{
    BanCheck, Decision, Next, Scheduler, SchedulerSettings, SchedulerSizes, Sitemaps,
};
pub(crate) use slots::ConnectionSlot;

//! A crawl's directory: its paths, its manifest, and opening what earlier runs and versions left.

mod claim;
mod dir;
mod manifest;
mod migrate;
mod records;
mod timeline;

pub use claim::{Claim, read_stats, refuse_foreign, set_aside};
pub use dir::CrawlDir;
pub use manifest::{BodyLimits, Fixed, Limits, Manifest, Rewrite};
pub use records::{for_each_current_record, move_staged};
pub use timeline::{Sample, Timeline};

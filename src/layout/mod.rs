//! A crawl's directory: its paths, its manifest, and opening what earlier runs and versions left.

mod claim;
mod dir;
mod format_1;
mod manifest;
mod migrate;
mod records;
mod timeline;

pub use claim::{Claim, read_stats, refuse_foreign, set_aside};
pub use dir::CrawlDir;
pub use manifest::Manifest;
pub use records::{compact, for_each_current_record, move_staged};
pub use timeline::{Sample, Timeline};

//! A response in, a [`PageResult`] out: its record, links, content and WARC records.

mod body;
mod compute;
mod download;
mod found_links;
mod head;
mod heavy;
mod held;
mod links;
mod page;
mod plugins;
mod reader;
mod result;
mod robots;

pub use found_links::FoundLinks;
pub use heavy::HeavyWork;
pub use held::HeldResults;
pub use page::{PageSpec, Processor};
pub use result::{JobError, PageResult, Redirect};
pub use robots::read_robots;

//! Exact set operations on lists larger than memory.

mod error;
mod partitioned;
mod run;
mod sorter;
mod spill;

pub use error::Error;
pub use partitioned::Partitioned;
pub use sorter::Sorter;
pub use spill::default_temp_dir;

//! Temporary files, for whatever does not fit in memory. They have no names, so they go away with
//! the process, however that ends.

mod records;
mod spool;
mod temp_file;

pub use records::{RecordFile, RecordId};
pub use spool::Spool;
pub use temp_file::TempFile;

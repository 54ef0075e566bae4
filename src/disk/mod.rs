//! Access to files that the standard library does not give.

mod hints;
mod path;

pub use hints::{read_once, will_read};
pub use path::{Open, PinnedPath};

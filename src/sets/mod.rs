//! Exact set operations on lists larger than memory.
//!
//! `scan` reads the inputs on every core and cuts them into keys. Integers and IPv4 addresses go
//! to `numbers`, which marks them in a bitmap and partitions by range what the bitmap does not
//! cover. Other keys go to `key_counter`, which partitions them by hash. `results` puts what is kept in
//! order, with a [`Sorter`] where that takes more than memory holds.
//!
//! ```
//! use bloomcrawl::lines::Reader;
//! use bloomcrawl::sets::{self, Input, Operation, Options, Progress};
//!
//! let list = Input::new(|| Reader::new("list", &b"b\na\nb\n"[..]));
//! let mut out = Vec::new();
//! sets::run(Operation::Count(vec![list]), &Options::new(64 << 20), &Progress::default(), &mut out)?;
//! assert_eq!(out, b"2\tb\n1\ta\n");
//! # Ok::<_, sets::Error>(())
//! ```

mod bitmap;
mod error;
mod key_counter;
mod keys;
mod number_partition;
mod numbers;
mod operation;
mod options;
mod partitioned;
mod printer;
mod results;
mod run;
mod scan;
mod select;
mod shard;
mod sorter;
mod spill;
mod table;
mod threads;
mod window;

pub use error::Error;
pub use keys::{BadKey, Keys};
pub use operation::{Operation, contains, run};
pub use options::{Options, Progress};
pub use partitioned::Partitioned;
pub use scan::Input;
pub use sorter::Sorter;
pub use spill::default_temp_dir;

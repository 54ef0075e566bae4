//! A Bloom filter that keeps all of a key's bits in one cache line.
//!
//! It never forgets a key, and takes a new key for a known one at a rate that you choose.
//!
//! ```
//! use bloomcrawl::bloom::{BloomFilter, Shape};
//!
//! let mut filter = BloomFilter::new(Shape::for_rate(1_000_000, 0.001));
//! assert!(filter.insert("https://example.com/"));
//! assert!(filter.contains("https://example.com/"));
//! assert!(!filter.contains("https://example.com/other"));
//! ```

mod filter;
pub(crate) mod memory;
mod shape;

pub use filter::BloomFilter;
pub use shape::Shape;

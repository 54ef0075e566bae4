//! The HTTP client, the address guard, body limits and retry policy.

mod options;

pub use options::{FetchOptions, Secret};

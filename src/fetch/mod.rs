//! The HTTP client, the address guard, body limits and retry policy.

mod connection;
mod cookies;
mod credentials;
mod decode;
mod failure;
mod fetcher;
mod guard;
mod options;
mod pool;
mod proxy;
mod resolve;
mod response;
mod retry;
mod route;
mod tls;

pub(crate) use connection::HeaderLimit;
pub(crate) use decode::{Coding, Decoder};
pub use failure::ErrorCode;
pub(crate) use failure::Failure;
pub(crate) use fetcher::{Fetcher, Limits, Network, Request, SMALL_BODY};
pub(crate) use guard::{Guard, literal_addresses};
pub use options::{FetchOptions, Secret};
pub(crate) use pool::NextUse;
pub(crate) use proxy::Proxies;
pub use resolve::Resolver;
pub(crate) use resolve::system_resolver;
pub(crate) use response::Response;
pub(crate) use retry::{RetryDecision, RetryPolicy, is_retryable, retry_after};

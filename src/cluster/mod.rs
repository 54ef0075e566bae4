//! One crawl across several machines, on NATS JetStream. `docs/cluster.md` describes the whole.
//!
//! Hosts are divided among partitions. A [`Node`] takes a `lease` on its share of them, and for
//! each runs an `owner`: it restores the partition from its `log` stream, hands it to the crawl
//! loop, feeds it from its inbox stream, and publishes each of its checkpoints once the `outbox` has
//! delivered the links before it. The `snapshot` finds the end.

mod addresses;
mod broker;
mod connection;
mod coordinator;
mod deadline;
mod error;
mod file_chunks;
mod inbox;
mod lease;
mod links;
mod log;
mod member;
mod membership;
mod node;
mod node_dir;
mod outbox;
mod outside;
mod owner;
mod partition_set;
mod runtime;
mod seed_list;
mod session;
mod shared_config;
mod shares;
mod snapshot;
#[cfg(test)]
mod tests;
mod uplink;

pub use error::Error;
pub use node::Node;
pub use node_dir::is_node_directory;

pub use outside::{delete, download, read_stats};

pub use crate::config::ClusterOptions;

//! One crawl across several machines, on NATS JetStream. `docs/cluster.md` describes the whole.
//!
//! Hosts are divided among partitions. A [`Node`] takes a `lease` on its share of them, and for
//! each runs a `tenure`: it restores the partition from its `log` stream, hands it to the crawl
//! loop, feeds it from its inbox stream, and publishes each of its checkpoints once the `post` has
//! delivered the links before it. The `survey` finds the end.

mod broker;
mod charter;
mod connection;
mod error;
mod home;
mod inbox;
mod lease;
mod links;
mod log;
mod node;
mod options;
mod outside;
mod pieces;
mod post;
mod roster;
mod shares;
mod survey;
mod tenure;
#[cfg(test)]
mod tests;

pub use error::Error;
pub use home::is_node_directory;
pub use node::Node;
pub use options::ClusterOptions;
pub use outside::{delete, download, read_stats};

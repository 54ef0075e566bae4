//! URLs: resolving them, their identity, and the scope and trap rules. No I/O.

mod cache;
mod discovery;
mod identity;
mod options;
mod parts;
mod plain;
mod reason;
mod resolve;
mod scope;

pub(crate) use cache::{LinkCache, LinkKey, LinkKeys};
pub(crate) use discovery::{Discovery, Priority, Role, Via, Vias};
pub(crate) use identity::Fingerprinter;
pub use identity::Identity;
pub use options::{ScopeOptions, StayIn};
pub(crate) use parts::{Parts, crawlable};
pub(crate) use plain::{PlainBase, as_stored};
pub use reason::Reason;
pub(crate) use resolve::{Base, LinkResolver, Resolution};
pub(crate) use scope::Scope;

//! URL identity, scope and trap rules. No I/O.

mod identity;
mod options;
mod parts;
mod plain;
mod reason;
mod scope;

pub use identity::Identity;
pub use options::{ScopeOptions, StayIn};
pub(crate) use parts::{Parts, crawlable, join};
pub(crate) use plain::{PlainBase, as_stored};
pub use reason::Reason;
pub(crate) use scope::{Discovery, Role, Scope, Via, Vias};

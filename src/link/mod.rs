//! URL identity, scope and trap rules. No I/O.

mod identity;
mod options;

pub use identity::Identity;
pub use options::{ScopeOptions, StayIn};

use serde::{Deserialize, Serialize};

/// A URL's number. URLs are numbered from 0 in the order of their admission.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct UrlId(pub u64);

/// Where a record begins in the journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JournalOffset(pub u64);

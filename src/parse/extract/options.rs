//! What a user asks to have extracted.

use serde::{Deserialize, Serialize};

/// The form in which a page's content goes into its record.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[serde(rename_all = "snake_case")]
pub enum Content {
    #[default]
    None,
    Html,
    Text,
    Markdown,
}

/// One entry of the `[extract]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// A CSS selector, with `@attr` at its end to take an attribute in place of the text.
    pub selector: String,
    /// Take every match, as a list, in place of the first.
    pub all: bool,
}

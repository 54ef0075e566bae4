//! What a user asks to have extracted.

use serde::{Deserialize, Serialize};

use super::OptionsError;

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

/// One entry of the `[extract]` table, or of an `[items.NAME]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// A CSS selector, with `@attr` at its end to take an attribute in place of the text.
    pub selector: String,
    /// Take every match, as a list, in place of the first.
    pub all: bool,
}

/// An `[items.NAME]` table: a row for each element that `each` matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub name: String,
    pub each: String,
    /// Their selectors see only the matched element and what is in it.
    pub fields: Vec<Field>,
}

impl Item {
    pub(crate) fn check(&self) -> Result<(), OptionsError> {
        let is_complete = !self.each.is_empty() && !self.fields.is_empty();
        is_complete.then_some(()).ok_or_else(|| OptionsError::IncompleteItem(self.name.clone()))
    }
}

/// What to take from each page. The default is nothing.
#[derive(Clone, Debug, Default)]
pub struct ExtractOptions {
    pub content: Content,
    /// The content is the page's main part only.
    pub main: bool,
    /// A selector for the content, which overrides `main` on the pages where it matches.
    pub select: Option<String>,
    /// Selectors for what to leave out of the content.
    pub drop: Vec<String>,
    pub metadata: bool,
    pub fields: Vec<Field>,
    pub items: Vec<Item>,
}

impl ExtractOptions {
    /// Whether only a part of the page is to be content.
    pub(super) fn narrows(&self) -> bool {
        self.main || self.select.is_some() || !self.drop.is_empty()
    }

    /// Whether nothing is asked for.
    pub fn is_empty(&self) -> bool {
        let has_values = self.metadata || !self.fields.is_empty() || !self.items.is_empty();
        self.content == Content::None && !self.narrows() && !has_values
    }
}

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::parse::{Content, Extractor, MediaType};

/// Types beyond this many are counted as `other`.
const MAX_TYPES: usize = 24;
const MAX_TYPE_BYTES: usize = 80;

/// How much of what was asked for the pages gave. A page that is fetched again counts again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Coverage {
    /// The pages that selectors were tried on.
    pub pages: u64,
    /// By its key, such as `extract.price`, the pages on which a selector gave a value.
    pub matched: BTreeMap<String, u64>,
    /// By type, the 2xx bodies that gave no content because they are neither HTML nor text.
    pub without_content: BTreeMap<String, u64>,
}

impl Coverage {
    pub(crate) fn of_matches(matches: Vec<(String, bool)>) -> Option<Box<Self>> {
        let matched: BTreeMap<_, _> =
            matches.into_iter().map(|(key, found)| (key, found.into())).collect();
        (!matched.is_empty()).then(|| Self { pages: 1, matched, ..Self::default() }.into())
    }

    /// For a body of a type that has no content, if content is wanted.
    pub(crate) fn of_other_type(
        extractor: &Extractor,
        content_type: Option<&str>,
    ) -> Option<Box<Self>> {
        let media = MediaType::parse(content_type.unwrap_or_default());
        let is_usable = !media.is_missing() && media.essence.len() <= MAX_TYPE_BYTES;
        let without_content =
            [(if is_usable { media.essence } else { "unknown".into() }, 1)].into();
        (extractor.content() != Content::None)
            .then(|| Self { without_content, ..Self::default() }.into())
    }

    pub fn is_empty(&self) -> bool {
        self.pages == 0 && self.without_content.is_empty()
    }

    /// The keys of the selectors that no page matched. An item that had no row stands for its fields.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.matched.iter().filter(|&(_, &pages)| pages == 0).map(|(key, _)| key.as_str())
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.pages += other.pages;
        for (key, pages) in &other.matched {
            *self.matched.entry(key.clone()).or_default() += pages;
        }
        for (kind, bodies) in &other.without_content {
            let has_room =
                self.without_content.len() < MAX_TYPES || self.without_content.contains_key(kind);
            *self
                .without_content
                .entry(if has_room { kind } else { "other" }.into())
                .or_default() += bodies;
        }
    }
}

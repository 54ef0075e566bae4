//! A page's content as HTML, text or Markdown, its metadata, and what CSS selectors pick.

mod budget;
mod bytes;
mod fields;
mod flat;
pub mod main_part;
mod metadata;
mod options;
mod repeats;
mod selector;
#[cfg(test)]
mod tests;
mod tree;
mod urls;
mod write;

use encoding_rs::Encoding;
use serde_json::{Map, Value};
use url::Url;

use crate::link::Base;
pub use budget::Limit;
use budget::{Budget, GROWTH, MAX_DEPTH};
use fields::{ItemPicker, Picker};
pub use flat::FlatText;
use main_part::Model;
pub use metadata::Metadata;
pub use options::{Content, ExtractOptions, Field, Item};
use selector::Selector;
use tree::{Tree, use_in};
use urls::Urls;

/// Options that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OptionsError {
    #[error(
        "the field `{field}` has `{selector}`, which is not a valid CSS selector \
         (write `span.price` for an element's text, or `img@src` for an attribute)"
    )]
    Field { field: String, selector: String },
    #[error("{key} has `{selector}`, which is not a valid CSS selector")]
    Selector { key: String, selector: String },
    #[error("items.{0} needs `each`, a selector for its rows, and at least one field")]
    IncompleteItem(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extracted {
    pub content: Option<String>,
    /// A field that takes the first match is left out if there is none.
    pub fields: Option<Map<String, Value>>,
    /// By name, a list of rows.
    pub items: Option<Map<String, Value>>,
    pub metadata: Option<Metadata>,
    /// `select` matched nothing, so the content is what it would be without.
    pub is_unselected: bool,
    /// What kept the page from being extracted as asked. The content is then its plain text.
    pub limit: Option<Limit>,
}

/// Extracts the same things from every page.
pub struct Extractor {
    content: Content,
    main: Option<&'static Model>,
    select: Option<Selector>,
    drop: Vec<Selector>,
    metadata: bool,
    fields: Vec<Picker>,
    items: Vec<ItemPicker>,
}

/// Bytes allowed for each byte of a page: for its tree and content, and more if there are values.
const PER_BYTE: u64 = 16;
const PER_BYTE_FOR_VALUES: u64 = 8;
const PER_BYTE_FOR_ITEMS: u64 = 32;
/// A page is allowed as much as if it were this much longer, so small pages may be dense.
const SLACK: u64 = 48 << 10;
/// Decoding can triple a text.
const DECODED: u64 = 3;

pub fn is_selector(text: &str) -> bool {
    Selector::parse(text).is_some()
}

pub fn check_field(field: &Field, is_in_item: bool) -> Result<(), OptionsError> {
    Picker::new(field, is_in_item).map(drop)
}

fn selector_for(key: &str, selector: &str) -> Result<Selector, OptionsError> {
    Selector::parse(selector)
        .ok_or_else(|| OptionsError::Selector { key: key.into(), selector: selector.into() })
}

impl Extractor {
    pub fn new(options: &ExtractOptions) -> Result<Self, OptionsError> {
        let ExtractOptions { content, main, select, drop, metadata, fields, items } = options;
        let narrows = options.narrows();
        Ok(Self {
            // To ask for a part of the content is to ask for content.
            content: if narrows && *content == Content::None { Content::Text } else { *content },
            main: main.then(Model::built_in),
            select: select.as_ref().map(|it| selector_for("output.select", it)).transpose()?,
            drop: drop
                .iter()
                .map(|it| selector_for("output.drop", it))
                .collect::<Result<_, _>>()?,
            metadata: *metadata,
            fields: fields.iter().map(|it| Picker::new(it, false)).collect::<Result<_, _>>()?,
            items: items.iter().map(ItemPicker::new).collect::<Result<_, _>>()?,
        })
    }

    pub fn content(&self) -> Content {
        self.content
    }

    /// For each selector that was tried on a page, its key and whether it gave a value.
    pub fn matches(&self, extracted: &Extracted) -> Vec<(String, bool)> {
        let is_given =
            |value: &Value| !value.is_null() && value.as_array().is_none_or(|it| !it.is_empty());
        let mut matches = Vec::new();
        if let Some(fields) = &extracted.fields {
            let has = |it: &Picker| {
                (format!("extract.{}", it.name), fields.get(&it.name).is_some_and(is_given))
            };
            matches.extend(self.fields.iter().map(has));
        }
        for (name, rows) in extracted.items.iter().flatten() {
            matches.push((format!("items.{name}.each"), is_given(rows)));
            let has = |field: &String| {
                rows.as_array().into_iter().flatten().any(|row| is_given(&row[field]))
            };
            let fields = rows[0].as_object().into_iter().flat_map(Map::keys);
            matches.extend(fields.map(|field| (format!("items.{name}.{field}"), has(field))));
        }
        if self.select.is_some() && extracted.limit.is_none() {
            matches.push(("output.select".into(), !extracted.is_unselected));
        }
        matches
    }

    fn narrows(&self) -> bool {
        self.main.is_some() || self.select.is_some() || !self.drop.is_empty()
    }

    fn has_values(&self) -> bool {
        self.metadata || !self.fields.is_empty() || !self.items.is_empty()
    }

    /// Whether the content is the page's source.
    fn copies_source(&self) -> bool {
        self.content == Content::Html && !self.narrows()
    }

    fn needs_tree(&self) -> bool {
        self.has_values() || self.content != Content::None && !self.copies_source()
    }

    fn tree_memory(&self, html_len: u64) -> u64 {
        let values = match self.items.is_empty() {
            true => PER_BYTE_FOR_VALUES * u64::from(self.has_values()),
            false => PER_BYTE_FOR_ITEMS,
        };
        html_len
            .saturating_add(SLACK)
            .saturating_mul((PER_BYTE + values) * u64::from(self.needs_tree()))
    }

    /// The most memory that `extract` uses for a page of this length, its result included.
    pub fn memory_for(&self, html_len: u64) -> u64 {
        let source = html_len.saturating_mul(DECODED * u64::from(self.copies_source()));
        self.tree_memory(html_len).saturating_add(source)
    }

    /// A reader for a page that is too large to hold, which uses at most about `memory`. `None` if
    /// neither text nor Markdown is wanted.
    pub fn flat_text(&self, encoding: &'static Encoding, memory: u64) -> Option<FlatText> {
        let max_bytes = usize::try_from(memory).unwrap_or(usize::MAX) / (GROWTH + 1);
        matches!(self.content, Content::Text | Content::Markdown)
            .then(|| FlatText::new(self.content, encoding, max_bytes))
    }

    /// `base` makes URLs absolute, in all but `fields`. Without it, relative ones stay so.
    pub fn extract(
        &self,
        html: &[u8],
        encoding: &'static Encoding,
        base: Option<&Url>,
    ) -> Extracted {
        let mut extracted = Extracted::default();
        let memory = self.tree_memory(html.len() as u64);
        if self.needs_tree() {
            let budget = Budget::new(memory.try_into().unwrap_or(usize::MAX));
            let base = base.map(|url| Base { url: url.clone(), encoding });
            let done =
                self.fill(&mut extracted, (html, encoding), &Urls::new(base.as_ref()), &budget);
            if let Err(limit) = done {
                extracted = Extracted { limit: Some(limit), ..Extracted::default() };
                extracted.content = self.flat_text(encoding, memory).map(|mut text| {
                    text.push(html);
                    text.finish().0
                });
            }
        }
        if self.copies_source() {
            extracted.content = Some(encoding.decode(html).0.into_owned());
        }
        extracted
    }

    fn fill(
        &self,
        extracted: &mut Extracted,
        (html, encoding): (&[u8], &'static Encoding),
        urls: &Urls<'_>,
        budget: &Budget,
    ) -> Result<(), Limit> {
        let queries = self.has_values() || self.select.is_some() || !self.drop.is_empty();
        let uses = match self.content {
            _ if queries => use_in::QUERY,
            Content::Html => use_in::QUERY,
            Content::Markdown => use_in::TEXT | use_in::MARKDOWN,
            Content::None | Content::Text => use_in::TEXT,
        };
        let uses = uses | self.main.map_or(0, |_| use_in::MAIN);
        let mut tree = tree::parse(html, encoding, uses, budget)?;
        repeats::hide(&mut tree);
        let root = tree.root();
        if !self.fields.is_empty() {
            extracted.fields = Some(fields::fields(&self.fields, root, budget)?);
        }
        for item in &self.items {
            let rows = item.rows(root, urls, budget)?;
            extracted.items.get_or_insert_default().insert(item.name.clone(), rows);
        }
        extracted.metadata = self.metadata.then(|| metadata::of(root, urls, budget)).transpose()?;

        extracted.is_unselected = !budget.lend(|| self.narrow(&mut tree, budget))?;
        extracted.content = match self.content {
            Content::Text => Some(write::text::of(tree.root(), budget)?),
            Content::Markdown => Some(write::markdown::of(tree.root(), urls, budget)?),
            Content::Html if self.narrows() => Some(write::html::of(tree.root(), budget)?),
            Content::None | Content::Html => None,
        };
        Ok(())
    }

    /// Hides what is not to be content. Returns false if `select` matched nothing.
    fn narrow(&self, tree: &mut Tree, budget: &Budget) -> Result<bool, Limit> {
        let selected = self.select.as_ref().map(|it| it.all(tree.root(), budget)).transpose()?;
        let is_selected = selected.as_ref().is_none_or(|ids| !ids.is_empty());
        match (selected.filter(|_| is_selected), self.main) {
            (Some(ids), _) => {
                budget.check(tree.len() as usize)?;
                let (mut marked, mut end) = (vec![false; tree.len() as usize], 0);
                for id in ids {
                    // A hidden match is shown, unless it is in another match.
                    if id >= end {
                        end = tree.node(id).end();
                        marked[id as usize..end as usize].fill(true);
                        tree.reveal(id);
                    }
                }
                tree.show_only(marked);
            }
            (None, Some(model)) => main_part::keep_only(tree, model, budget)?,
            (None, None) => {}
        }
        if self.main.is_some() {
            main_part::hide_permalinks(tree);
        }
        for selector in &self.drop {
            selector.all(tree.root(), budget)?.into_iter().for_each(|id| tree.hide(id));
        }
        Ok(is_selected)
    }
}

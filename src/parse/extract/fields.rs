//! Picks the `[extract]` fields out of a tree.

use scraper::{ElementRef, Html, Selector};
use serde_json::{Map, Value};

use super::{Budget, ExtractError, Field, text};

/// What a value takes beyond its text.
const VALUE_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the field `{field}` has `{selector}`, which is not a valid CSS selector \
     (write `span.price` for an element's text, or `img@src` for an attribute)"
)]
pub struct SelectorError {
    pub field: String,
    pub selector: String,
}

pub struct Picker {
    name: String,
    selector: Selector,
    attribute: Option<String>,
    all: bool,
}

impl Picker {
    pub fn new(field: &Field) -> Result<Self, SelectorError> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_:.".contains(c))
        };
        let (css, attribute) = match field.selector.rsplit_once('@') {
            Some((css, name)) if is_name(name.trim()) && !css.ends_with('\\') => {
                (css, Some(name.trim().to_owned()))
            }
            _ => (&*field.selector, None),
        };
        let selector = Selector::parse(css).map_err(|_| SelectorError {
            field: field.name.clone(),
            selector: field.selector.clone(),
        })?;
        Ok(Self { name: field.name.clone(), selector, attribute, all: field.all })
    }

    /// `None` for an element that lacks the attribute.
    fn value(
        &self,
        element: ElementRef,
        budget: &mut Budget,
    ) -> Result<Option<Value>, ExtractError> {
        let text = match &self.attribute {
            None => text::of(element, budget)?,
            Some(wanted) => {
                // SVG's `xlink:href` is known by its local name.
                let is_wanted = |name: &str| {
                    name.eq_ignore_ascii_case(wanted) || wanted.strip_prefix("xlink:") == Some(name)
                };
                let found = element.value().attrs().find(|(name, _)| is_wanted(name));
                let Some((_, value)) = found else { return Ok(None) };
                budget.spend(value.len())?;
                value.to_owned()
            }
        };
        budget.spend(VALUE_BYTES)?;
        Ok(Some(text.into()))
    }
}

pub fn pick(
    pickers: &[Picker],
    tree: &Html,
    mut budget: Budget,
) -> Result<Map<String, Value>, ExtractError> {
    let mut fields = Map::new();
    for picker in pickers {
        let matches = tree.select(&picker.selector);
        let mut values =
            matches.filter_map(|element| picker.value(element, &mut budget).transpose());
        let value = if picker.all {
            Some(values.collect::<Result<_, _>>()?)
        } else {
            values.next().transpose()?
        };
        fields.extend(value.map(|value| (picker.name.clone(), value)));
    }
    Ok(fields)
}

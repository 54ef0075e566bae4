//! Picks the fields of `[extract]` and the rows of `[items]` out of a tree.

use serde_json::{Map, Value};

use super::budget::GROWTH;
use super::selector::Selector;
use super::tree::{Node, NodeId, Tag};
use super::urls::{Urls, candidates, image_source};
use super::write::text;
use super::{Budget, Field, Item, Limit, OptionsError};

/// What a value takes beyond its text, in a list that grows and with the allocator's overhead.
pub const VALUE_BYTES: usize = GROWTH * size_of::<Value>() + 32;
/// A map's first node, which has room for eleven entries.
pub const MAP_BYTES: usize = 640;

/// The attributes that hold one URL.
const URL_ATTRIBUTES: &str = "href src action formaction poster cite data background longdesc \
    xlink:href data-src data-href data-url data-original data-lazy-src";

pub struct Picker {
    pub name: String,
    /// `None` takes the element that the search starts from.
    selector: Option<Selector>,
    /// In lower case.
    attribute: Option<String>,
    is_url: bool,
    all: bool,
}

/// Where a picker looks.
struct Place<'a> {
    scope: Node<'a>,
    /// Where the next item begins.
    next: NodeId,
    /// Present in an item, whose URLs are made absolute.
    urls: Option<&'a Urls<'a>>,
    budget: &'a Budget,
}

impl Picker {
    pub fn new(field: &Field, is_in_item: bool) -> Result<Self, OptionsError> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_:.".contains(c))
        };
        let (css, attribute) = match field.selector.rsplit_once('@') {
            Some((css, name)) if is_name(name.trim()) && !css.ends_with('\\') => {
                (css.trim(), Some(name.trim().to_ascii_lowercase()))
            }
            _ => (field.selector.trim(), None),
        };
        let is_self = is_in_item && (css == ":scope" || css.is_empty() && attribute.is_some());
        let error =
            || OptionsError::Field { field: field.name.clone(), selector: field.selector.clone() };
        let selector = (!is_self).then(|| Selector::parse(css).ok_or_else(error)).transpose()?;
        let is_url = URL_ATTRIBUTES.split(' ').any(|name| Some(name) == attribute.as_deref());
        Ok(Self { name: field.name.clone(), selector, attribute, is_url, all: field.all })
    }

    /// `None` for an element that lacks the attribute.
    fn value(&self, element: Node<'_>, place: &Place<'_>) -> Result<Option<Value>, Limit> {
        let text = match &self.attribute {
            None => text::of(element, place.budget)?,
            Some(name) => {
                let Some(value) = self.attribute(element, name, place)? else { return Ok(None) };
                place.budget.spend(value.capacity())?;
                value
            }
        };
        place.budget.spend(VALUE_BYTES).map(|()| Some(text.into()))
    }

    fn attribute(
        &self,
        element: Node<'_>,
        name: &str,
        place: &Place<'_>,
    ) -> Result<Option<String>, Limit> {
        // SVG's `xlink:href` goes by either name.
        let other = match name {
            "href" if element.tag() != Tag::Link => Some("xlink:href"),
            _ => name.strip_prefix("xlink:"),
        };
        let written = element.attr_named(name).or_else(|| element.attr_named(other?));
        let Some(urls) = place.urls else { return Ok(written.map(String::from)) };
        Ok(match (name, written) {
            ("src", _) if element.tag() == Tag::Img => {
                image_source(element).or(written).map(|it| urls.absolute(it))
            }
            ("srcset" | "data-srcset", Some(set)) => {
                place
                    .budget
                    .check(2 * GROWTH * candidates(set).count() * (urls.base_len() + 32))?;
                let absolute =
                    |(url, size)| format!("{} {size}", urls.absolute(url)).trim_end().to_owned();
                Some(candidates(set).map(absolute).collect::<Vec<_>>().join(", "))
            }
            (_, Some(reference)) if self.is_url => Some(urls.absolute(reference)),
            _ => written.map(String::from),
        })
    }

    /// A list if it takes all matches, and else the first.
    fn pick(&self, place: &Place<'_>) -> Result<Option<Value>, Limit> {
        let Place { scope, next, budget, .. } = *place;
        let is_page = place.urls.is_none();
        let ids = match &self.selector {
            None => 0..0,
            Some(selector) if selector.reaches_siblings() => {
                scope.end()..scope.parent().map_or(0, Node::end).min(next)
            }
            Some(_) => scope.id() + NodeId::from(!is_page)..scope.end(),
        };
        if !is_page {
            budget.take_steps(ids.len())?;
        }
        // An item itself gives a selector its attributes but never its text, which is all of the row.
        let own =
            (!is_page && (self.selector.is_none() || self.attribute.is_some())).then_some(scope);
        let mut matcher = self.selector.as_ref().map(|selector| selector.within(scope, budget));
        let elements = scope.tree().nodes(ids).chain(own);
        let matches = elements.filter(|&node| matcher.as_mut().is_none_or(|it| it.matches(node)));
        let mut values = matches.filter_map(|element| self.value(element, place).transpose());
        let value = match self.all {
            true => Some(values.collect::<Result<_, _>>()?),
            false => values.next().transpose()?,
        };
        budget.take_steps(1).map(|()| value)
    }
}

/// A field that takes the first match is left out if there is none.
pub fn fields(
    pickers: &[Picker],
    root: Node<'_>,
    budget: &Budget,
) -> Result<Map<String, Value>, Limit> {
    let place = Place { scope: root, next: root.end(), urls: None, budget };
    let mut fields = Map::new();
    for picker in pickers {
        fields.extend(picker.pick(&place)?.map(|value| (picker.name.clone(), value)));
    }
    Ok(fields)
}

pub struct ItemPicker {
    pub name: String,
    each: Selector,
    fields: Vec<Picker>,
    /// What a row takes beyond its values.
    row_bytes: usize,
}

impl ItemPicker {
    pub fn new(item: &Item) -> Result<Self, OptionsError> {
        item.check()?;
        let each = super::selector_for(&format!("items.{}.each", item.name), &item.each)?;
        let fields = item.fields.iter().map(|field| Picker::new(field, true));
        let keys: usize = item.fields.iter().map(|field| field.name.len() + 32).sum();
        // A map's nodes are at least half full.
        let nodes = if item.fields.len() <= 11 { 1 } else { 2 + item.fields.len() / 5 };
        let row_bytes = VALUE_BYTES + nodes * MAP_BYTES + keys;
        Ok(Self {
            name: item.name.clone(),
            each,
            fields: fields.collect::<Result<_, _>>()?,
            row_bytes,
        })
    }

    /// Each row has every field, with null for one that is missing.
    pub fn rows(&self, root: Node<'_>, urls: &Urls<'_>, budget: &Budget) -> Result<Value, Limit> {
        let matches = self.each.all(root, budget)?;
        budget.spend(matches.len().saturating_mul(self.row_bytes))?;
        let row = |&id: &NodeId| {
            let scope = root.tree().node(id);
            let next = matches.get(matches.partition_point(|&other| other < scope.end()));
            let place =
                Place { scope, next: next.map_or(root.end(), |&id| id), urls: Some(urls), budget };
            let mut row = Map::new();
            for picker in &self.fields {
                row.insert(picker.name.clone(), picker.pick(&place)?.unwrap_or_default());
            }
            Ok(Value::Object(row))
        };
        matches.iter().map(row).collect()
    }
}

//! Microdata, by the HTML standard's rules for the properties of an item.

use std::cell::OnceCell;

use foldhash::HashMap;
use serde_json::{Map, Value, json};

use super::add;
use crate::parse::extract::fields::{MAP_BYTES, VALUE_BYTES};
use crate::parse::extract::tree::{Attr, Node, NodeId, Tag};
use crate::parse::extract::urls::Urls;
use crate::parse::extract::write::text;
use crate::parse::extract::{Budget, Limit};

/// An item that is nested more deeply, or in itself, is left out.
const MAX_DEPTH: usize = 20;

/// The items that are no other item's property.
pub fn items(root: Node<'_>, urls: &Urls<'_>, budget: &Budget) -> Result<Vec<Value>, Limit> {
    let reader = Reader { root, urls, budget, ids: OnceCell::new() };
    let is_outermost = |node: &Node| {
        let has_owner = || {
            node.ancestors().any(is_item)
                || node.attr(Attr::Id).is_some_and(|id| reader.is_referred(id))
        };
        is_item(*node) && (node.attr(Attr::Itemprop).is_none() || !has_owner())
    };
    let nodes = root.tree().nodes(0..root.end());
    nodes.filter(is_outermost).map(|node| reader.item(node, &mut Vec::new())).collect()
}

fn is_item(node: Node<'_>) -> bool {
    node.attr(Attr::Itemscope).is_some()
}

fn words<'a>(node: Node<'a>, attribute: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    node.attr_named(attribute).unwrap_or_default().split_ascii_whitespace()
}

struct Reader<'a> {
    root: Node<'a>,
    urls: &'a Urls<'a>,
    budget: &'a Budget,
    /// For each id that an `itemref` names, the first element that has it.
    ids: OnceCell<HashMap<&'a str, Option<Node<'a>>>>,
}

impl<'a> Reader<'a> {
    fn ids(&self) -> &HashMap<&'a str, Option<Node<'a>>> {
        self.ids.get_or_init(|| {
            let nodes = || self.root.tree().nodes(0..self.root.end());
            let named = nodes().filter(|it| is_item(*it)).flat_map(|it| words(it, "itemref"));
            let paid = named.take_while(|_| self.budget.spend(2 * VALUE_BYTES).is_ok());
            let mut ids: HashMap<_, _> = paid.map(|id| (id, None)).collect();
            for node in nodes() {
                if let Some(found) = node.attr(Attr::Id).and_then(|id| ids.get_mut(id)) {
                    found.get_or_insert(node);
                }
            }
            ids
        })
    }

    fn is_referred(&self, id: &str) -> bool {
        self.ids().contains_key(id)
    }

    /// The elements that give `item` its properties, in document order.
    fn properties(&self, item: Node<'a>) -> Result<Vec<NodeId>, Limit> {
        let referred = words(item, "itemref").filter_map(|id| *self.ids().get(id)?);
        let mut found = Vec::new();
        for mut ids in
            std::iter::once(item.id() + 1..item.end()).chain(referred.map(|it| it.id()..it.end()))
        {
            while !ids.is_empty() {
                let node = item.tree().node(ids.start);
                self.budget.take_steps(1)?;
                if node.attr(Attr::Itemprop).is_some() {
                    self.budget.spend(2 * size_of::<NodeId>())?;
                    found.push(node.id());
                }
                ids.start = if is_item(node) { node.end() } else { node.id() + 1 };
            }
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// `path` holds the items that this one is in.
    fn item(&self, node: Node<'a>, path: &mut Vec<NodeId>) -> Result<Value, Limit> {
        self.budget.spend(2 * MAP_BYTES + VALUE_BYTES)?;
        let (mut item, mut properties) = (Map::new(), Map::new());
        for kind in words(node, "itemtype") {
            add(&mut item, "type", self.owned(kind.into())?, self.budget)?;
        }
        if let Some(id) = node.attr_named("itemid") {
            item.insert("id".into(), self.owned(id.trim_ascii().into())?);
        }
        path.push(node.id());
        for element in self.properties(node)?.into_iter().map(|id| node.tree().node(id)) {
            for name in words(element, "itemprop") {
                let value = match is_item(element) {
                    true if path.contains(&element.id()) || path.len() == MAX_DEPTH => continue,
                    true => self.item(element, path)?,
                    false if name.ends_with("-input") && element.tag() == Tag::Input => {
                        self.input(element)?
                    }
                    false => self.value(element)?,
                };
                add(&mut properties, name, value, self.budget)?;
            }
        }
        path.pop();
        match properties.is_empty() && (!path.is_empty() || item.contains_key("id")) {
            true => item.insert("value".into(), self.value(node)?),
            false => item.insert("properties".into(), properties.into()),
        };
        Ok(item.into())
    }

    /// What an action of schema.org takes from a form's field.
    fn input(&self, field: Node<'_>) -> Result<Value, Limit> {
        self.budget.spend(MAP_BYTES)?;
        let name = self.owned(field.attr_named("name").unwrap_or_default().into())?;
        Ok(json!({"valueName": name, "valueRequired": field.attr_named("required").is_some()}))
    }

    fn owned(&self, text: String) -> Result<Value, Limit> {
        self.budget.spend(text.capacity()).map(|()| text.into())
    }

    fn value(&self, element: Node<'_>) -> Result<Value, Limit> {
        let url = |name| element.attr_named(name).map(|it| self.urls.absolute(it));
        let plain = |name| element.attr_named(name).map(String::from);
        let given = match element.name() {
            "audio" | "embed" | "iframe" | "img" | "source" | "track" | "video" => url("src"),
            "a" | "area" | "link" => url("href"),
            "object" => url("data"),
            "data" | "meter" => plain("value"),
            "time" => plain("datetime"),
            _ => None,
        };
        // Search engines take `content` on any element.
        match given.or_else(|| plain("content")) {
            Some(text) => self.owned(text),
            None => text::of(element, self.budget).map(Value::from),
        }
    }
}

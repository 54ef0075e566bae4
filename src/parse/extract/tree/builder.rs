//! The state of tree construction: the nodes so far and the stack of open elements.

use foldhash::HashMap;

use super::category::*;
use super::{Attr, Attribute, Entry, NodeId, Tag, filter_bit};
use crate::parse::extract::{Limit, MAX_DEPTH};

/// The standard's insertion modes, as far as they differ here. An open element implies its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Head,
    Body,
    Table,
    Cell,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Namespace {
    Html,
    Svg,
    Math,
}

#[derive(Clone, Copy)]
pub struct Open {
    pub node: NodeId,
    /// `Other` for an element of SVG or MathML.
    pub tag: Tag,
    pub categories: u16,
    pub namespace: Namespace,
    pub mode: Mode,
    /// A `p` is open, and a block would close it.
    pub in_paragraph: bool,
}

impl Open {
    pub fn is(self, categories: u16) -> bool {
        self.categories & categories != 0
    }

    /// Whether tags in it are SVG or MathML.
    pub fn holds_foreign(self) -> bool {
        self.namespace != Namespace::Html && !self.is(SCOPE)
    }

    /// Whether content that is no part of a table goes before the table.
    pub fn is_table_frame(self) -> bool {
        matches!(self.tag, Tag::Table | Tag::Tbody | Tag::Thead | Tag::Tfoot | Tag::Tr)
    }

    fn inherit(&mut self, parent: Self) {
        self.mode = match self.tag {
            Tag::Head => Mode::Head,
            Tag::Body | Tag::Template => Mode::Body,
            Tag::Td | Tag::Th | Tag::Caption => Mode::Cell,
            _ if self.tag == Tag::Table || self.is(TABLE_PART) => Mode::Table,
            _ => parent.mode,
        };
        self.in_paragraph =
            self.tag == Tag::P || parent.in_paragraph && !self.is(SCOPE) && self.tag != Tag::Button;
    }
}

/// Until the tree is put in order, an entry's `end` is the table that it was moved before, or 0.
pub struct Builder {
    pub entries: Vec<Entry>,
    pub attributes: Vec<Attribute>,
    pub strings: Vec<u8>,
    /// Never without `html`.
    pub open: Vec<Open>,
    /// The active formatting elements; `None` is a marker.
    pub active: Vec<Option<NodeId>>,
    pub body: Option<NodeId>,
    pub form: Option<NodeId>,
    pub has_doctype: bool,
    pub is_after_head: bool,
    /// The entries are no longer in document order.
    pub is_shuffled: bool,
    pub passed: Option<Limit>,
}

impl Entry {
    /// An element with no attributes.
    pub fn of(tag: Tag) -> Self {
        let is_hidden = tag.is(UNSEEN);
        Self { tag, is_hidden, attribute_count: 0, parent: 0, end: 0, start: 0, extent: 0 }
    }
}

impl Builder {
    pub fn new(source_len: usize) -> Self {
        let html = Open {
            node: 0,
            tag: Tag::Html,
            categories: Tag::Html.categories(),
            namespace: Namespace::Html,
            mode: Mode::Head,
            in_paragraph: false,
        };
        let expected = source_len.min(1 << 20);
        let mut builder = Self {
            entries: Vec::with_capacity(expected / 32),
            attributes: Vec::with_capacity(expected / 64),
            strings: Vec::with_capacity(expected / 2),
            open: vec![html],
            active: Vec::new(),
            body: None,
            form: None,
            has_doctype: false,
            is_after_head: false,
            is_shuffled: false,
            passed: None,
        };
        builder.entries.push(Entry::of(Tag::Html));
        builder.push(Entry::of(Tag::Head));
        builder
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.entries) + size_of_val(&*self.attributes) + self.strings.len()
    }

    #[inline]
    pub fn current(&self) -> Open {
        self.open[self.open.len() - 1]
    }

    pub fn attributes_of(&self, entry: &Entry) -> &[Attribute] {
        &self.attributes[entry.start as usize..][..entry.attribute_count.into()]
    }

    /// With the name before it, if that is an unknown one.
    pub fn spelling(&self, attribute: &Attribute) -> &[u8] {
        let start = attribute.start as usize - usize::from(attribute.name_len);
        &self.strings[start..attribute.end as usize]
    }

    #[inline]
    pub fn attr(&self, entry: &Entry, kind: Attr) -> Option<&[u8]> {
        if entry.extent & filter_bit(kind) == 0 {
            return None;
        }
        self.attributes_of(entry).iter().find(|it| it.kind == kind).map(|it| self.spelling(it))
    }

    /// Whether an open element has this tag and, if that is `Other`, this name.
    #[inline]
    pub fn is_named(&self, open: Open, tag: Tag, name: &[u8]) -> bool {
        let entry = &self.entries[open.node as usize];
        entry.tag == tag && (tag != Tag::Other || self.attr(entry, Attr::TagName) == Some(name))
    }

    /// Adds a node as the last child of `parent`.
    #[inline]
    pub fn append_to(&mut self, parent: NodeId, entry: Entry) -> NodeId {
        self.entries.push(Entry { parent, end: 0, ..entry });
        self.entries.len() as NodeId - 1
    }

    /// Adds a node to an open element or, if that is a table with no place for it, before that.
    #[inline]
    pub fn insert_in(&mut self, target: Open, entry: Entry) -> NodeId {
        if target.is_table_frame()
            && let Some(table) =
                self.open.iter().rfind(|it| matches!(it.tag, Tag::Table | Tag::Template))
            && table.tag == Tag::Table
        {
            let table = table.node;
            let node = self.append_to(self.entries[table as usize].parent, entry);
            self.entries[node as usize].end = table;
            self.is_shuffled = true;
            return node;
        }
        self.append_to(target.node, entry)
    }

    #[inline]
    pub fn insert(&mut self, entry: Entry) -> NodeId {
        self.insert_in(self.current(), entry)
    }

    /// Inserts an HTML element and, unless it is void, opens it.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> NodeId {
        let node = self.insert(entry);
        self.enter(node, entry.tag);
        node
    }

    /// As `push`, for an element that belongs in a table.
    pub fn push_in_table(&mut self, entry: Entry) {
        let node = self.append_to(self.current().node, entry);
        self.enter(node, entry.tag);
    }

    #[inline]
    fn enter(&mut self, node: NodeId, tag: Tag) {
        if !tag.is(VOID) {
            self.open_as(node, tag, tag.categories(), Namespace::Html);
        }
        if tag.is(MARKER) {
            self.active.push(None);
        }
    }

    #[inline]
    pub fn open_as(&mut self, node: NodeId, tag: Tag, categories: u16, namespace: Namespace) {
        let parent = self.current();
        let mut open = Open { node, tag, categories, namespace, ..parent };
        open.inherit(parent);
        self.open.push(open);
        if self.open.len() > MAX_DEPTH {
            self.passed = Some(Limit::Depth);
        }
    }

    /// Closes the open element at `depth` and all in it.
    #[inline]
    pub fn close(&mut self, depth: usize) {
        let had_marker = self.open[depth].is(MARKER);
        self.open.truncate(depth);
        while had_marker && self.active.pop().flatten().is_some() {}
    }

    /// To be called when the stack has changed below its top, from `depth` up.
    pub fn restack(&mut self, depth: usize) {
        for depth in depth..self.open.len() {
            let parent = self.open[depth - 1];
            self.open[depth].inherit(parent);
        }
    }

    /// The depth of the innermost open element that `is_wanted`, if none that `bounds` is in it.
    #[inline]
    pub fn find(
        &self,
        is_wanted: impl Fn(Open) -> bool,
        bounds: impl Fn(Open) -> bool,
    ) -> Option<usize> {
        let depth = self.open.iter().rposition(|&open| is_wanted(open) || bounds(open))?;
        is_wanted(self.open[depth]).then_some(depth)
    }

    #[inline]
    pub fn in_scope(&self, tag: Tag) -> Option<usize> {
        self.find(|open| open.tag == tag, |open| open.is(SCOPE))
    }

    #[inline]
    pub fn depth_of(&self, node: NodeId) -> Option<usize> {
        self.open.iter().rposition(|open| open.node == node)
    }

    #[inline]
    pub fn close_paragraph(&mut self) {
        if self.current().in_paragraph
            && let Some(depth) = self.in_scope(Tag::P)
        {
            self.close(depth);
        }
    }

    pub fn close_implied(&mut self, except: Tag) {
        while self.current().is(IMPLIED_END) && self.current().tag != except {
            self.open.pop();
        }
    }

    /// Gives `html` or `body` the attributes of a later tag of that name. Its own come first.
    pub fn merge_attributes(&mut self, node: NodeId, from: Entry) {
        let own = self.entries[node as usize];
        let count = own.attribute_count + from.attribute_count;
        if from.attribute_count == 0 || usize::from(count) > super::feeder::MAX_ATTRIBUTES {
            return;
        }
        let start = self.attributes.len() as u32;
        for Entry { start, attribute_count, .. } in [own, from] {
            let start = start as usize;
            self.attributes.extend_from_within(start..start + usize::from(attribute_count));
        }
        let extent = own.extent | from.extent;
        self.entries[node as usize] = Entry { start, attribute_count: count, extent, ..own };
    }
}

/// Content that React's server sends after the rest of the page, hidden, for a script to move.
impl Builder {
    /// Shows each `<div hidden id="S:1">` before the `<template id="B:1">` that keeps its place.
    pub fn place_streamed(&mut self) {
        let (mut places, mut moves) = (HashMap::default(), Vec::new());
        for (entry, node) in self.entries.iter().zip(0 as NodeId..).filter(|(it, _)| it.is_hidden) {
            match (entry.tag, self.attr(entry, Attr::Id)) {
                (Tag::Template, Some([b'B' | b'P', b':', key @ ..])) => {
                    _ = places.insert(key, node)
                }
                (Tag::Div, Some([b'S', b':', key @ ..])) => moves.push((node, places.remove(key))),
                _ => {}
            }
        }
        for (node, place) in moves {
            self.entries[node as usize].is_hidden = false;
            if let Some(place) = place.filter(|&place| !self.is_within(place, node)) {
                self.entries[node as usize].parent = self.entries[place as usize].parent;
                self.entries[node as usize].end = place;
                self.is_shuffled = true;
            }
        }
    }

    /// Also true if `node` is too deep to tell.
    fn is_within(&self, mut node: NodeId, ancestor: NodeId) -> bool {
        for _ in 0..MAX_DEPTH {
            node = self.entries[node as usize].parent;
            if node == 0 || node == ancestor {
                break;
            }
        }
        node != 0
    }
}

//! A page's tree, as one array of nodes in document order and one string.
//!
//! It is the tree of the HTML standard for a reader without scripts, less its comments. Frames are
//! ordinary elements, and a template's content is its children.

mod builder;
mod feeder;
mod names;
mod order;
mod rules;

use std::ops::Range;

pub use feeder::{Source, inside, parse, unescape};
pub use names::{Attr, Tag, category, use_in};

/// A node's place in document order.
pub type NodeId = u32;

#[derive(Clone, Copy)]
struct Entry {
    tag: Tag,
    is_hidden: bool,
    attribute_count: u16,
    parent: NodeId,
    /// The first node after its descendants.
    end: NodeId,
    /// Where its text begins in `strings`, or its attributes in `attributes`.
    start: u32,
    /// The length of its text, or a filter of its attributes' kinds.
    extent: u32,
}

/// Its value is `start..end` of `strings`. An unknown name stands just before that.
#[derive(Clone, Copy)]
struct Attribute {
    kind: Attr,
    name_len: u16,
    start: u32,
    end: u32,
}

fn filter_bit(kind: Attr) -> u32 {
    1 << (kind as u32 % 32)
}

#[derive(Clone)]
pub struct Tree {
    entries: Vec<Entry>,
    attributes: Vec<Attribute>,
    strings: String,
}

impl Tree {
    /// The `html` element.
    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node { tree: self, entry: &self.entries[id as usize], id }
    }

    pub fn len(&self) -> NodeId {
        self.entries.len() as NodeId
    }

    pub fn nodes(&self, ids: Range<NodeId>) -> impl DoubleEndedIterator<Item = Node<'_>> {
        ids.map(|id| self.node(id))
    }

    /// Leaves a node and its descendants out of text and Markdown. Selectors still find them.
    pub fn hide(&mut self, id: NodeId) {
        self.entries[id as usize].is_hidden = true;
    }

    pub fn show(&mut self, id: NodeId) {
        self.entries[id as usize].is_hidden = false;
    }

    /// Hides all but the marked nodes and their ancestors.
    pub fn show_only(&mut self, mut marked: Vec<bool>) {
        for (id, entry) in self.entries.iter_mut().enumerate().rev() {
            entry.is_hidden |= !marked[id];
            marked[entry.parent as usize] |= !entry.is_hidden;
        }
    }

    /// Shows a node even if it or an ancestor is hidden.
    pub fn reveal(&mut self, mut id: NodeId) {
        while id != 0 {
            self.show(id);
            id = self.entries[id as usize].parent;
        }
    }
}

/// An element or a text.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree,
    entry: &'a Entry,
    id: NodeId,
}

impl<'a> Node<'a> {
    pub fn id(self) -> NodeId {
        self.id
    }

    /// The first id after its descendants'.
    pub fn end(self) -> NodeId {
        self.entry.end
    }

    pub fn tree(self) -> &'a Tree {
        self.tree
    }

    pub fn tag(self) -> Tag {
        self.entry.tag
    }

    pub fn is_element(self) -> bool {
        self.tag() != Tag::Text
    }

    pub fn is_hidden(self) -> bool {
        self.entry.is_hidden
    }

    /// In lower case.
    pub fn name(self) -> &'a str {
        match self.tag() {
            Tag::Other => self.attr(Attr::TagName).unwrap_or_default(),
            known => known.name(),
        }
    }

    /// A text node's text. An element has none.
    #[inline]
    pub fn text(self) -> &'a str {
        let Entry { start, extent, .. } = *self.entry;
        if self.is_element() { "" } else { &self.tree.strings[start as usize..][..extent as usize] }
    }

    fn attributes(self) -> &'a [Attribute] {
        match self.entry.attribute_count {
            0 => &[],
            count => &self.tree.attributes[self.entry.start as usize..][..count.into()],
        }
    }

    fn value(self, attribute: &Attribute) -> &'a str {
        &self.tree.strings[attribute.start as usize..attribute.end as usize]
    }

    #[inline]
    pub fn attr(self, kind: Attr) -> Option<&'a str> {
        if self.entry.extent & filter_bit(kind) == 0 {
            return None;
        }
        self.attributes().iter().find(|it| it.kind == kind).map(|it| self.value(it))
    }

    /// The attribute of any name, given in lower case.
    pub fn attr_named(self, name: &str) -> Option<&'a str> {
        let has_name = |it: &&Attribute| {
            it.kind == Attr::Other
                && usize::from(it.name_len) == name.len()
                && self.tree.strings.as_bytes()[..it.start as usize].ends_with(name.as_bytes())
        };
        match Attr::of(name.as_bytes()) {
            Attr::Other => self.attributes().iter().find(has_name).map(|it| self.value(it)),
            known => self.attr(known),
        }
    }

    /// The name and value of each attribute, as written. A name can come twice.
    pub fn attrs(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.attributes().iter().filter(|it| it.kind != Attr::TagName).map(move |it| {
            let unknown = it.start as usize - usize::from(it.name_len)..it.start as usize;
            let name =
                if it.kind == Attr::Other { &self.tree.strings[unknown] } else { it.kind.name() };
            (name, self.value(it))
        })
    }

    pub fn classes(self) -> impl Iterator<Item = &'a str> {
        self.attr(Attr::Class).unwrap_or_default().split_ascii_whitespace()
    }

    pub fn parent(self) -> Option<Self> {
        (self.id != 0).then(|| self.tree.node(self.entry.parent))
    }

    /// From the nearest.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    #[inline]
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.tree.stepping(self.id + 1..self.end(), Node::end)
    }

    /// Its child elements that are not hidden.
    pub fn shown_elements(self) -> impl Iterator<Item = Self> {
        self.children().filter(|child| child.is_element() && !child.is_hidden())
    }

    pub fn descendants(self) -> impl DoubleEndedIterator<Item = Self> {
        self.tree.nodes(self.id + 1..self.end())
    }

    /// Its descendants, less those that are hidden or in a hidden one.
    #[inline]
    pub fn shown(self) -> impl Iterator<Item = Self> {
        let next = |node: Node| if node.is_hidden() { node.end() } else { node.id + 1 };
        self.tree.stepping(self.id + 1..self.end(), next).filter(|node| !node.is_hidden())
    }

    /// The characters of its shown text.
    pub fn chars(self) -> impl Iterator<Item = char> {
        self.text().chars().chain(self.shown().flat_map(|node| node.text().chars()))
    }

    /// The siblings after it.
    pub fn following(self) -> impl Iterator<Item = Self> {
        self.tree.stepping(self.end()..self.parent().map_or(0, Node::end), Node::end)
    }

    /// The siblings before it, from the nearest.
    pub fn preceding(self) -> impl Iterator<Item = Self> {
        let previous = |node: &Self| {
            let mut before = node.tree.node(node.id.checked_sub(1)?);
            while before.id > node.entry.parent && before.entry.parent != node.entry.parent {
                before = before.parent()?;
            }
            (before.id > node.entry.parent).then_some(before)
        };
        std::iter::successors(previous(&self), previous)
    }

    /// An address that is this node's alone.
    pub fn identity(self) -> &'a impl Sized {
        self.entry
    }
}

impl Tree {
    #[inline]
    fn stepping<'a>(
        &'a self,
        mut ids: Range<NodeId>,
        next: impl Fn(Node<'a>) -> NodeId,
    ) -> impl Iterator<Item = Node<'a>> {
        std::iter::from_fn(move || {
            let node = (ids.start < ids.end).then(|| self.node(ids.start))?;
            ids.start = next(node);
            Some(node)
        })
    }
}

//! CSS selectors, as `scraper` parses them, matched against this crate's tree.

use std::fmt;

use cssparser::{ToCss, Token};
use html5ever::Namespace;
use scraper::selector::{CssLocalName, CssString, NonTSPseudoClass, Parser, PseudoElement, Simple};
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::matching::{self, ElementSelectorFlags, MatchingContext, SelectorCaches};
use selectors::parser::{Component, ParseRelative, SelectorList};
use selectors::{Element, OpaqueElement};

use super::tree::{Attr, Node, NodeId, Tag};
use super::write::push_collapsed;
use super::{Budget, Limit};

/// The attribute that stands for an element's text. No real one has a space in its name.
const TEXT: &str = " text";
const MAX_NESTING: usize = 32;

pub struct Selector {
    list: SelectorList<Simple>,
    /// For each selector of the list, the tag that it needs, to pass quickly over other elements.
    tags: Vec<Option<Tag>>,
    /// It begins with `+` or `~`, and so looks past the element that it starts from.
    reaches_siblings: bool,
}

impl Selector {
    /// Beyond CSS, it takes `:contains("text")`, `:text-is("text")` and a leading combinator.
    pub fn parse(source: &str) -> Option<Self> {
        let source = source.trim();
        let mut css =
            String::from(if source.starts_with(['>', '+', '~']) { ":scope " } else { "" });
        translate(&mut cssparser::Parser::new(source), &mut css, 0)?;
        let list =
            SelectorList::parse(&Parser, &mut cssparser::Parser::new(&css), ParseRelative::No)
                .ok()?;
        let tag = |selector: &selectors::parser::Selector<Simple>| {
            selector.iter().find_map(|component| match component {
                Component::LocalName(name) => Some(Tag::of(name.lower_name.0.as_bytes())),
                _ => None,
            })
        };
        let tags = list.slice().iter().map(tag).collect();
        Some(Self { list, tags, reaches_siblings: source.starts_with(['+', '~']) })
    }

    pub fn reaches_siblings(&self) -> bool {
        self.reaches_siblings
    }

    /// A matcher that sees `scope` as the root, unless the selector reaches its siblings.
    pub fn within<'a>(&'a self, scope: Node<'a>, budget: &'a Budget) -> Matcher<'a> {
        let root = if self.reaches_siblings { scope.parent().unwrap_or(scope) } else { scope };
        let scope = Candidate { node: scope, root: root.id(), budget };
        Matcher { selector: self, scope, caches: SelectorCaches::default() }
    }

    /// Every match in the page, in document order.
    pub fn all<'a>(&'a self, root: Node<'a>, budget: &'a Budget) -> Result<Vec<NodeId>, Limit> {
        let mut matcher = self.within(root, budget);
        let found = root.tree().nodes(0..root.end()).filter(|&node| matcher.matches(node));
        let found: Vec<NodeId> = found.map(Node::id).collect();
        budget.spend(size_of_val(&*found))?;
        budget.take_steps(1).map(|()| found)
    }
}

/// Copies a selector, with the pseudo-classes for text as tests of an attribute.
fn translate(input: &mut cssparser::Parser<'_>, css: &mut String, depth: usize) -> Option<()> {
    while let Ok(token) = input.next_including_whitespace().cloned() {
        let operator = match &token {
            Token::Function(name) if css.ends_with(':') && &**name == "contains" => Some("*="),
            Token::Function(name) if css.ends_with(':') && &**name == "text-is" => Some("="),
            _ => None,
        };
        let closer = match token {
            Token::Function(_) | Token::ParenthesisBlock => ')',
            Token::SquareBracketBlock => ']',
            _ => {
                token.to_css(css).ok()?;
                continue;
            }
        };
        let nested = input.parse_nested_block(|inner| {
            let done = match operator {
                Some(operator) => inner.expect_ident_or_string().ok().and_then(|text| {
                    css.pop();
                    css.extend(["[\\", TEXT, operator]);
                    cssparser::serialize_string(text, css).ok().map(|()| css.push(']'))
                }),
                None if depth < MAX_NESTING => (token.to_css(css).ok())
                    .and_then(|()| translate(inner, css, depth + 1))
                    .map(|()| css.push(closer)),
                None => None,
            };
            Ok::<_, cssparser::ParseError<()>>(done)
        });
        nested.ok()??;
    }
    Some(())
}

pub struct Matcher<'a> {
    selector: &'a Selector,
    scope: Candidate<'a>,
    caches: SelectorCaches,
}

impl<'a> Matcher<'a> {
    /// Once the budget has no steps left, the answer may be wrong, so the caller must check it.
    #[inline]
    pub fn matches(&mut self, node: Node<'a>) -> bool {
        let may_match = |tag: &Option<Tag>| tag.is_none_or(|tag| tag == node.tag());
        node.is_element() && self.selector.tags.iter().any(may_match) && self.matches_fully(node)
    }

    fn matches_fully(&mut self, node: Node<'a>) -> bool {
        let mut context = MatchingContext::new(
            matching::MatchingMode::Normal,
            None,
            &mut self.caches,
            matching::QuirksMode::NoQuirks,
            matching::NeedsSelectorFlags::No,
            matching::MatchingForInvalidation::No,
        );
        context.scope_element = Some(self.scope.opaque());
        let candidate = Candidate { node, ..self.scope };
        matching::matches_selector_list(&self.selector.list, &candidate, &mut context)
    }
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    node: Node<'a>,
    /// The element that has no parent and no siblings here.
    root: NodeId,
    budget: &'a Budget,
}

impl fmt::Debug for Candidate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}> {}", self.node.name(), self.node.id())
    }
}

impl<'a> Candidate<'a> {
    fn first_of(&self, nodes: impl Iterator<Item = Node<'a>>) -> Option<Self> {
        let mut nodes = nodes.take_while(|_| self.budget.take_steps(1).is_ok());
        nodes.find(|node| node.is_element()).map(|node| Self { node, ..*self })
    }

    fn beside(&self, nodes: impl Iterator<Item = Node<'a>>) -> Option<Self> {
        if self.is_root() { None } else { self.first_of(nodes) }
    }

    /// With its white space collapsed.
    fn text(&self) -> Option<String> {
        let mut raw = String::new();
        for node in self.node.shown() {
            self.budget.take_steps(1 + node.text().len() / 4).ok()?;
            raw.push_str(if node.tag() == Tag::Br { " " } else { node.text() });
        }
        let mut text = String::new();
        push_collapsed(&mut text, raw.replace('\u{a0}', " ").trim_ascii());
        Some(text)
    }
}

impl Element for Candidate<'_> {
    type Impl = Simple;

    fn opaque(&self) -> OpaqueElement {
        OpaqueElement::new(self.node.identity())
    }

    fn parent_element(&self) -> Option<Self> {
        self.beside(self.node.ancestors())
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.beside(self.node.preceding())
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.beside(self.node.following())
    }

    fn first_element_child(&self) -> Option<Self> {
        self.first_of(self.node.children())
    }

    fn is_root(&self) -> bool {
        self.node.id() == self.root
    }

    fn is_empty(&self) -> bool {
        self.node.children().next().is_none()
    }

    /// Names are in lower case, also in SVG.
    fn is_html_element_in_html_document(&self) -> bool {
        true
    }

    fn has_local_name(&self, name: &CssLocalName) -> bool {
        self.node.name() == &*name.0
    }

    fn has_namespace(&self, namespace: &Namespace) -> bool {
        *namespace == html5ever::ns!(html)
    }

    fn is_same_type(&self, other: &Self) -> bool {
        self.node.name() == other.node.name()
    }

    fn attr_matches(
        &self,
        _: &NamespaceConstraint<&Namespace>,
        name: &CssLocalName,
        operation: &AttrSelectorOperation<&CssString>,
    ) -> bool {
        match &*name.0 {
            TEXT => self.text().is_some_and(|text| operation.eval_str(&text)),
            name => self.node.attr_named(name).is_some_and(|value| operation.eval_str(value)),
        }
    }

    fn has_id(&self, id: &CssLocalName, case: CaseSensitivity) -> bool {
        self.node.attr(Attr::Id).is_some_and(|own| case.eq(own.as_bytes(), id.0.as_bytes()))
    }

    fn has_class(&self, name: &CssLocalName, case: CaseSensitivity) -> bool {
        self.node.classes().any(|own| case.eq(own.as_bytes(), name.0.as_bytes()))
    }

    fn is_link(&self) -> bool {
        matches!(self.node.tag(), Tag::A | Tag::Area) && self.node.attr(Attr::Href).is_some()
    }

    // The rest is about shadow trees, pseudo-elements and restyling, none of which exist here.

    fn match_non_ts_pseudo_class(
        &self,
        class: &NonTSPseudoClass,
        _: &mut MatchingContext<Simple>,
    ) -> bool {
        match *class {}
    }

    fn match_pseudo_element(
        &self,
        element: &PseudoElement,
        _: &mut MatchingContext<Simple>,
    ) -> bool {
        match *element {}
    }

    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }

    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }

    fn is_pseudo_element(&self) -> bool {
        false
    }

    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}

    fn is_html_slot_element(&self) -> bool {
        false
    }

    fn has_custom_state(&self, _: &CssLocalName) -> bool {
        false
    }

    fn imported_part(&self, _: &CssLocalName) -> Option<CssLocalName> {
        None
    }

    fn is_part(&self, _: &CssLocalName) -> bool {
        false
    }

    fn add_element_unique_hashes(&self, _: &mut selectors::bloom::BloomFilter) -> bool {
        false
    }
}

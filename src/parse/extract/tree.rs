//! Builds a page's tree within limits.
//!
//! html5ever's tree builder is fed by this crate's tokenizer, so the limits are checked at every
//! attribute and tag, before the builder's searches of its open elements can grow quadratic.

use std::cell::Cell;

use ego_tree::NodeId;
use ego_tree::iter::Edge;
use encoding_rs::UTF_8;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{Doctype, Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{Tracer, TreeBuilder, TreeBuilderOpts, TreeSink};
use html5ever::{Attribute, LocalName, QualName, local_name, ns};
use scraper::{Html, HtmlTreeSink, Node};

use super::{Budget, ExtractError, MAX_DEPTH};
use crate::parse::markup::{Handler, Inside, Tokenizer, XHTML_NAMESPACE};
use crate::parse::reference::TextDecoder;

const MAX_ATTRIBUTES: usize = 512;
/// Trees count their text in 32 bits.
const MAX_SOURCE_BYTES: usize = 1 << 30;
/// A node has five links to others.
const NODE_BYTES: usize = size_of::<Node>() + 5 * size_of::<NodeId>();
/// With the allocator's overhead.
const ATTRIBUTE_BYTES: usize = 64;
/// Open elements are counted once in this many start tags.
const DEPTH_CHECK_INTERVAL: usize = 64;

const TEXT_ELEMENTS: [&str; 7] =
    ["iframe", "noembed", "noframes", "style", "textarea", "title", "xmp"];

/// The tree has no comments, and `noscript` holds markup, as for a reader without scripts.
pub fn parse(source: &str, budget: Budget) -> Result<Html, ExtractError> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(ExtractError::TooLarge);
    }
    let mut feeder = Feeder::new(budget);
    feeder.xhtml = source.starts_with("<?xml");
    // Without a doctype, a table does not close the paragraph around it.
    if source.as_bytes().windows(9).take(1024).any(|word| word.eq_ignore_ascii_case(b"<!doctype")) {
        feeder
            .send(Token::DoctypeToken(Doctype { name: Some("html".into()), ..Doctype::default() }));
    }
    let mut tokenizer = Tokenizer::default();
    tokenizer.push(source.as_bytes(), &mut feeder);
    tokenizer.finish(&mut feeder);
    feeder.finish()
}

struct Feeder {
    builder: TreeBuilder<NodeId, HtmlTreeSink>,
    budget: Budget,
    outcome: Result<(), ExtractError>,
    /// How many nodes have been paid for.
    nodes: usize,
    start_tags: usize,
    /// Those of every `html` and `body` tag, which the builder merges.
    merged_attributes: usize,
    /// The page is written as XML, where `<script/>` is a whole element.
    xhtml: bool,
    decoder: TextDecoder,
    // The token being read.
    text: Vec<u8>,
    has_entities: bool,
    tag_name: Vec<u8>,
    attributes: Vec<Attribute>,
    attribute_name: Vec<u8>,
    value: Vec<u8>,
}

impl Feeder {
    fn new(budget: Budget) -> Self {
        let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
        Self {
            builder: TreeBuilder::new(HtmlTreeSink::new(Html::new_document()), options),
            budget,
            outcome: Ok(()),
            nodes: 0,
            start_tags: 0,
            merged_attributes: 0,
            xhtml: false,
            decoder: TextDecoder::default(),
            text: Vec::new(),
            has_entities: true,
            tag_name: Vec::new(),
            attributes: Vec::new(),
            attribute_name: Vec::new(),
            value: Vec::new(),
        }
    }

    fn finish(mut self) -> Result<Html, ExtractError> {
        self.text.truncate(self.text.trim_ascii_end().len());
        self.send_text();
        self.send(Token::EOFToken);
        self.outcome?;
        self.builder.end();
        let html = self.builder.sink.finish();
        // The tree can be deeper than the builder's stack ever was.
        html.tree.root().traverse().try_fold(0, |depth, edge| match edge {
            Edge::Open(node) if depth > MAX_DEPTH && node.value().is_element() => {
                Err(ExtractError::TooDeep)
            }
            Edge::Open(_) => Ok(depth + 1),
            Edge::Close(_) => Ok(depth - 1),
        })?;
        Ok(html)
    }

    fn require(&mut self, condition: bool, error: ExtractError) {
        if !condition {
            self.outcome = self.outcome.and(Err(error));
        }
    }

    /// One token can add many nodes, as the builder reopens formatting elements.
    fn send(&mut self, token: Token) -> Option<TokenSinkResult<NodeId>> {
        self.outcome.ok()?;
        let result = self.builder.process_token(token, 0);
        let html = self.builder.sink.0.borrow();
        let nodes = html.tree.values();
        let added = nodes.len() - self.nodes;
        self.nodes += added;
        let attributes = nodes.rev().take(added).filter_map(|node| node.as_element());
        let attributes: usize = attributes.map(|element| element.attrs.len()).sum();
        self.outcome = self.budget.spend(added * NODE_BYTES + attributes * ATTRIBUTE_BYTES);
        Some(result)
    }

    fn send_text(&mut self) {
        if self.text.is_empty() {
            return;
        }
        let mut bytes = std::mem::take(&mut self.text);
        normalize_line_breaks(&mut bytes);
        let mut text = UTF_8.decode_without_bom_handling(&bytes).0;
        if text.contains('\0') {
            text = text.replace('\0', "").into();
        }
        if self.has_entities {
            text = htmlize::unescape(text);
        }
        self.outcome = self.outcome.and(self.budget.spend(text.len()));
        self.send(Token::CharacterTokens((*text).into()));
        drop(text);
        bytes.clear();
        self.text = bytes;
    }

    fn end_attribute(&mut self) {
        if self.attribute_name.is_empty() {
            return;
        }
        self.require(self.attributes.len() < MAX_ATTRIBUTES, ExtractError::TooLarge);
        let name = local(&self.attribute_name);
        if self.outcome.is_ok() && self.attributes.iter().all(|known| known.name.local != name) {
            normalize_line_breaks(&mut self.value);
            let value = self.decoder.attribute(&self.value, UTF_8).into();
            self.attributes.push(Attribute { name: QualName::new(None, ns!(), name), value });
        }
        self.attribute_name.clear();
        self.value.clear();
    }

    fn send_tag(&mut self, kind: TagKind, self_closing: bool) -> Option<TokenSinkResult<NodeId>> {
        self.end_attribute();
        let name = local(&self.tag_name);
        if matches!(name, local_name!("html") | local_name!("body")) {
            self.xhtml |=
                self.attributes.iter().any(|attribute| &*attribute.value == XHTML_NAMESPACE);
            self.merged_attributes += self.attributes.len();
            self.require(self.merged_attributes <= MAX_ATTRIBUTES, ExtractError::TooLarge);
        }
        // The tree keeps this vector, so it gets one without spare room.
        let attrs = self.attributes.drain(..).collect();
        self.has_entities = true;
        self.send(Token::TagToken(Tag {
            kind,
            name,
            self_closing,
            attrs,
            had_duplicate_attributes: false,
        }))
    }

    fn check_depth(&mut self) {
        struct Count(Cell<usize>);
        impl Tracer for Count {
            type Handle = NodeId;
            fn trace_handle(&self, _: &NodeId) {
                self.0.set(self.0.get() + 1);
            }
        }
        let count = Count(Cell::new(0));
        self.builder.trace_handles(&count);
        // An open formatting element is traced twice.
        self.require(count.0.get() <= 2 * MAX_DEPTH, ExtractError::TooDeep);
    }
}

impl Handler for Feeder {
    fn allows_cdata(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }

    fn start_tag(&mut self, name: &[u8]) {
        self.send_text();
        name.clone_into(&mut self.tag_name);
    }

    fn attribute(&mut self, name: &[u8]) -> bool {
        self.end_attribute();
        self.attribute_name.extend_from_slice(name);
        true
    }

    fn more_name(&mut self, piece: &[u8]) {
        let in_attribute = !self.attribute_name.is_empty();
        if in_attribute { &mut self.attribute_name } else { &mut self.tag_name }
            .extend_from_slice(piece);
    }

    fn value(&mut self, piece: &[u8]) {
        self.value.extend_from_slice(piece);
    }

    fn start_tag_done(&mut self, self_closing: bool) -> Inside {
        self.start_tags += 1;
        if self.start_tags.is_multiple_of(DEPTH_CHECK_INTERVAL) {
            self.check_depth();
        }
        // A page that has been refused is passed over as one text.
        let result =
            self.send_tag(TagKind::StartTag, self_closing).unwrap_or(TokenSinkResult::Plaintext);
        self.has_entities = !matches!(
            result,
            TokenSinkResult::Plaintext
                | TokenSinkResult::RawData(RawKind::Rawtext | RawKind::ScriptData)
        );
        match result {
            TokenSinkResult::RawData(_) if self_closing && self.xhtml => {
                self.end_tag_done();
                Inside::Markup
            }
            TokenSinkResult::RawData(_) => {
                let name = TEXT_ELEMENTS.iter().find(|name| name.as_bytes() == self.tag_name);
                name.map_or(Inside::Script, |name| Inside::Text(name.as_bytes()))
            }
            TokenSinkResult::Plaintext => Inside::Plaintext,
            _ => Inside::Markup,
        }
    }

    fn end_tag(&mut self, name: &[u8]) {
        self.start_tag(name);
    }

    fn end_tag_done(&mut self) {
        self.send_tag(TagKind::EndTag, false);
    }

    fn text(&mut self, piece: &[u8]) {
        if self.outcome.is_ok() {
            self.text.extend_from_slice(piece);
        }
    }

    fn declaration(&mut self) {
        self.send_text();
    }
}

fn local(name: &[u8]) -> LocalName {
    LocalName::from(&*UTF_8.decode_without_bom_handling(name).0)
}

fn normalize_line_breaks(text: &mut Vec<u8>) {
    if memchr::memchr(b'\r', text).is_some() {
        let mut after_return = false;
        text.retain_mut(|byte| {
            let keep = !(after_return && *byte == b'\n');
            after_return = *byte == b'\r';
            if after_return {
                *byte = b'\n';
            }
            keep
        });
    }
}

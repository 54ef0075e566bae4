//! Hides markup that says a thing twice, or that only numbers lines.

use super::tree::{Attr, Node, NodeId, Tag, Tree};
use super::urls::image_source;
use super::write::{code, formula};

/// Larger elements are not compared with their neighbours.
const MAX_TWIN_NODES: NodeId = 64;

pub fn hide(tree: &mut Tree) {
    let mut repeats = Vec::new();
    for id in 0..tree.len() {
        let node = tree.node(id);
        match node.tag() {
            Tag::Text => continue,
            Tag::Math => repeats.extend(drawings(node).map(Node::id)),
            Tag::Pre => repeats.extend(gutters(node).map(Node::id)),
            Tag::Script if formula::is_script(node) => {
                let is_drawing = |it: &Node| it.classes().any(|class| class.starts_with("MathJax"));
                let before = node.preceding().take(4).filter(|it| !is_blank(*it));
                repeats.extend(before.take_while(is_drawing).map(Node::id));
                tree.show(id);
            }
            Tag::Noscript if repeats_an_image(node) => repeats.push(id),
            _ if is_decoration(node) && repeats_a_text(node) => repeats.push(id),
            _ => {}
        }
        repeats.drain(..).for_each(|id| tree.hide(id));
    }
}

fn is_blank(node: Node<'_>) -> bool {
    !node.is_element() && node.text().trim_ascii().is_empty()
}

fn is_decoration(node: Node<'_>) -> bool {
    node.attr(Attr::AriaHidden) == Some("true")
}

fn is_small(node: Node<'_>) -> bool {
    node.end() - node.id() <= MAX_TWIN_NODES
}

/// The shown elements that only white space parts from `node`.
fn neighbours(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let before = node.preceding().take(2).find(|it| !is_blank(*it));
    let after = node.following().take(2).find(|it| !is_blank(*it));
    before.into_iter().chain(after).filter(|it| it.is_element() && !it.is_hidden())
}

/// The picture or layout of a formula that stands beside its MathML.
fn drawings(math: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let wrapper = math.parent().filter(|_| neighbours(math).next().is_none());
    neighbours(wrapper.unwrap_or(math)).filter(|it| is_decoration(*it))
}

/// Line numbers that stand beside a block of code.
fn gutters(pre: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let wrappers = [pre].into_iter().chain(pre.ancestors().take(2));
    wrappers.flat_map(neighbours).filter(|it| code::is_gutter(*it) || code::counts_lines(*it))
}

/// Whether a `noscript` only holds the image that a script would load beside it.
fn repeats_an_image(noscript: Node<'_>) -> bool {
    let has_image = |node: Node| {
        let mut nodes = node.tree().nodes(node.id()..node.end());
        is_small(node)
            && node.chars().all(char::is_whitespace)
            && nodes.any(|it| it.tag() == Tag::Img && image_source(it).is_some())
    };
    let is_lazy = |node: Node| node.tag() != Tag::Noscript && has_image(node);
    has_image(noscript) && neighbours(noscript).any(is_lazy)
}

/// Whether a neighbour gives a screen reader the same letters and digits.
fn repeats_a_text(node: Node<'_>) -> bool {
    fn letters(node: Node<'_>) -> impl Iterator<Item = char> {
        node.chars().take(1024).filter(|c| c.is_alphanumeric())
    }
    let is_twin =
        |other: Node| is_small(other) && !is_decoration(other) && letters(node).eq(letters(other));
    is_small(node)
        && letters(node).next().is_some()
        && neighbours(node).any(is_twin)
        && node.chars().nth(1024).is_none()
}

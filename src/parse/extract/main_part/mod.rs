//! Finds a page's main part: what is left without its menus, banners, footers and comments.
//!
//! The page is cut into blocks, a model scores each, and rules keep a document's structure whole.

mod choice;
mod counts;
mod features;
pub mod model;
mod outline;
mod vector;
mod words;

use encoding_rs::Encoding;

use super::tree::{Attr, Node, Tag, Tree, use_in};
use super::{Budget, Limit, repeats, tree, write};
pub use features::{FEATURES, Input};
pub use model::Model;
use outline::Outline;

/// A page with more parts than this, or than its memory allows, is judged in larger blocks.
const MAX_PARTS: usize = 16_384;
/// A part's state in the model, and its outline, features and words, in lists that grow.
const PART_BYTES: usize = size_of::<model::State>() + 1024;
/// A node's clue and words, at most.
const NODE_BYTES: usize = 8;

fn outline(tree: &Tree, budget: &Budget) -> Result<Outline, Limit> {
    budget.spend(tree.len() as usize * NODE_BYTES)?;
    budget.check(16 * PART_BYTES)?;
    Ok(Outline::of(tree.root(), (budget.left() / PART_BYTES).min(MAX_PARTS)))
}

fn choose(tree: &Tree, outline: &Outline, input: &Input, model: &Model) -> Vec<bool> {
    let scores: Vec<f32> = model.run(input).iter().map(|state| state.score).collect();
    choice::blocks(tree, outline, &scores)
}

/// Hides all but the main part.
pub(super) fn keep_only(tree: &mut Tree, model: &Model, budget: &Budget) -> Result<(), Limit> {
    let outline = outline(tree, budget)?;
    if !outline.parts.is_empty() {
        let kept = choose(tree, &outline, &Input::of(tree, &outline), model);
        tree.show_only(choice::nodes(tree, &outline.parts, &kept));
    }
    Ok(())
}

/// Hides the marks, such as `¶`, by which a heading or definition links to itself.
pub(super) fn hide_permalinks(tree: &mut Tree) {
    let is_mark = |link: Node| {
        let is_sign = |c: char| {
            c.is_whitespace()
                || "¶§#🔗⚓∞\u{200b}\u{fe0f}".contains(c)
                || ('\u{e000}'..='\u{f8ff}').contains(&c)
        };
        let is_named = |class| matches!(class, "headerlink" | "mw-editsection" | "hash-link");
        link.attr(Attr::Href).is_some_and(|href| href.contains('#'))
            && link.end() - link.id() <= 8
            && (link.chars().all(is_sign) && !link.shown().any(|it| it.tag() == Tag::Img)
                || link.chars().nth(32).is_none()
                    && link.classes().any(is_named)
                    && !is_all_of_parent(link))
    };
    let marks = tree.root().shown().filter(|node| node.tag() == Tag::A && is_mark(*node));
    marks.map(Node::id).collect::<Vec<_>>().into_iter().for_each(|id| tree.hide(id));
}

/// Some sites make a heading's own words the link.
fn is_all_of_parent(node: Node<'_>) -> bool {
    node.preceding().chain(node.following()).take(4).all(|it| it.chars().all(char::is_whitespace))
}

/// A page as training sees it.
pub struct Sample {
    tree: Tree,
    outline: Outline,
    pub input: Input,
}

impl Sample {
    pub fn new(html: &[u8], encoding: &'static Encoding) -> Result<Self, Limit> {
        let budget = Budget::new(usize::MAX);
        let uses = use_in::TEXT | use_in::MAIN;
        let mut tree = tree::parse(html, encoding, uses, &budget)?;
        repeats::hide(&mut tree);

        let outline = outline(&tree, &budget)?;
        Ok(Self { input: Input::of(&tree, &outline), tree, outline })
    }

    /// Each part's text. A group has none.
    pub fn texts(&self) -> Vec<String> {
        let text = |part: &outline::Part| {
            let nodes = self.tree.nodes(part.nodes.clone()).filter(|_| part.is_block());
            let (mut text, mut hidden_until) = (String::new(), 0);
            for node in nodes {
                hidden_until = hidden_until.max(if node.is_hidden() { node.end() } else { 0 });
                let is_apart =
                    write::Gap::around(node.tag()) != write::Gap::None || node.tag() == Tag::Br;
                if node.id() >= hidden_until {
                    text.push_str(if is_apart { " " } else { node.text() });
                }
            }
            text
        };
        self.outline.parts.iter().map(text).collect()
    }

    /// For each part, how much of its text is in links.
    pub fn link_shares(&self) -> Vec<f32> {
        let share =
            |part: &outline::Part| part.counts[counts::Count::Linked] as f32 / part.chars() as f32;
        self.outline.parts.iter().map(share).collect()
    }

    /// The page's text as `--main` would give it with this model.
    pub fn main_text(&self, model: &Model) -> Result<String, Limit> {
        let (mut tree, budget) = (self.tree.clone(), Budget::new(usize::MAX));
        keep_only(&mut tree, model, &budget)?;
        hide_permalinks(&mut tree);
        write::text::of(tree.root(), &budget)
    }
}

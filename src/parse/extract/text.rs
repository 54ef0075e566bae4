//! The text of an element as a reader sees it.

use ego_tree::iter::Edge;
use html5ever::local_name;
use scraper::node::Element;
use scraper::{ElementRef, Node};

use super::{Budget, ExtractError};

/// What parts one piece of text from the next, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

/// The gap on either side of an element.
pub fn gap_around(element: &Element) -> Gap {
    match element.name() {
        "td" | "th" => Gap::Cell,
        "address" | "article" | "aside" | "caption" | "center" | "dd" | "details" | "dialog"
        | "div" | "dt" | "fieldset" | "figcaption" | "footer" | "form" | "header" | "hgroup"
        | "legend" | "li" | "main" | "menu" | "nav" | "option" | "search" | "section"
        | "summary" | "textarea" | "tr" => Gap::Line,
        "blockquote" | "dl" | "figure" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "hr"
        | "listing" | "ol" | "p" | "pre" | "table" | "ul" | "xmp" => Gap::Paragraph,
        _ => Gap::None,
    }
}

fn is_hidden(element: &Element) -> bool {
    matches!(
        element.name(),
        "datalist" | "head" | "iframe" | "noembed" | "script" | "style" | "template" | "title"
    ) || element.attrs.iter().any(|(name, value)| {
        name.local == local_name!("hidden") && !value.eq_ignore_ascii_case("until-found")
    })
}

fn keeps_white_space(element: &Element) -> bool {
    matches!(
        element.name(),
        "listing" | "plaintext" | "pre" | "script" | "style" | "textarea" | "xmp"
    )
}

/// Walks `root`, even if it is hidden itself, and what is shown of its descendants. Each step
/// comes with the number of hidden steps that were passed over before it.
pub fn shown(root: ElementRef<'_>) -> impl Iterator<Item = (Edge<'_, Node>, usize)> {
    let (mut hidden, mut passed) = (None, 0);
    root.traverse().filter_map(move |edge| {
        match edge {
            Edge::Close(node) if hidden == Some(node) => hidden = None,
            _ if hidden.is_some() => passed += 1,
            Edge::Open(node)
                if node != *root && node.value().as_element().is_some_and(is_hidden) =>
            {
                hidden = Some(node);
            }
            _ => return Some((edge, std::mem::take(&mut passed))),
        }
        None
    })
}

pub fn of(root: ElementRef, budget: &mut Budget) -> Result<String, ExtractError> {
    let mut writer = Writer { text: String::new(), gap: Gap::None };
    let mut preformatted = 0usize;
    for (edge, passed) in shown(root) {
        let (Edge::Open(node) | Edge::Close(node)) = edge;
        let opens = matches!(edge, Edge::Open(_));
        // Steps are paid for as well, which bounds the time that nested matches take.
        budget.spend(passed / 2 + usize::from(opens))?;
        match node.value() {
            Node::Text(text) if opens => {
                budget.spend(text.len())?;
                if preformatted > 0 { writer.verbatim(text) } else { writer.collapsed(text) }
            }
            Node::Element(element) if opens && element.name() == "br" => {
                let again = writer.gap >= Gap::Line;
                writer.widen(if again { Gap::Paragraph } else { Gap::Line });
            }
            Node::Element(element) => {
                writer.widen(gap_around(element));
                if keeps_white_space(element) {
                    preformatted = if opens { preformatted + 1 } else { preformatted - 1 };
                }
            }
            _ => {}
        }
    }
    writer.text.truncate(writer.text.trim_ascii_end().len());
    writer.text.shrink_to_fit();
    Ok(writer.text)
}

struct Writer {
    text: String,
    /// Owed before the next text.
    gap: Gap,
}

impl Writer {
    fn widen(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    fn verbatim(&mut self, text: &str) {
        let gap = std::mem::replace(&mut self.gap, Gap::None);
        if !self.text.is_empty() {
            self.text.push_str(match (gap, self.text.ends_with('\n')) {
                (Gap::None, _) | (Gap::Space | Gap::Line, true) => "",
                (Gap::Space, false) => " ",
                (Gap::Cell, _) => "\t",
                (Gap::Line, false) | (Gap::Paragraph, true) => "\n",
                (Gap::Paragraph, false) => "\n\n",
            });
        }
        self.text.push_str(text);
    }

    fn collapsed(&mut self, text: &str) {
        for (index, word) in text.split(|c: char| c.is_ascii_whitespace()).enumerate() {
            if index > 0 {
                self.widen(Gap::Space);
            }
            if !word.is_empty() {
                self.verbatim(word);
            }
        }
    }
}

//! The shown part of a tree as HTML.

use crate::parse::extract::budget::GROWTH;
use crate::parse::extract::tree::{Node, Tag, category};
use crate::parse::extract::{Budget, Limit};

/// What is shown in `body`, with its attributes as they were written.
pub fn of(root: Node<'_>, budget: &Budget) -> Result<String, Limit> {
    let mut html = String::new();
    for body in root.shown_elements() {
        children(body, &mut html, budget)?;
    }
    html.shrink_to_fit();
    budget.spend(html.len()).map(|()| html)
}

fn children(parent: Node<'_>, html: &mut String, budget: &Budget) -> Result<(), Limit> {
    /// The longest escape, `&quot;`.
    const ESCAPE: usize = 6;
    let is_name = |name: &str| !name.contains(['"', '\'', '<', '=']);
    for node in parent.children().filter(|node| !node.is_hidden()) {
        let values = node.attrs().map(|(_, value)| value).chain([node.text()]);
        let marks: usize =
            values.map(|it| it.len() + ESCAPE * it.matches(['&', '<', '>', '"']).count()).sum();
        budget.check(GROWTH * (html.len() + marks))?;
        let name = match node.tag() {
            Tag::Text => {
                html.push_str(&htmlize::escape_text(node.text()));
                continue;
            }
            // Their text would be read back with its escapes.
            Tag::Xmp | Tag::Plaintext => "pre",
            Tag::Script => "code",
            _ => node.name(),
        };
        html.extend(["<", name]);
        for (name, value) in node.attrs().filter(|(name, _)| is_name(name)) {
            html.extend([" ", name, "=\"", &htmlize::escape_attribute(value), "\""]);
        }
        html.push('>');
        if !node.tag().is(category::VOID) {
            children(node, html, budget)?;
            html.extend(["</", name, ">"]);
        }
    }
    Ok(())
}

//! Formulas, as TeX between dollar signs.

use super::push_collapsed;
use crate::parse::extract::budget::GROWTH;
use crate::parse::extract::tree::{Attr, Node, Tag};
use crate::parse::extract::{Budget, Limit};

pub struct Formula {
    tex: String,
    pub is_block: bool,
}

impl Formula {
    fn new(tex: &str, is_block: bool) -> Self {
        let mut collapsed = String::new();
        push_collapsed(&mut collapsed, tex.trim_ascii());
        Self { tex: collapsed, is_block }
    }

    /// `None` if it is empty.
    pub fn written(&self) -> Option<String> {
        let mark = if self.is_block { "$$" } else { "$" };
        (!self.tex.is_empty()).then(|| [mark, &self.tex, mark].concat())
    }
}

/// Whether a `script` holds TeX, as MathJax 2 has it.
pub fn is_script(script: Node<'_>) -> bool {
    script.attr(Attr::Type).is_some_and(|kind| kind.starts_with("math/tex"))
}

/// The formula in a text that waits for a script to draw it: `<span class="math">\(x\)</span>`.
#[inline]
pub fn in_text(node: Node<'_>) -> Option<Formula> {
    if !matches!(node.text().as_bytes(), [b'\\', ..] | [_, b'\\', ..]) {
        return None;
    }
    let text = node.text().trim_ascii_start().strip_prefix('\\')?.trim_ascii_end();
    let inline = || text.strip_prefix('(')?.strip_suffix("\\)");
    let block = || text.strip_prefix('[')?.strip_suffix("\\]");
    let tex = inline().or_else(block)?;
    let is_math = node.parent()?.attr(Attr::Class)?.contains("math");
    is_math.then(|| Formula::new(tex, text.starts_with('[')))
}

/// The formula of a `math` or `script` element: its own TeX if it has any, else its MathML's.
pub fn of(node: Node<'_>, budget: &Budget) -> Result<Formula, Limit> {
    budget.take_steps(node.descendants().map(|it| 1 + it.text().len() / 4).sum())?;
    let is_block = node.attr(Attr::Display) == Some("block")
        || node.attr(Attr::Type).is_some_and(|kind| kind.contains("display"));
    let is_tex = |it: &Node| {
        it.tag() == Tag::Annotation && it.attr(Attr::Encoding).is_some_and(|it| it.ends_with("tex"))
    };
    let source = node.descendants().find(is_tex).or((node.tag() == Tag::Script).then_some(node));
    let mut tex = String::new();
    match (source, node.attr(Attr::Alttext)) {
        (Some(source), _) => tex.extend(source.descendants().map(Node::text)),
        (None, Some(alternative)) => tex.push_str(alternative),
        (None, None) => convert(node, &mut tex, budget)?,
    }
    budget.check(2 * GROWTH * tex.len())?;
    let tex = tex.trim_ascii();
    let bare =
        ["{\\displaystyle ", "{\\textstyle "].iter().find_map(|style| tex.strip_prefix(style));
    Ok(Formula::new(bare.and_then(|it| it.strip_suffix('}')).unwrap_or(tex), is_block))
}

fn convert(node: Node<'_>, tex: &mut String, budget: &Budget) -> Result<(), Limit> {
    budget.check(GROWTH * tex.len())?;
    // What stands before the first child, the second, each later one, and after the last.
    let [first, second, later, last] = match node.name() {
        "#text" => {
            let is_invisible = |c: &char| ('\u{2061}'..='\u{2064}').contains(c);
            tex.extend(node.text().trim_ascii().chars().filter(|c| !is_invisible(c)));
            return Ok(());
        }
        "mphantom" => return Ok(()),
        "msup" | "mover" => ["", "^{", "", "}"],
        "msub" | "munder" => ["", "_{", "", "}"],
        "msubsup" | "munderover" => ["", "_{", "}^{", "}"],
        "mfrac" => ["\\frac{", "}{", "", "}"],
        "msqrt" => ["\\sqrt{", "", "", "}"],
        "mroot" => ["{", "}^{1/", "", "}"],
        "mfenced" => ["(", ",", ",", ")"],
        "mtext" => ["\\text{", "", "", "}"],
        "mtable" => ["\\begin{matrix}", " \\\\ ", " \\\\ ", "\\end{matrix}"],
        "mtr" => ["", " & ", " & ", ""],
        "mi" if node.chars().nth(1).is_some() => [" ", "", "", " "],
        _ => ["", "", "", ""],
    };
    let is_content =
        |it: &Node| !it.is_hidden() && (it.is_element() || !it.text().trim_ascii().is_empty());
    let mut count = 0;
    for child in node.children().filter(is_content) {
        tex.push_str([first, second, later][count.min(2)]);
        convert(child, tex, budget)?;
        count += 1;
    }
    if count > usize::from(first.is_empty()) {
        tex.push_str(last);
    }
    Ok(())
}

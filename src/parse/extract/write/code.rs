//! Blocks of code: their lines as they are shown, and their language.

use super::Gap;
use crate::parse::extract::budget::GROWTH;
use crate::parse::extract::tree::{Attr, Node, NodeId, Tag};
use crate::parse::extract::{Budget, Limit};

/// How many nodes are read to tell whether an element holds only line numbers.
const GUTTER_SAMPLE: usize = 64;

/// Whether an element's class says that it holds line numbers, and it has nothing else.
pub fn is_gutter(node: Node<'_>) -> bool {
    const WORDS: [&str; 7] =
        ["lineno", "linenum", "line-num", "line_num", "linenr", "gutter", "ln-num"];
    let says_so = |class: &str| {
        matches!(class, "ln" | "lnt" | "lnr" | "blob-num")
            || class.len() >= 6 && {
                let class = class.to_ascii_lowercase();
                WORDS.iter().any(|word| class.contains(word))
            }
    };
    // Highlighters also put such a class on the code itself.
    !matches!(node.tag(), Tag::Code | Tag::Ol | Tag::Li)
        && node.attr(Attr::Class).is_some_and(|classes| classes.len() > 1)
        && sample(node)
            .all(|text| text.bytes().all(|b| b.is_ascii_digit() || b.is_ascii_whitespace()))
        && node.classes().any(says_so)
}

/// Whether a cell that begins a table's only row has a block of rising numbers and nothing else.
pub fn counts_lines(cell: Node<'_>) -> bool {
    let is_only_row =
        |row: Node| row.preceding().chain(row.following()).take(4).all(|other| !other.is_element());
    let numbers = || sample(cell).flat_map(str::split_ascii_whitespace).map(str::parse::<u32>);
    cell.tag() == Tag::Td
        && cell.preceding().take(2).all(|before| !before.is_element())
        && cell.parent().is_some_and(is_only_row)
        && cell.descendants().take(4).any(|it| it.tag() == Tag::Pre)
        && numbers().next().is_some_and(|first| {
            first.is_ok_and(|first| {
                numbers().zip(u64::from(first)..).all(|(n, next)| n.map(u64::from) == Ok(next))
            })
        })
}

fn sample(node: Node<'_>) -> impl Iterator<Item = &str> {
    node.descendants().take(GUTTER_SAMPLE).map(Node::text)
}

/// The text of a block, without its line numbers, its buttons and the empty lines at its edges.
pub fn lines(block: Node<'_>, budget: &Budget) -> Result<String, Limit> {
    let mut lines = Lines { text: String::new(), is_ended: false, budget };
    lines.children(block)?;
    let mut text = lines.text;
    text.truncate(text.trim_ascii_end().len());
    let blank = text.len() - text.trim_ascii_start().len();
    text.drain(..text[..blank].rfind('\n').map_or(0, |at| at + 1));
    Ok(text)
}

struct Lines<'a> {
    text: String,
    /// An element has ended the line. A line break that follows is that same end.
    is_ended: bool,
    budget: &'a Budget,
}

impl Lines<'_> {
    fn is_in_line(&self) -> bool {
        !self.text.is_empty() && !self.text.ends_with('\n')
    }

    fn push(&mut self, text: &str) {
        if std::mem::take(&mut self.is_ended) && !text.starts_with('\n') {
            self.text.push('\n');
        }
        // Highlighters indent with no-break spaces.
        match text.contains('\u{a0}') {
            true => self.text.push_str(&text.replace('\u{a0}', " ")),
            false => self.text.push_str(text),
        }
    }

    fn children(&mut self, parent: Node<'_>) -> Result<(), Limit> {
        let is_frame = matches!(parent.tag(), Tag::Table | Tag::Tbody | Tag::Tr | Tag::Ol);
        for node in parent.children() {
            self.budget.take_steps(1 + node.text().len() / 4)?;
            self.budget.check(GROWTH * (self.text.len() + node.text().len()))?;
            match node.tag() {
                Tag::Text if is_frame && node.text().trim_ascii().is_empty() => {}
                _ if node.is_hidden() => {}
                Tag::Text => self.push(node.text()),
                Tag::Br => self.push("\n"),
                Tag::Button => {}
                Tag::Sup => {
                    self.push("^");
                    self.children(node)?;
                }
                _ if is_gutter(node) => {}
                _ if is_line(node) => self.line(node)?,
                _ => self.children(node)?,
            }
        }
        Ok(())
    }

    fn line(&mut self, node: Node<'_>) -> Result<(), Limit> {
        let is_block = node.tag() != Tag::Span;
        if std::mem::take(&mut self.is_ended) || is_block && self.is_in_line() {
            self.text.push('\n');
        }
        let start = self.text.len();
        self.children(node)?;
        let is_empty_line =
            self.text.len() == start && (node.tag() != Tag::Div || has_line_class(node));
        self.is_ended |= self.is_in_line() || is_empty_line;
        Ok(())
    }
}

fn is_line(node: Node<'_>) -> bool {
    Gap::around(node.tag()) >= Gap::Line || node.tag() == Tag::Span && has_line_class(node)
}

fn has_line_class(node: Node<'_>) -> bool {
    node.attr(Attr::Class).is_some_and(|classes| classes.len() >= 4)
        && node
            .classes()
            .any(|class| matches!(class, "line" | "code-line" | "token-line" | "ec-line"))
}

/// The language that a block, the `code` in it or a wrapper around it names.
pub fn language(block: Node<'_>) -> Option<&str> {
    /// What a wrapper may hold beside the block, such as a title and a button.
    const MAX_EXTRA_NODES: NodeId = 40;
    let size = |node: Node| node.end() - node.id();
    let inner = block.descendants().take(4).find(|it| it.tag() == Tag::Code);
    // Line numbers can take as many nodes as the code.
    let is_wrapper =
        |it: &Node| size(*it) <= 4 * size(block) + MAX_EXTRA_NODES || it.tag().is(TABLE);
    let wrappers = block.ancestors().take(8).take_while(is_wrapper);
    let name = inner.into_iter().chain([block]).chain(wrappers).find_map(named_language)?;
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#._-".contains(&byte));
    let is_none = matches!(name, "" | "default" | "none" | "plain" | "plaintext" | "fallback");
    (is_name && !is_none && name.len() <= 32).then_some(name)
}

const TABLE: u16 = crate::parse::extract::tree::category::TABLE_PART;

fn named_language(node: Node<'_>) -> Option<&str> {
    const PREFIXES: [&str; 5] = ["language-", "lang-", "highlight-source-", "highlight-", "brush:"];
    /// Classes that the language's bare name stands beside.
    const MARKS: [&str; 6] =
        ["brush:", "sourceCode", "hljs", "syntaxhighlighter", "highlight", "rust-example-rendered"];
    if matches!(node.tag(), Tag::Html | Tag::Body) {
        return None;
    }
    let is_code = matches!(node.tag(), Tag::Pre | Tag::Code | Tag::Table | Tag::Figure);
    let prefixed = || {
        let names =
            node.classes().filter_map(|it| PREFIXES.iter().find_map(|p| it.strip_prefix(p)));
        names.map(|name| name.trim_end_matches(';')).find(|name| !name.is_empty())
    };
    let beside_mark = || {
        let is_marked = is_code && node.classes().any(|class| MARKS.contains(&class));
        let names = node.classes().filter(|class| !MARKS.contains(class));
        let name = names.map(|name| name.trim_end_matches(';')).find(|it| is_known(it));
        name.filter(|_| is_marked || node.tag() == Tag::Pre)
    };
    let declared = node.attr(Attr::DataLang).or(node.attr(Attr::DataLanguage));
    declared
        .or_else(prefixed)
        .or_else(beside_mark)
        .or(node.attr(Attr::Lang).filter(|it| is_code && is_known(it)))
}

/// A class with no prefix counts only if it is the name of a common language.
fn is_known(name: &str) -> bool {
    const NAMES: &str = "bash c clojure cpp csharp css dart diff dockerfile elixir erlang go \
        haskell html ini java javascript js json jsx julia kotlin lisp lua makefile markdown matlab \
        nginx ocaml perl php powershell py python r ruby rust scala sh shell sql swift toml ts tsx \
        typescript xml yaml zig";
    NAMES.split(' ').any(|known| known == name)
}

//! Markdown, by `htmd`. It is given plain, well-nested HTML: only what is shown and has a meaning
//! in Markdown, with absolute links, and only once the size of its result is known to be bounded.

use std::borrow::Cow;
use std::sync::LazyLock;

use ego_tree::iter::Edge;
use encoding_rs::Encoding;
use htmd::HtmlToMarkdown;
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use scraper::node::Element;
use scraper::{Html, Node};
use url::Url;

use super::text::{Gap, gap_around, shown};
use super::{Budget, ExtractError};

/// `htmd` recurses, so this is what keeps it within a 2 MiB stack. Wrappers such as `div` and
/// `span` do not count.
const MAX_DEPTH: usize = 128;
/// The most that one list item or quotation indents its lines.
const INDENT_BYTES: usize = 4;
/// What an element takes in the output budget. With it, `htmd`'s tree stays within the limit too.
const ELEMENT_BYTES: usize = 16;
const EMPTY_CELL_BYTES: usize = 4;

static CONVERTER: LazyLock<HtmlToMarkdown> = LazyLock::new(|| {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(2 * MAX_DEPTH),
        ..Options::default()
    };
    HtmlToMarkdown::builder().options(options).build()
});

pub fn of(
    tree: Html,
    base: &Url,
    encoding: &'static Encoding,
    budget: Budget,
) -> Result<String, ExtractError> {
    let mut plain =
        Plain { html: String::new(), open: Vec::new(), indent: 0, base, encoding, budget };
    // Whether each open element was kept.
    let mut kept = Vec::new();
    for (edge, _) in shown(tree.root_element()) {
        let (Edge::Open(node) | Edge::Close(node)) = edge;
        match (edge, node.value()) {
            (Edge::Open(_), Node::Text(text)) => plain.text(text)?,
            (Edge::Open(_), Node::Element(element)) => kept.push(plain.open(element)?),
            (Edge::Close(_), Node::Element(element)) => match kept.pop() {
                Some(true) => plain.close()?,
                _ => plain.part(element)?,
            },
            _ => {}
        }
    }
    let html = plain.html;
    drop(tree);
    CONVERTER.convert(html).map_err(|_| ExtractError::TooDeep)
}

struct Open<'a> {
    name: &'a str,
    children: usize,
    /// For a table, which is filled out to a rectangle.
    rows: usize,
    columns: usize,
}

struct Plain<'a> {
    html: String,
    open: Vec<Open<'a>>,
    indent: usize,
    base: &'a Url,
    encoding: &'static Encoding,
    budget: Budget,
}

/// Stands for the edge of a block that has no other meaning.
const BLOCK_EDGE: &str = "<div></div>";

impl<'a> Plain<'a> {
    fn is_in(&self, name: &str) -> bool {
        self.open.iter().any(|open| open.name == name)
    }

    fn text(&mut self, text: &str) -> Result<(), ExtractError> {
        let escaped = htmlize::escape_text(text);
        let lines = if self.indent > 0 && self.is_in("pre") { text.lines().count() } else { 0 };
        self.budget.spend(escaped.len() + lines * self.indent)?;
        self.html.push_str(&escaped);
        Ok(())
    }

    fn part(&mut self, element: &Element) -> Result<(), ExtractError> {
        if gap_around(element) != Gap::None && !self.html.ends_with(BLOCK_EDGE) {
            self.budget.spend(ELEMENT_BYTES + 2 * self.indent)?;
            self.html.push_str(BLOCK_EDGE);
        }
        Ok(())
    }

    /// Returns whether the element is kept.
    fn open(&mut self, element: &'a Element) -> Result<bool, ExtractError> {
        let name = match element.name() {
            "kbd" | "samp" | "tt" => "code",
            "listing" | "xmp" => "pre",
            name => name,
        };
        let url = match name {
            "a" => self.absolute(element.attr("href")).map(|url| ("href", url)),
            "img" => self.absolute(element.attr("src")).map(|url| ("src", url)),
            _ => None,
        };
        let keep = match name {
            "code" | "pre" => !self.is_in(name),
            "br" => true,
            _ if self.is_in("pre") => false,
            "a" | "img" => url.is_some() && !self.is_in(name) && !self.is_in("code"),
            "b" | "em" | "i" | "strong" => !self.is_in(name) && !self.is_in("code"),
            "blockquote" | "caption" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "hr" | "li"
            | "ol" | "p" | "table" | "tbody" | "td" | "th" | "thead" | "tr" | "ul" => true,
            _ => false,
        };
        if !keep {
            self.part(element)?;
            return Ok(false);
        }
        if self.open.len() == MAX_DEPTH {
            return Err(ExtractError::TooDeep);
        }
        let start = self.html.len();
        self.html.extend(["<", name]);
        let other = match name {
            "img" => element.attr("alt").map(|alt| ("alt", alt)),
            "ol" => {
                element.attr("start").filter(|start| start.len() < 6).map(|start| ("start", start))
            }
            "code" | "pre" => element.attr("class").map(|class| ("class", class)),
            _ => None,
        };
        for (name, value) in url.iter().map(|(name, url)| (*name, url.as_str())).chain(other) {
            self.html.extend([" ", name, "=\"", &htmlize::escape_attribute(value), "\""]);
        }
        self.html.push('>');
        self.budget.spend(self.html.len() - start + ELEMENT_BYTES + 2 * self.indent)?;
        self.indent += indent_of(name);
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
        }
        self.open.push(Open { name, children: 0, rows: 0, columns: 0 });
        Ok(true)
    }

    fn close(&mut self) -> Result<(), ExtractError> {
        let Some(Open { name, children, rows, columns }) = self.open.pop() else { return Ok(()) };
        self.indent -= indent_of(name);
        if !matches!(name, "br" | "hr" | "img") {
            self.html.extend(["</", name, ">"]);
        }
        if name == "tr"
            && let Some(table) = self.open.iter_mut().rfind(|open| open.name == "table")
        {
            (table.rows, table.columns) = (table.rows + 1, table.columns.max(children));
        }
        self.budget.spend(rows.saturating_mul(columns).saturating_mul(EMPTY_CELL_BYTES))
    }

    /// Leaves out `javascript:` links, which would run where the Markdown is shown, and `data:`.
    fn absolute(&self, reference: Option<&str>) -> Option<Url> {
        let encoding = self.encoding;
        let encode: &dyn Fn(&str) -> Cow<'_, [u8]> = &move |query| encoding.encode(query).0;
        let options = Url::options().base_url(Some(self.base)).encoding_override(Some(encode));
        let url = options.parse(reference?).ok()?;
        matches!(url.scheme(), "http" | "https" | "ftp" | "mailto" | "tel").then_some(url)
    }
}

fn indent_of(name: &str) -> usize {
    if matches!(name, "li" | "blockquote") { INDENT_BYTES } else { 0 }
}

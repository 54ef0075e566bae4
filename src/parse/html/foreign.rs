//! Tracks the open SVG and MathML elements, in which `title`, `style` and `script` hold markup
//! and `/>` closes an element.

use std::hash::BuildHasher;

/// Deeper elements are not tracked, which bounds the search for an end tag's element.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy)]
struct Open {
    name_hash: u64,
    in_svg: bool,
    holds_html: bool,
}

#[derive(Default)]
pub struct Foreign {
    open: Vec<Open>,
    /// The element whose start tag is being read.
    opening: Option<Open>,
}

impl Foreign {
    #[inline]
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Returns whether the tag starts a foreign element.
    #[inline]
    pub fn start_tag(&mut self, name: &[u8]) -> bool {
        let in_svg = match self.open.last() {
            Some(parent) if !parent.holds_html && !is_only_html(name) => parent.in_svg,
            _ if name == b"svg" || name == b"math" => name == b"svg",
            _ => {
                self.return_to_html();
                return false;
            }
        };
        let holds_html = match name {
            b"desc" | b"foreignobject" | b"title" => in_svg,
            b"mi" | b"mn" | b"mo" | b"ms" | b"mtext" => !in_svg,
            _ => false,
        };
        self.opening = Some(Open { name_hash: hash(name), in_svg, holds_html });
        true
    }

    /// Returns whether the tag started a foreign element.
    #[inline]
    pub fn start_tag_done(&mut self, self_closing: bool) -> bool {
        let Some(element) = self.opening.take() else { return false };
        if !self_closing && self.open.len() < MAX_DEPTH {
            self.open.push(element);
        }
        true
    }

    pub fn end_tag(&mut self, name: &[u8]) {
        let name_hash = hash(name);
        match self.open.iter().rposition(|element| element.name_hash == name_hash) {
            Some(depth) => self.open.truncate(depth),
            // Taken to close an HTML element around an `svg` that was left open.
            None if is_only_html(name) || matches!(name, b"a" | b"button" | b"td") => {
                self.return_to_html();
            }
            None => {}
        }
    }

    #[inline]
    fn return_to_html(&mut self) {
        while self.open.pop_if(|element| !element.holds_html).is_some() {}
    }
}

fn hash(name: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one(name)
}

/// The start tags that end foreign content.
fn is_only_html(name: &[u8]) -> bool {
    const NAMES: &str = "b big blockquote body br center code dd div dl dt em embed h1 h2 h3 h4 h5 \
        h6 head hr i img li listing menu meta nobr ol p pre ruby s small span strong strike sub sup \
        table tt u ul var";
    static SET: std::sync::LazyLock<foldhash::HashSet<&[u8]>> =
        std::sync::LazyLock::new(|| NAMES.split(' ').map(str::as_bytes).collect());
    SET.contains(name)
}

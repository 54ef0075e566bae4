//! The text of a page that is too large or too deep for a tree, read in one pass.

use encoding_rs::Encoding;

use super::Content;
use super::tree::{Source, Tag, category, inside, unescape};
use super::write::markdown::escape;
use super::write::text::Text;
use super::write::{Gap, Writer};
use crate::parse::markup::{Handler, Inside, Tokenizer};

/// A long text is passed on in pieces of about this size.
const PIECE: usize = 64 << 10;

/// Takes a page in chunks, and holds only its text. Tables, code and emphasis are not kept apart.
pub struct FlatText {
    source: Source,
    tokenizer: Tokenizer,
    reader: Reader,
}

struct Reader {
    out: Text,
    max_bytes: usize,
    piece: Vec<u8>,
    tag: Tag,
    /// In a script or another element whose text is not shown.
    is_unseen: bool,
    is_markdown: bool,
    is_cut: bool,
}

impl FlatText {
    /// The text stops before it would pass `max_bytes`.
    pub(super) fn new(content: Content, encoding: &'static Encoding, max_bytes: usize) -> Self {
        let is_markdown = content == Content::Markdown;
        let (out, piece, is_unseen, is_cut) = Default::default();
        // Markdown is made from the finished text.
        let max_bytes = if is_markdown { max_bytes / 2 } else { max_bytes };
        let reader =
            Reader { out, max_bytes, piece, tag: Tag::Other, is_unseen, is_markdown, is_cut };
        Self { source: Source::new(encoding), tokenizer: Tokenizer::default(), reader }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        if !self.reader.is_cut {
            self.source.push(chunk, false, |text| self.tokenizer.push(text, &mut self.reader));
        }
    }

    /// The text, and whether it is whole.
    pub fn finish(mut self) -> (String, bool) {
        self.source.push(&[], true, |text| self.tokenizer.push(text, &mut self.reader));
        self.tokenizer.finish(&mut self.reader);
        self.reader.end_text();
        let Reader { out, is_markdown, is_cut, .. } = self.reader;
        let text = out.finish();
        (if is_markdown { as_markdown(&text) } else { text }, !is_cut)
    }
}

/// A paragraph for each line.
fn as_markdown(text: &str) -> String {
    let (mut markdown, mut escaped) = (String::new(), String::new());
    for line in text.lines().filter(|line| !line.is_empty()) {
        markdown.push_str(if markdown.is_empty() { "" } else { "\n\n" });
        escaped.clear();
        escape::push_words(&mut escaped, line);
        escape::push_line(&mut markdown, &escaped);
    }
    markdown
}

impl Reader {
    fn end_text(&mut self) {
        unescape(&mut self.piece, 0, Some(htmlize::Context::General));
        let text = String::from_utf8_lossy(&self.piece);
        self.is_cut |= self.out.size() + text.trim_ascii().len() > self.max_bytes;
        if !self.is_cut {
            self.out.text(&text);
        }
        self.piece.clear();
    }

    fn edge(&mut self, name: &[u8]) {
        self.end_text();
        self.tag = Tag::of(name);
        self.out.gap(Gap::around(self.tag));
    }
}

impl Handler for Reader {
    fn start_tag(&mut self, name: &[u8]) {
        self.edge(name);
        match self.tag {
            Tag::Br => self.out.line_break(),
            Tag::Sup => self.piece.push(b'^'),
            _ => {}
        }
    }

    fn attribute(&mut self, _: &[u8]) -> bool {
        false
    }

    fn value(&mut self, _: &[u8]) {}

    fn start_tag_done(&mut self, self_closing: bool) -> Inside {
        let inside = if self_closing { Inside::Markup } else { inside(self.tag) };
        self.is_unseen = inside != Inside::Markup && self.tag.is(category::UNSEEN);
        inside
    }

    fn end_tag(&mut self, name: &[u8]) {
        self.edge(name);
        self.is_unseen = false;
    }

    fn text(&mut self, piece: &[u8]) {
        if self.is_unseen {
            return;
        }
        self.piece.extend_from_slice(piece);
        if self.piece.len() > PIECE {
            // Not within a character or a character reference.
            let tail = self.piece.len() - 64;
            let cut = self.piece[tail..].iter().rposition(|&byte| byte == b'&' || byte >= 0xc0);
            let rest = self.piece.split_off(cut.map_or(self.piece.len(), |at| tail + at));
            self.end_text();
            self.piece = rest;
        }
    }
}

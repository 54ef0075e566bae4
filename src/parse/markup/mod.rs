//! The part of the WHATWG tokenizer that finds tags. It reads HTML and, leniently, XML.

mod skip;
mod tokenizer;
mod window;

pub use skip::Stops;
pub use tokenizer::Tokenizer;

pub const XHTML_NAMESPACE: &str = "http://www.w3.org/1999/xhtml";

/// How the content of an element is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inside {
    Markup,
    /// Text, up to the end tag of this name.
    Text(&'static [u8]),
    Script,
    /// Text to the end of the document.
    Plaintext,
}

/// Receives tokens. Names come in lower case; text and values come in pieces, with their entities
/// as written.
pub trait Handler {
    /// The start tags that matter for now, if other tags and the text between may go unreported.
    fn stops(&self) -> Option<&'static Stops> {
        None
    }
    /// Whether `<![CDATA[` opens a section here, as it does in XML, SVG and MathML.
    fn allows_cdata(&self) -> bool {
        false
    }
    fn start_tag(&mut self, name: &[u8]);
    /// Returns whether the attribute's value is wanted.
    fn attribute(&mut self, name: &[u8]) -> bool;
    /// More of the last tag or attribute name, which came cut if it was over 29 bytes long.
    fn more_name(&mut self, _piece: &[u8]) {}
    fn value(&mut self, piece: &[u8]);
    /// The `>` of a start tag.
    fn start_tag_done(&mut self, self_closing: bool) -> Inside;
    fn end_tag(&mut self, _name: &[u8]) {}
    /// The `>` of an end tag.
    fn end_tag_done(&mut self) {}
    fn text(&mut self, _piece: &[u8]) {}
    /// The start of a comment, doctype or CDATA section.
    fn declaration(&mut self) {}
    /// Passes a CDATA section on as text, with its `&` escaped.
    fn cdata(&mut self, piece: &[u8]) {
        for part in piece.split_inclusive(|&byte| byte == b'&') {
            self.text(part);
            if part.ends_with(b"&") {
                self.text(b"amp;");
            }
        }
    }
}

//! The part of the WHATWG tokenizer that finds tags. It reads HTML and, leniently, XML.

mod skip;
mod tokenizer;
mod window;

pub use skip::Stops;
pub use tokenizer::Tokenizer;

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

/// Receives tokens. Names come in lower case, cut to about 30 bytes; text and values come in pieces,
/// with their entities as written.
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
    fn value(&mut self, piece: &[u8]);
    /// The `>` of a start tag.
    fn start_tag_done(&mut self, self_closing: bool) -> Inside;
    fn end_tag(&mut self, _name: &[u8]) {}
    fn text(&mut self, _piece: &[u8]) {}
    fn cdata(&mut self, piece: &[u8]) {
        self.text(piece);
    }
}

//! The search of a page's first bytes for its encoding, which knows nothing of scripts or styles.

use encoding_rs::Encoding;

use super::tag::{Element, Tag};
use crate::parse::charset;
use crate::parse::markup::{Handler, Inside, Tokenizer};

pub fn declared_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let (mut tokenizer, mut prescan) = (Tokenizer::default(), Prescan::default());
    tokenizer.push(head, &mut prescan);
    tokenizer.finish(&mut prescan);
    prescan.encoding.or_else(|| charset::in_xml_declaration(head))
}

#[derive(Default)]
struct Prescan {
    tag: Tag,
    encoding: Option<&'static Encoding>,
}

impl Handler for Prescan {
    fn start_tag(&mut self, name: &[u8]) {
        self.tag.begin(if name == b"meta" { Element::Meta } else { Element::Other }, false);
    }

    fn attribute(&mut self, name: &[u8]) -> bool {
        self.tag.attribute(name)
    }

    fn value(&mut self, piece: &[u8]) {
        self.tag.value(piece);
    }

    fn start_tag_done(&mut self, _self_closing: bool) -> Inside {
        self.encoding = self.tag.declared_encoding();
        if self.encoding.is_some() { Inside::Plaintext } else { Inside::Markup }
    }
}

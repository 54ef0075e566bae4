//! The start tag being read: which element it is, and those of its attributes that matter.

use encoding_rs::Encoding;

use crate::parse::charset;
use crate::parse::markup::Stops;
use crate::parse::reference::LinkBytes;

/// Elements, grouped by what the scanner does with them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Element {
    Anchor,
    Base,
    Frame,
    Html,
    Iframe,
    Input,
    Link,
    /// Has its asset in `src`, `srcset` or `poster`.
    Media,
    Meta,
    Object,
    Plaintext,
    Script,
    Style,
    /// An SVG element with its asset in `href`.
    SvgAsset,
    /// Holds text and no tags; its name.
    Text(&'static [u8]),
    Title,
    #[default]
    Other,
}

/// The start tags that matter when assets do not, outside SVG and MathML.
pub static PAGE_STOPS: Stops = Stops::new(&[
    b"a ",
    b"a\t",
    b"a\n",
    b"a\x0c",
    b"a\r",
    b"a/",
    b"area",
    b"base",
    b"frame",
    b"html",
    b"iframe",
    b"link",
    b"math",
    b"meta",
    b"noembed",
    b"plaintext",
    b"script",
    b"style",
    b"svg",
    b"textarea",
    b"title",
    b"xmp",
]);

impl Element {
    #[inline]
    pub fn html(name: &[u8]) -> Self {
        match name {
            b"a" | b"area" => Self::Anchor,
            b"base" => Self::Base,
            b"frame" => Self::Frame,
            b"html" => Self::Html,
            b"iframe" => Self::Iframe,
            b"input" => Self::Input,
            b"link" => Self::Link,
            b"audio" | b"embed" | b"image" | b"img" | b"source" | b"track" | b"video" => {
                Self::Media
            }
            b"meta" => Self::Meta,
            b"noembed" => Self::Text(b"noembed"),
            b"object" => Self::Object,
            b"plaintext" => Self::Plaintext,
            b"script" => Self::Script,
            b"style" => Self::Style,
            b"textarea" => Self::Text(b"textarea"),
            b"title" => Self::Title,
            b"xmp" => Self::Text(b"xmp"),
            _ => Self::Other,
        }
    }

    pub fn foreign(name: &[u8]) -> Self {
        match name {
            b"a" => Self::Anchor,
            b"feimage" | b"image" | b"script" | b"use" => Self::SvgAsset,
            b"style" => Self::Style,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Background,
    Charset,
    Content,
    Data,
    Href,
    HttpEquiv,
    Lang,
    Name,
    Poster,
    Rel,
    Src,
    Srcset,
    Style,
    Type,
    XlinkHref,
    XmlLang,
    Xmlns,
}

#[derive(Default)]
pub struct Tag {
    pub element: Element,
    assets: bool,
    /// A bit for each attribute that the tag has.
    present: u32,
    current: usize,
    values: [LinkBytes; Attribute::Xmlns as usize + 1],
}

impl Tag {
    #[inline]
    pub fn begin(&mut self, element: Element, assets: bool) {
        (self.element, self.assets, self.present) = (element, assets, 0);
    }

    /// Returns whether the value is wanted. Of two attributes with one name, the first counts.
    #[inline(always)]
    pub fn attribute(&mut self, name: &[u8]) -> bool {
        use Element::*;
        let attribute = match (self.element, name) {
            (Anchor | Base | Link | SvgAsset, b"href") => Attribute::Href,
            (Anchor | SvgAsset, b"xlink:href") => Attribute::XlinkHref,
            (Frame | Iframe, b"src") => Attribute::Src,
            (Html, b"lang") => Attribute::Lang,
            (Html, b"xml:lang") => Attribute::XmlLang,
            (Html, b"xmlns") => Attribute::Xmlns,
            (Link, b"rel") => Attribute::Rel,
            (Meta, b"charset") => Attribute::Charset,
            (Meta, b"content") => Attribute::Content,
            (Meta, b"http-equiv") => Attribute::HttpEquiv,
            (Meta, b"name") => Attribute::Name,
            _ if !self.assets => return false,
            (Input | Media | Script, b"src") => Attribute::Src,
            (Input, b"type") => Attribute::Type,
            (Link, b"imagesrcset") | (Media, b"srcset") => Attribute::Srcset,
            (Media, b"poster") => Attribute::Poster,
            (Object, b"data") => Attribute::Data,
            (Other, b"background") => Attribute::Background,
            (_, b"style") => Attribute::Style,
            _ => return false,
        };
        self.current = attribute as usize;
        let first = self.present & 1 << self.current == 0;
        if first {
            self.present |= 1 << self.current;
            self.values[self.current].clear();
        }
        first
    }

    #[inline]
    pub fn value(&mut self, piece: &[u8]) {
        self.values[self.current].extend(piece);
    }

    #[inline]
    pub fn get(&self, attribute: Attribute) -> Option<&[u8]> {
        let index = attribute as usize;
        if self.present & 1 << index == 0 { None } else { self.values[index].get() }
    }

    pub fn is(&self, attribute: Attribute, keyword: &str) -> bool {
        self.get(attribute).is_some_and(|value| value.eq_ignore_ascii_case(keyword.as_bytes()))
    }

    /// The encoding that a `meta` tag names.
    pub fn declared_encoding(&self) -> Option<&'static Encoding> {
        self.get(Attribute::Charset).and_then(charset::for_inner_label).or_else(|| {
            let content = self.get(Attribute::Content)?;
            self.is(Attribute::HttpEquiv, "content-type")
                .then(|| charset::named_by(b"charset", content))?
        })
    }
}

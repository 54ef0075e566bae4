//! What each tag means to a crawler.

use super::foreign::Foreign;
use super::tag::{Attribute, Element, PAGE_STOPS, Tag};
use super::{HtmlInfo, Sink};
use crate::parse::css::CssUrls;
use crate::parse::links::{Links, Syntax};
use crate::parse::markup::{Handler, Inside, Stops, XHTML_NAMESPACE};
use crate::parse::reference::TextDecoder;
use crate::parse::{Directives, LinkKind, robots_directives};

const MAX_TITLE_BYTES: usize = 1024;
/// Room for a full title that is written in entities.
const MAX_RAW_TITLE_BYTES: usize = 8 * MAX_TITLE_BYTES;
const MAX_LANG_BYTES: usize = 64;
const OWN_NAME: &str = env!("CARGO_PKG_NAME");

const PAGE: Syntax = Syntax::Url(LinkKind::Page);
const ASSET: Syntax = Syntax::Url(LinkKind::Asset);

/// The element whose text is being read.
#[derive(Clone, Copy, Default, PartialEq)]
enum TextOf {
    #[default]
    Nothing,
    Title,
    Style,
}

#[derive(Default)]
pub struct Page {
    pub links: Links,
    /// The page is written as XML, where `<script/>` is a whole element.
    pub xhtml: bool,
    assets: bool,
    tag: Tag,
    foreign: Foreign,
    text_of: TextOf,
    style: CssUrls,
    directives: Directives,
    // These stay as written until the encoding is known.
    title: Option<Vec<u8>>,
    lang: Option<Vec<u8>>,
    canonical: Option<Vec<u8>>,
    base: Option<Vec<u8>>,
}

impl Page {
    pub fn new(assets: bool) -> Self {
        Self { assets, ..Self::default() }
    }

    pub fn finish(mut self, sink: Sink) -> HtmlInfo {
        self.end_text(sink);
        let (encoding, reading) = self.links.settle(None, sink);
        let mut decoder = TextDecoder::default();
        let title = self.title.map(|raw| {
            let text = htmlize::unescape(decoder.text(&raw, reading));
            let mut title = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
            title.truncate(title.floor_char_boundary(MAX_TITLE_BYTES));
            title.trim_ascii_end().replace('\0', "\u{fffd}")
        });
        let mut decode = |raw: Vec<u8>| decoder.attribute(&raw, reading).trim_ascii().to_owned();
        HtmlInfo {
            title: title.filter(|title| !title.is_empty()),
            lang: self
                .lang
                .map(&mut decode)
                .filter(|tag| (1..=MAX_LANG_BYTES).contains(&tag.len())),
            canonical: self.canonical.map(&mut decode),
            base: self.base.map(&mut decode),
            nofollow: self.directives.nofollow,
            noindex: self.directives.noindex,
            encoding,
        }
    }

    #[inline]
    fn report(&mut self, attribute: Attribute, syntax: Syntax, sink: Sink) {
        if let Some(value) = self.tag.get(attribute) {
            self.links.report(syntax, value, sink);
        }
    }

    /// SVG's older `xlink:href` counts where there is no `href`.
    #[inline]
    fn report_href(&mut self, syntax: Syntax, sink: Sink) {
        let href = self.tag.get(Attribute::Href).or_else(|| self.tag.get(Attribute::XlinkHref));
        if let Some(value) = href {
            self.links.report(syntax, value, sink);
        }
    }

    fn read_tag(&mut self, sink: Sink) {
        let copy = |attribute| self.tag.get(attribute).map(<[u8]>::to_vec);
        match self.tag.element {
            Element::Anchor => self.report_href(PAGE, sink),
            Element::Frame | Element::Iframe => self.report(Attribute::Src, PAGE, sink),
            Element::Base if self.base.is_none() => self.base = copy(Attribute::Href),
            Element::Html if self.lang.is_none() => {
                self.xhtml |= self.tag.is(Attribute::Xmlns, XHTML_NAMESPACE);
                self.lang = copy(Attribute::Lang).or_else(|| copy(Attribute::XmlLang));
            }
            Element::Link => self.read_link(sink),
            Element::Meta => self.read_meta(sink),
            _ if !self.assets => {}
            Element::Input if !self.tag.is(Attribute::Type, "image") => {}
            Element::Input | Element::Media | Element::Script => {
                self.report(Attribute::Src, ASSET, sink);
            }
            Element::SvgAsset => self.report_href(ASSET, sink),
            _ => {}
        }
        if self.assets {
            for attribute in [Attribute::Poster, Attribute::Data, Attribute::Background] {
                self.report(attribute, ASSET, sink);
            }
            self.report(Attribute::Srcset, Syntax::Srcset, sink);
            self.report(Attribute::Style, Syntax::StyleAttribute, sink);
        }
    }

    fn read_link(&mut self, sink: Sink) {
        let rel = self.tag.get(Attribute::Rel).unwrap_or_default();
        let has = |names: &[&str]| {
            rel.split(u8::is_ascii_whitespace)
                .any(|word| names.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes())))
        };
        if self.canonical.is_none() && has(&["canonical"]) {
            self.canonical = self.tag.get(Attribute::Href).map(<[u8]>::to_vec);
        }
        if has(ASSET_RELS) {
            if self.assets {
                self.report(Attribute::Href, ASSET, sink);
            }
        } else if !has(SERVICE_RELS) {
            self.report(Attribute::Href, PAGE, sink);
        }
    }

    fn read_meta(&mut self, sink: Sink) {
        if let Some(encoding) = self.tag.declared_encoding() {
            self.links.settle(Some(encoding), sink);
        }
        if self.tag.is(Attribute::HttpEquiv, "refresh") {
            self.report(Attribute::Content, Syntax::Refresh, sink);
        }
        if self.tag.is(Attribute::Name, "robots") || self.tag.is(Attribute::Name, OWN_NAME) {
            let content = self.tag.get(Attribute::Content).unwrap_or_default();
            let directives = robots_directives(&String::from_utf8_lossy(content), OWN_NAME);
            self.directives.nofollow |= directives.nofollow;
            self.directives.noindex |= directives.noindex;
        }
    }

    #[inline]
    fn end_text(&mut self, sink: Sink) {
        if std::mem::take(&mut self.text_of) == TextOf::Style {
            self.style.finish(&mut |url| self.links.report(Syntax::CssUrl, url, sink));
        }
    }
}

const ASSET_RELS: &[&str] = &[
    "stylesheet",
    "icon",
    "preload",
    "modulepreload",
    "prefetch",
    "manifest",
    "apple-touch-icon",
    "apple-touch-icon-precomposed",
    "apple-touch-startup-image",
    "mask-icon",
    "fluid-icon",
    "image_src",
];

/// Relations that name a host, a vocabulary or an endpoint, and no document to read.
const SERVICE_RELS: &[&str] = &[
    "preconnect",
    "dns-prefetch",
    "profile",
    "pingback",
    "webmention",
    "hub",
    "edituri",
    "openid.server",
    "openid2.provider",
    "authorization_endpoint",
    "token_endpoint",
    "micropub",
];

pub struct PageHandler<'a> {
    pub page: &'a mut Page,
    pub sink: Sink<'a>,
}

impl Handler for PageHandler<'_> {
    #[inline]
    fn stops(&self) -> Option<&'static Stops> {
        let stops = if self.page.assets { &Stops::EVERY_START_TAG } else { &PAGE_STOPS };
        (!self.page.foreign.is_open()).then_some(stops)
    }

    fn allows_cdata(&self) -> bool {
        self.page.foreign.is_open()
    }

    #[inline]
    fn start_tag(&mut self, name: &[u8]) {
        let page = &mut *self.page;
        page.end_text(self.sink);
        let foreign = page.foreign.start_tag(name);
        let element = if foreign { Element::foreign(name) } else { Element::html(name) };
        page.tag.begin(element, page.assets);
    }

    #[inline(always)]
    fn attribute(&mut self, name: &[u8]) -> bool {
        self.page.tag.attribute(name)
    }

    #[inline]
    fn value(&mut self, piece: &[u8]) {
        self.page.tag.value(piece);
    }

    #[inline]
    fn start_tag_done(&mut self, self_closing: bool) -> Inside {
        let page = &mut *self.page;
        page.read_tag(self.sink);
        let foreign = page.foreign.start_tag_done(self_closing);
        if self_closing && (foreign || page.xhtml) {
            return Inside::Markup;
        }
        match page.tag.element {
            Element::Style if page.assets => page.text_of = TextOf::Style,
            Element::Title if page.title.is_none() => {
                (page.text_of, page.title) = (TextOf::Title, Some(Vec::new()));
            }
            _ => {}
        }
        match page.tag.element {
            Element::Iframe => Inside::Text(b"iframe"),
            Element::Plaintext => Inside::Plaintext,
            Element::Script => Inside::Script,
            Element::Style if !foreign => Inside::Text(b"style"),
            Element::Text(name) => Inside::Text(name),
            Element::Title => Inside::Text(b"title"),
            _ => Inside::Markup,
        }
    }

    #[inline]
    fn end_tag(&mut self, name: &[u8]) {
        self.page.end_text(self.sink);
        if self.page.foreign.is_open() {
            self.page.foreign.end_tag(name);
        }
    }

    fn cdata(&mut self, piece: &[u8]) {
        self.text(piece);
    }

    #[inline]
    fn text(&mut self, piece: &[u8]) {
        let page = &mut *self.page;
        match (page.text_of, &mut page.title) {
            (TextOf::Title, Some(title)) => {
                title.extend_from_slice(
                    &piece[..piece.len().min(MAX_RAW_TITLE_BYTES - title.len())],
                );
            }
            (TextOf::Style, _) => {
                page.style
                    .push(piece, &mut |url| page.links.report(Syntax::CssUrl, url, self.sink));
            }
            _ => {}
        }
    }
}

//! Picks the entries out of XML. Nothing has to be well formed, so a bad entry costs only itself.

use super::Sink;
use super::entries::{Entries, absolute};
use crate::parse::LinkKind;
use crate::parse::markup::{Handler, Inside};
use crate::parse::reference::LinkBytes;

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Sitemap,
    Rss,
    Atom,
}

/// The elements that matter, whatever the dialect calls them.
#[derive(Clone, Copy, Default, PartialEq)]
enum Element {
    Entry(LinkKind),
    /// Has the entry's URL as its text.
    Location,
    /// Has the URL of an RSS item that has no link.
    Guid,
    AtomLink,
    #[default]
    Other,
}

#[derive(Default)]
pub struct Xml {
    dialect: Option<Dialect>,
    /// The root's namespace prefix. Elements with another, such as `image:loc`, are extensions.
    prefix: Vec<u8>,
    /// The open entry, until it has given its URL.
    entry: Option<LinkKind>,
    /// The element that the last tag opened.
    element: Element,
    url: LinkBytes,
    guid: LinkBytes,
    /// The `rel` of an Atom link or the `isPermaLink` of a guid.
    qualifier: LinkBytes,
    in_qualifier: bool,
}

impl Xml {
    fn classify(&mut self, name: &[u8]) -> Element {
        let (prefix, local) = name.split_at(memchr::memchr(b':', name).map_or(0, |at| at + 1));
        let Some(dialect) = self.dialect else {
            (self.dialect, self.prefix) = match local {
                b"urlset" | b"sitemapindex" => (Some(Dialect::Sitemap), prefix.to_vec()),
                b"feed" => (Some(Dialect::Atom), prefix.to_vec()),
                b"rss" | b"rdf" => (Some(Dialect::Rss), Vec::new()),
                _ => (None, Vec::new()),
            };
            return Element::Other;
        };
        match (dialect, local) {
            _ if !prefix.is_empty() && prefix != self.prefix => Element::Other,
            (Dialect::Sitemap, b"url") | (Dialect::Rss, b"item") | (Dialect::Atom, b"entry") => {
                Element::Entry(LinkKind::Page)
            }
            (Dialect::Sitemap, b"sitemap") => Element::Entry(LinkKind::Sitemap),
            (Dialect::Sitemap, b"loc") | (Dialect::Rss, b"link") => Element::Location,
            (Dialect::Rss, b"guid") => Element::Guid,
            (Dialect::Atom, b"link") => Element::AtomLink,
            _ => Element::Other,
        }
    }
}

pub struct XmlHandler<'a> {
    pub xml: &'a mut Xml,
    pub entries: &'a mut Entries,
    pub sink: Sink<'a>,
}

impl Handler for XmlHandler<'_> {
    fn allows_cdata(&self) -> bool {
        true
    }

    fn start_tag(&mut self, name: &[u8]) {
        let xml = &mut *self.xml;
        xml.element = xml.classify(name);
        xml.url.clear();
        xml.qualifier.clear();
        if let Element::Entry(kind) = xml.element {
            xml.entry = Some(kind);
            xml.guid.clear();
        }
    }

    fn attribute(&mut self, name: &[u8]) -> bool {
        let xml = &mut *self.xml;
        xml.in_qualifier = name != b"href";
        matches!(
            (xml.element, name),
            (Element::AtomLink, b"href" | b"rel") | (Element::Guid, b"ispermalink")
        )
    }

    fn value(&mut self, piece: &[u8]) {
        let xml = &mut *self.xml;
        if xml.in_qualifier { &mut xml.qualifier } else { &mut xml.url }.extend(piece);
    }

    fn start_tag_done(&mut self, self_closing: bool) -> Inside {
        let xml = &mut *self.xml;
        match (xml.element, xml.entry, xml.qualifier.get()) {
            (Element::AtomLink, Some(kind), Some(b"" | b"alternate")) => {
                self.entries.xml(kind, xml.url.get(), self.sink);
            }
            (Element::Guid, _, Some(b"false")) => xml.element = Element::Other,
            _ if self_closing => xml.element = Element::Other,
            _ => {}
        }
        Inside::Markup
    }

    fn end_tag(&mut self, name: &[u8]) {
        let xml = &mut *self.xml;
        let opened = std::mem::take(&mut xml.element);
        let Some(kind) = xml.entry else { return };
        let url = match xml.classify(name) {
            Element::Location if opened == Element::Location => {
                let url = xml.url.get().filter(|url| !url.trim_ascii().is_empty());
                xml.entry = xml.entry.filter(|_| url.is_none());
                url
            }
            // Some sitemaps put the URL straight into the entry.
            closed @ Element::Entry(_) => {
                xml.entry = None;
                absolute(if opened == closed { &xml.url } else { &xml.guid })
            }
            _ => None,
        };
        self.entries.xml(kind, url, self.sink);
    }

    fn text(&mut self, piece: &[u8]) {
        match self.xml.element {
            Element::Entry(_) | Element::Location => self.xml.url.extend(piece),
            Element::Guid => self.xml.guid.extend(piece),
            Element::AtomLink | Element::Other => {}
        }
    }
}

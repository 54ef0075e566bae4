//! Reads what servers send: links, charsets, robots.txt, sitemaps and fields. Chunks go in and
//! values come out, with no I/O.
//!
//! Each reader gives the same result wherever its chunks are cut, holds bounded memory and takes
//! linear time. It hands links to a `sink` as unresolved references with their escapes decoded.

mod charset;
mod css;
mod detect;
mod directives;
mod extract;
mod html;
mod link_header;
mod links;
mod markup;
mod media;
mod reference;
mod robots;
#[cfg(test)]
mod seeded;
mod sitemap;
mod sniff;

pub use css::CssScanner;
pub use directives::{Directives, refresh_target, robots_directives};
pub use extract::{
    Content, ExtractOptions, Extracted, Extractor, Field, FlatText, Item, Limit, Metadata,
    OptionsError, check_field, is_selector, main_part,
};
pub use html::{HtmlInfo, HtmlScanner};
pub use link_header::next_links;
pub use media::MediaType;
pub(crate) use robots::BlockIndex;
pub use robots::{MAX_ROBOTS_BYTES, Robots, Rule, agent_token};
pub use sitemap::{SitemapInfo, SitemapReader};
pub use sniff::{Sniffed, sniff};

/// What a link is expected to lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LinkKind {
    Page,
    /// Something that a page needs in order to be shown: an image, script, style, font or medium.
    Asset,
    Sitemap,
}

// Readers are held across awaits, and one extractor serves every worker.
const _: () = {
    const fn sendable<T: Send>() {}
    sendable::<(HtmlScanner, CssScanner, SitemapReader, Robots, Extractor, &Extractor)>();
};

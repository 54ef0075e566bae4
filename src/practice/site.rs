//! The link graph and the markup of its pages.
//!
//! A page's `local` number counts within its host; 0 is the root. Reachability comes from two
//! trees, one over each host's pages and one over the roots. Of the other links four in ten are
//! the site's menu, one in ten goes anywhere, and the rest go to neighbours.

use std::io;

use super::RoughOptions;
use super::body::{Piece, Shared};
use super::hosts::Hosts;
use super::prose::{fraction, mix, paragraphs};

const FAN_OUT: u64 = 16;
const PAGES_PER_SECTION: u64 = 100;
const FILLERS: u64 = 16;
const MAX_FILLER_BYTES: usize = 64 << 10;
const BYTES_PER_LINK: usize = 64;
/// With a long tail, a page's size moves in steps of this fraction of the median, or finer.
const SIZE_STEPS: usize = 4;
const MAX_SIZE_FACTOR: f64 = 100.0;

const HEAD: &str = "</title>
<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">
<style>body { max-width: 50em; margin: auto; font-family: sans-serif } nav li { display: inline }</style>
<script>for (let i = 0; i < 1; i++) { document.documentElement.className = \"js\" }</script>
</head>
<body>
<nav class=\"menu\"><ul>
";

#[derive(Clone, Copy)]
pub(super) enum Resource {
    Page(u64),
    Robots,
    Missing,
    /// Anything, on a host that has banned the client.
    Forbidden,
}

pub(super) struct Site {
    pub hosts: Hosts,
    scheme: &'static [u8],
    default_port: u16,
    pages: u64,
    far_links: u64,
    near_links: u64,
    menu: Shared,
    fillers: Vec<Shared>,
    fillers_per_page: u64,
    /// Set if sizes have a long tail.
    size_seed: Option<u64>,
}

impl Site {
    pub fn new(rough: &RoughOptions, hosts: Hosts) -> io::Result<Self> {
        let options = &rough.web;
        let (menu_links, far_links) = (options.links * 2 / 5, options.links / 10);
        let mut menu = HEAD.as_bytes().to_vec();
        for item in 0..menu_links {
            let local = item % (options.pages / options.hosts);
            write_link(local, &mut menu, |out| write_path(local, out));
        }
        menu.extend(b"</ul></nav>\n<main>\n");

        let markup_bytes = HEAD.len() + options.links as usize * BYTES_PER_LINK;
        let filler_bytes = options.page_bytes.saturating_sub(markup_bytes);
        let least_fillers = if rough.long_tail { SIZE_STEPS } else { 1 };
        let fillers_per_page = filler_bytes.div_ceil(MAX_FILLER_BYTES).max(least_fillers);
        let fillers = (0..FILLERS)
            .map(|seed| {
                Shared::new(paragraphs(seed, filler_bytes / fillers_per_page), options.gzip)
            })
            .collect::<io::Result<_>>()?;
        Ok(Self {
            hosts,
            scheme: if options.tls { b"https://" } else { b"http://" },
            default_port: if options.tls { 443 } else { 80 },
            pages: options.pages,
            far_links,
            near_links: options.links - menu_links - far_links,
            menu: Shared::new(menu, options.gzip)?,
            fillers,
            fillers_per_page: fillers_per_page as u64,
            size_seed: rough.long_tail.then(|| mix(mix(rough.seed))),
        })
    }

    /// What `path` names on `host`. Each page has one spelling.
    pub fn resource(&self, host: u64, path: &str, scratch: &mut Vec<u8>) -> Resource {
        if path == "/robots.txt" {
            return Resource::Robots;
        }
        let number = path.strip_suffix(".html").and_then(|path| path.rsplit_once('-'));
        let local = number.and_then(|(_, digits)| digits.parse().ok()).unwrap_or(0);
        scratch.clear();
        write_path(local, scratch);
        if scratch == path.as_bytes() && local < self.pages_on(host) {
            Resource::Page(local * self.hosts.count() + host)
        } else {
            Resource::Missing
        }
    }

    /// The pieces of a page, in order. Its own text is kept in `scratch`.
    pub fn page<'a>(
        &'a self,
        page: u64,
        scratch: &'a mut Vec<u8>,
    ) -> impl Iterator<Item = Piece<'a>> + Clone {
        scratch.clear();
        scratch.extend(b"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n");
        scratch.extend(b"<title>Practice page ");
        write_number(page, scratch);
        let top_bytes = scratch.len();
        scratch.extend(b"</main>\n<aside><h2>See also</h2><ul>\n");
        self.write_links(page, scratch);
        scratch.extend(b"</ul></aside>\n</body>\n</html>\n");

        let (top, bottom) = scratch.split_at(top_bytes);
        let fillers = (0..self.fillers_on(page))
            .map(move |index| Piece::Shared(&self.fillers[((page + index) % FILLERS) as usize]));
        [Piece::Own(top), Piece::Shared(&self.menu)]
            .into_iter()
            .chain(fillers)
            .chain([Piece::Own(bottom)])
    }

    pub fn write_url(&self, page: u64, out: &mut Vec<u8>) {
        let host = page % self.hosts.count();
        out.extend_from_slice(self.scheme);
        self.hosts.write_name(host, out);
        let port = self.hosts.port(host);
        if port != self.default_port {
            out.push(b':');
            write_number(port.into(), out);
        }
        write_path(page / self.hosts.count(), out);
    }

    fn fillers_on(&self, page: u64) -> u64 {
        let Some(seed) = self.size_seed else { return self.fillers_per_page };
        // A log-logistic distribution of shape 2.
        let rank = fraction(seed ^ page);
        let factor = (rank / (1.0 - rank)).sqrt().min(MAX_SIZE_FACTOR);
        (self.fillers_per_page as f64 * factor).round() as u64
    }

    fn pages_on(&self, host: u64) -> u64 {
        (self.pages - host).div_ceil(self.hosts.count())
    }

    fn write_links(&self, page: u64, out: &mut Vec<u8>) {
        let hosts = self.hosts.count();
        let (host, local) = (page % hosts, page / hosts);
        let on_host = self.pages_on(host);
        let children = |parent: u64, count| (parent * FAN_OUT + 1..count).take(FAN_OUT as usize);

        let roots = children(host, if local == 0 { hosts } else { 0 });
        let far = (0..self.far_links).map(|index| mix(mix(page) ^ index) % self.pages);
        for target in roots.chain(far) {
            write_link(target / hosts, out, |out| self.write_url(target, out));
        }

        let first_neighbour = local.saturating_sub(self.near_links / 2);
        let neighbours = (first_neighbour..).map(|neighbour| neighbour % on_host);
        let count = children(local, on_host).count().max(self.near_links as usize);
        for target in children(local, on_host).chain(neighbours).take(count) {
            write_link(target, out, |out| write_relative(local, target, out));
        }
    }
}

fn write_link(local: u64, out: &mut Vec<u8>, href: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(b"<li><a class=\"ref\" href=\"");
    href(out);
    out.extend_from_slice(b"\">Topic ");
    write_number(local, out);
    out.extend_from_slice(b"</a></li>\n");
}

fn write_path(local: u64, out: &mut Vec<u8>) {
    out.push(b'/');
    if local > 0 {
        out.extend_from_slice(b"docs/");
        write_section(local, out);
        write_file_name(local, out);
    }
}

fn write_relative(from: u64, to: u64, out: &mut Vec<u8>) {
    if from == 0 || to == 0 {
        return write_path(to, out);
    }
    if from / PAGES_PER_SECTION != to / PAGES_PER_SECTION {
        out.extend_from_slice(b"../");
        write_section(to, out);
    }
    write_file_name(to, out);
    if to.is_multiple_of(7) {
        out.extend_from_slice(b"#details");
    }
}

fn write_section(local: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(b"section-");
    write_number(local / PAGES_PER_SECTION, out);
    out.push(b'/');
}

fn write_file_name(local: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(b"page-");
    write_number(local, out);
    out.extend_from_slice(b".html");
}

/// A page has over a hundred numbers, so they bypass the formatting machinery.
pub(super) fn write_number(number: u64, out: &mut Vec<u8>) {
    if number >= 10 {
        write_number(number / 10, out);
    }
    out.push(b'0' + (number % 10) as u8);
}

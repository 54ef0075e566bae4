//! Makes a page's references absolute.

use url::{ParseError, Position, Url};

use super::bytes;
use super::tree::{Attr, Node, Tag};
use crate::link::{Base, PlainBase};

/// Words in the file names of images that stand in until a script loads the real one.
const PLACEHOLDERS: [&str; 8] =
    ["placeholder", "blank.", "spacer.", "pixel.", "1x1", "lazy", "loading.", "transparent."];

pub struct Urls<'a> {
    /// `None` for a page with no address, whose relative references stay as they are.
    base: Option<&'a Base>,
    plain: Option<PlainBase<'a>>,
}

impl<'a> Urls<'a> {
    pub fn new(base: Option<&'a Base>) -> Self {
        Self { base, plain: base.and_then(|base| PlainBase::of(&base.url)) }
    }

    /// The most that the base adds to a reference.
    pub fn base_len(&self) -> usize {
        self.base.map_or(0, |base| base.url.as_str().len())
    }

    /// The URL of any scheme that `reference` names, or else the reference.
    pub fn absolute(&self, reference: &str) -> String {
        self.join(reference).unwrap_or_else(|| reference.trim_ascii().to_owned())
    }

    /// Leaves out `javascript:` links, which would run where Markdown is shown, and `data:`.
    pub fn harmless(&self, reference: &str) -> Option<String> {
        let url = self.join(reference)?;
        if url.starts_with("https:") {
            return Some(url);
        }
        let scheme = url.split_once(':').map(|(scheme, _)| scheme);
        match scheme.filter(|scheme| !scheme.contains(['/', '?', '#'])) {
            None | Some("http" | "https" | "ftp" | "mailto" | "tel") => Some(url),
            Some("file") if self.base.is_some_and(|base| base.url.scheme() == "file") => Some(url),
            Some(_) => None,
        }
    }

    fn join(&self, reference: &str) -> Option<String> {
        let Some(base) = self.base else {
            return match Url::parse(reference) {
                Err(ParseError::RelativeUrlWithoutBase) => {
                    Some(reference.trim_ascii().replace(|c: char| c.is_ascii_control(), ""))
                }
                parsed => parsed.ok().map(String::from),
            };
        };
        self.join_plainly(base, reference).or_else(|| base.join(reference).map(String::from))
    }

    fn join_plainly(&self, base: &Base, reference: &str) -> Option<String> {
        let end = memchr::memchr2(b'?', b'#', reference.as_bytes()).unwrap_or(reference.len());
        let (path, rest) = reference.split_at(end);
        // What the parser would escape in a query or a fragment.
        let is_odd = |byte: u8| {
            (byte.wrapping_sub(b'#') > b'~' - b'#')
                | (byte == b'\'')
                | (byte | 2 == b'>')
                | (byte == b'`')
        };
        if bytes::any(rest.as_bytes(), is_odd) {
            return None;
        }
        let mut url = Vec::with_capacity(self.base_len() + reference.len());
        if path.is_empty() {
            let end =
                if rest.starts_with('?') { Position::AfterPath } else { Position::AfterQuery };
            url.extend_from_slice(base.url[..end].as_bytes());
        } else if !self.plain.as_ref()?.join(path.as_bytes(), &mut url) {
            return None;
        }
        url.extend_from_slice(rest.as_bytes());
        String::from_utf8(url).ok()
    }
}

/// The reference to what an `img` shows once the page's scripts have run.
pub fn image_source(image: Node<'_>) -> Option<&str> {
    let is_real = |reference: &&str| {
        let reference = reference.trim_ascii();
        !reference.is_empty()
            && !["data:", "about:", "#"].iter().any(|it| reference.starts_with(it))
    };
    let late = [Attr::DataSrc, Attr::DataLazySrc, Attr::DataOriginal, Attr::DataLazy];
    let late = late.into_iter().filter_map(|kind| image.attr(kind)).find(is_real);
    let source = image.attr(Attr::Src).filter(is_real);
    let is_placeholder = |reference: &&str| {
        let name = reference.rsplit('/').next().unwrap_or_default();
        PLACEHOLDERS.iter().any(|word| name.contains(word))
    };
    let from_set = || {
        let picture = image.parent().filter(|parent| parent.tag() == Tag::Picture);
        let sources = picture.into_iter().flat_map(|it| it.children().take(16));
        let sets = [image].into_iter().chain(sources);
        sets.flat_map(|node| [node.attr(Attr::DataSrcset), node.attr(Attr::Srcset)])
            .filter_map(|set| largest(set?))
            .find(is_real)
    };
    late.or(source.filter(|it| !is_placeholder(it))).or_else(from_set).or(source)
}

/// The URLs of a `srcset`, each with its descriptor.
pub fn candidates(mut set: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        set = set.trim_start_matches(|c: char| c == ',' || c.is_ascii_whitespace());
        let (url, rest) = set.split_once(|c: char| c.is_ascii_whitespace()).unwrap_or((set, ""));
        let descriptor;
        (descriptor, set) = if url.ends_with(',') {
            ("", rest)
        } else {
            rest.split_once(',').unwrap_or((rest, ""))
        };
        (!url.is_empty()).then(|| (url.trim_end_matches(','), descriptor.trim_ascii()))
    })
}

fn largest(set: &str) -> Option<&str> {
    let size = |descriptor: &str| descriptor.trim_end_matches(['w', 'x']).parse().unwrap_or(1.0);
    candidates(set).max_by(|a, b| f32::total_cmp(&size(a.1), &size(b.1))).map(|(url, _)| url)
}

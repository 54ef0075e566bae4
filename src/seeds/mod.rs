//! Turns seed arguments and seed lists into a crawl's [`Seeds`].

mod address;
mod list;

use std::path::{Path, PathBuf};
use std::{fmt, io, iter};

use url::Url;

pub use address::{BadSeed, authority, has_login, parse_url, without_login};

use crate::crawl::{Seed, Seeds};
use crate::lines::Reader;
use list::List;

/// A first path segment that ends in one of these is a file's name, not a host's.
const LIST_EXTENSIONS: [&str; 14] = [
    "txt", "gz", "zst", "csv", "tsv", "list", "lst", "urls", "text", "dat", "log", "xml", "json",
    "toml",
];

/// One seed argument, or one entry of `seeds` in the configuration.
#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    Url(Url),
    /// An absolute path.
    File(PathBuf),
    Stdin,
}

impl Source {
    /// Reads a URL, a `host[:port][/path]`, a path relative to `base`, or `-`.
    ///
    /// What looks like a path is a file even if there is none, so that a mistyped `seeds.txt` is
    /// never looked up as a host.
    pub fn parse(text: &str, base: &Path) -> Result<Self, BadSeed> {
        let text = text.trim();
        if text == "-" {
            return Ok(Self::Stdin);
        }
        let path = base.join(text);
        let is_file = path.metadata().is_ok_and(|metadata| !metadata.is_dir());
        if is_file || looks_like_a_path(text) {
            return Ok(Self::File(std::path::absolute(&path).unwrap_or(path)));
        }
        parse_url(text).map(Self::Url)
    }

    fn seeds(self) -> Seeds {
        let reader = match self {
            Self::Url(url) => return Box::new(iter::once(Ok(Seed { url, trusted: true }))),
            Self::File(path) => Reader::open(&path),
            Self::Stdin => Reader::stdin(),
        };
        match reader {
            Ok(reader) => Box::new(List::new(reader)),
            Err(error) => Box::new(iter::once(Err::<_, io::Error>(error))),
        }
    }
}

/// Shows no user name or password. [`Source::parse`] reads it back.
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => without_login(url).fmt(formatter),
            Self::File(path) => path.display().fmt(formatter),
            Self::Stdin => formatter.write_str("-"),
        }
    }
}

/// The seeds of all `sources` in order. A list is opened when its turn comes and is never held
/// whole; a line that is no URL is logged as a warning and passed over.
pub fn read(sources: Vec<Source>) -> Seeds {
    Box::new(sources.into_iter().flat_map(Source::seeds))
}

fn looks_like_a_path(text: &str) -> bool {
    let first = text.split('/').next().unwrap_or_default().to_ascii_lowercase();
    if text.is_empty() || first.contains([':', '@']) || first == "localhost" {
        return false;
    }
    first.starts_with('.')
        || first.rsplit_once('.').is_none_or(|(_, end)| LIST_EXTENSIONS.contains(&end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_told_apart() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mine.org"), "").unwrap();
        std::fs::create_dir(folder.path().join("example.com")).unwrap();
        let parse = |text| Source::parse(text, folder.path()).unwrap();
        for file in ["seeds.txt", "A.TXT.GZ", "lists/a.org", "./a.org", "/a", "urls", "mine.org"] {
            assert!(parse(file) == Source::File(folder.path().join(file)), "{file}");
        }
        for (text, shown) in [
            ("-", "-"),
            ("example.com", "https://example.com/"),
            ("example.com/list.txt", "https://example.com/list.txt"),
            ("localhost", "http://localhost/"),
            ("wiki:8443/a b", "https://wiki:8443/a%20b"),
            ("http://ann:secret@example.com/", "http://example.com/"),
        ] {
            assert_eq!(parse(text).to_string(), shown);
        }
    }
}

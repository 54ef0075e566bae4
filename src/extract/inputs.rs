//! Finds the files that the inputs name, and what kind each is.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::Url;

use super::Error;
use crate::inspect::StoredCrawl;
use crate::parse::{Sniffed, sniff};

const HTML: &str = "text/html";

pub enum Input {
    /// A WARC file, up to `end`.
    Archive {
        path: Arc<Path>,
        end: u64,
    },
    /// Standard input or another pipe, as `sniff_stream` finds it.
    Stream {
        path: Arc<Path>,
        bytes: Box<dyn Read + Send>,
    },
    Page(PageFile),
}

pub struct PageFile {
    pub path: PathBuf,
    pub url: Url,
    pub content_type: &'static str,
}

fn type_of(path: &Path) -> Option<&'static str> {
    match &*path.extension()?.to_str()?.to_ascii_lowercase() {
        "html" | "htm" | "xhtml" | "shtml" => Some(HTML),
        "txt" => Some("text/plain"),
        "md" => Some("text/markdown"),
        "json" => Some("application/json"),
        "xml" => Some("application/xml"),
        _ => None,
    }
}

fn is_named_as_archive(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    [".warc", ".warc.gz", ".warc.zst", ".wet", ".wet.gz"].iter().any(|end| name.ends_with(end))
}

/// Whether something that begins so is for the WARC reader, which names what it cannot take.
pub fn is_archive(start: &[u8]) -> bool {
    [&b"WARC/"[..], b"\x1f\x8b", b"\x28\xb5\x2f\xfd"].iter().any(|magic| start.starts_with(magic))
}

pub fn first_bytes(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(1024).read_to_end(&mut start).map(|_| start)
}

/// Calls `take` with each file of an input, in the order of their names, while it returns true.
pub fn for_each(
    path: &Path,
    base_url: Option<&Url>,
    take: &mut dyn FnMut(Input) -> bool,
) -> Result<bool, Error> {
    let fail = |cause| Error::input(path, cause);
    if path.as_os_str() == "-" {
        return Ok(take(Input::Stream { path: path.into(), bytes: Box::new(io::stdin()) }));
    }
    let metadata = fs::metadata(path).map_err(fail)?;
    if metadata.is_dir() {
        return match StoredCrawl::open(path) {
            Ok(crawl) => for_each_archive(path, &crawl, take),
            Err(_) => Folder { root: path, base_url, found: 0 }.for_each(take),
        };
    }
    let mut file = File::open(path).map_err(fail)?;
    if !metadata.is_file() {
        return Ok(take(Input::Stream { path: path.into(), bytes: Box::new(file) }));
    }
    let start = first_bytes(&mut file).map_err(fail)?;
    if is_named_as_archive(path) || is_archive(&start) {
        return Ok(take(Input::Archive { path: path.into(), end: metadata.len() }));
    }
    let content_type = (type_of(path).or((sniff(&start) == Sniffed::Html).then_some(HTML)))
        .ok_or_else(|| Error::input(path, io::Error::other("it is neither WARC nor HTML")))?;
    let url = url_of(path, path.parent().unwrap_or(path), base_url)?;
    Ok(take(Input::Page(PageFile { path: path.into(), url, content_type })))
}

fn for_each_archive(
    dir: &Path,
    crawl: &StoredCrawl,
    take: &mut dyn FnMut(Input) -> bool,
) -> Result<bool, Error> {
    let files =
        crawl.archive_files().map_err(|cause| Error::input(dir, io::Error::other(cause)))?;
    if files.is_empty() {
        return Err(Error::input(
            dir,
            io::Error::other("this crawl has no archive; output.warc makes one"),
        ));
    }
    Ok(files.into_iter().all(|(path, end)| take(Input::Archive { path: path.into(), end })))
}

/// A file's place below `root` on the site at `base_url`, or else its own address.
fn url_of(path: &Path, root: &Path, base_url: Option<&Url>) -> Result<Url, Error> {
    let on_site = |mut url: Url| {
        let below = path.strip_prefix(root).ok()?.iter().map(|name| name.to_string_lossy());
        url.path_segments_mut().ok()?.pop_if_empty().extend(below);
        Some(url)
    };
    let own =
        || Url::parse(Url::from_file_path(std::path::absolute(path).ok()?).ok()?.as_str()).ok();
    let url = base_url.cloned().map_or_else(own, on_site);
    url.ok_or_else(|| Error::input(path, io::Error::other("it has no URL")))
}

struct Folder<'a> {
    root: &'a Path,
    base_url: Option<&'a Url>,
    found: u64,
}

impl Folder<'_> {
    fn for_each(mut self, take: &mut dyn FnMut(Input) -> bool) -> Result<bool, Error> {
        let goes_on = self.walk(self.root, take)?;
        match self.found {
            0 => Err(Error::input(self.root, io::Error::other("it holds no WARC or HTML file"))),
            _ => Ok(goes_on),
        }
    }

    /// Links to folders are not followed, so no circle can keep it going.
    fn walk(&mut self, dir: &Path, take: &mut dyn FnMut(Input) -> bool) -> Result<bool, Error> {
        let list = || {
            fs::read_dir(dir)?
                .map(|it| it.and_then(|it| Ok((it.file_name(), it.file_type()?))))
                .collect()
        };
        let listed: io::Result<Vec<_>> = list();
        let mut entries = listed.map_err(|cause| Error::input(dir, cause))?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in entries {
            let path = dir.join(name);
            let length = || fs::metadata(&path).ok().filter(|it| it.is_file()).map(|it| it.len());
            let input = if kind.is_dir() {
                if self.walk(&path, take)? { continue } else { return Ok(false) }
            } else if type_of(&path) == Some(HTML) && (kind.is_file() || length().is_some()) {
                let url = url_of(&path, self.root, self.base_url)?;
                Input::Page(PageFile { path, url, content_type: HTML })
            } else if is_named_as_archive(&path)
                && let Some(end) = length()
            {
                Input::Archive { path: path.into(), end }
            } else {
                continue;
            };
            self.found += 1;
            if !take(input) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

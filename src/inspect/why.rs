//! What became of a URL, and how the crawl came to it.

use foldhash::HashMap;
use serde::{Serialize, Serializer};
use url::Url;

use super::part_set::PartSet;
use super::urls::Urls;
use super::{UrlState, explain};
use crate::crawl::Error;
use crate::link::Fingerprinter;
use crate::urldb::UrlStatus;
use crate::visited::FingerprintBytes;

/// What became of one URL: a line of `why --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Answer {
    /// As the crawl spells it, if it has seen it.
    pub url: String,
    /// `None` if the crawl has not seen it.
    #[serde(serialize_with = "or_unseen")]
    pub state: Option<UrlState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// A fixed code.
    pub reason: String,
    pub message: String,
    /// The links and redirects that led to it: the seed first, and the URL itself last.
    pub path: Vec<String>,
}

fn or_unseen<S: Serializer>(state: &Option<UrlState>, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(state.map_or("unseen", UrlState::name))
}

pub fn why(crawl: &PartSet, urls: &[Url]) -> Result<Vec<Answer>, Error> {
    let mut known = look_up(crawl, urls)?;
    if crawl.parts.len() > 1 {
        complete_paths(crawl, known.iter_mut().flatten().map(|answer| &mut answer.path))?;
    }
    let unseen = urls.iter().zip(&known).filter(|(_, answer)| answer.is_none());
    let near: Vec<Url> = unseen.flat_map(|(url, _)| near_spellings(url)).collect();
    let near = look_up(crawl, &near)?;
    let (mut near, stats) = (near.chunks(NEAR_SPELLINGS), crawl.stats());
    let unseen = |url: &Url, near: &[Option<Answer>]| Answer {
        url: url.to_string(),
        state: None,
        status: None,
        reason: "not_discovered".into(),
        message: explain::unseen(stats.status, near.iter().flatten().next()),
        path: Vec::new(),
    };
    let answers = urls.iter().zip(known).map(|(url, answer)| {
        answer.unwrap_or_else(|| unseen(url, near.next().unwrap_or_default()))
    });
    Ok(answers.collect())
}

/// Answers for the URLs that the crawl has seen, with paths as far as their own part has them.
fn look_up(crawl: &PartSet, wanted: &[Url]) -> Result<Vec<Option<Answer>>, Error> {
    let fingerprinter =
        Fingerprinter::new(&crawl.settings().ignore_params(), crawl.manifest().hash_seed);
    let mut buffer = Vec::new();
    let key = |url| fingerprinter.of(url, &mut buffer).to_bytes();
    let keys: Vec<FingerprintBytes> = wanted.iter().map(key).collect();
    let (mut found, mut missing) = (HashMap::default(), keys.clone());
    for part in &crawl.parts {
        if missing.is_empty() {
            break;
        }
        let mut urls = Urls::open(part)?;
        for status in urls.find(&missing)? {
            found.insert(status.key, answer(crawl, &mut urls, status)?);
        }
        missing.retain(|key| !found.contains_key(key));
    }
    Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
}

fn answer(crawl: &PartSet, urls: &mut Urls<'_>, status: UrlStatus) -> Result<Answer, Error> {
    let entry = urls.table.entry(status)?;
    let (reason, message) = explain::seen(crawl, status, entry);
    let (url, mut next) = (entry.url.to_owned(), entry.referrer);
    let mut path = vec![url.clone()];
    while let Some(offset) = next {
        let (page, referrer) = urls.table.referrer(offset)?;
        path.push(page.to_owned());
        next = referrer;
    }
    path.reverse();
    let (state, status) = (UrlState::of(status.state), status.answer());
    Ok(Answer { url, state: Some(state), status, reason, message, path })
}

/// Extends each path that starts at a page of another part, until it starts at a seed.
fn complete_paths<'a>(
    crawl: &PartSet,
    paths: impl Iterator<Item = &'a mut Vec<String>>,
) -> Result<(), Error> {
    let mut open: Vec<_> = paths.collect();
    while !open.is_empty() {
        let starts = open.into_iter().filter_map(|path| Some((path[0].parse().ok()?, path)));
        let (starts, paths): (Vec<Url>, Vec<_>) = starts.unzip();
        open = Vec::new();
        for (path, start) in paths.into_iter().zip(look_up(crawl, &starts)?) {
            let mut before = start.map(|start| start.path).unwrap_or_default();
            before.pop();
            if before.first().is_some_and(|first| !path.contains(first)) {
                path.splice(..0, before);
                open.push(path);
            }
        }
    }
    Ok(())
}

const NEAR_SPELLINGS: usize = 8;

/// `url` with either scheme, with and without `www.`, and with and without a closing slash.
fn near_spellings(url: &Url) -> [Url; NEAR_SPELLINGS] {
    let (host, path) = (url.host_str().unwrap_or_default(), url.path());
    let other_host = host.strip_prefix("www.").map_or_else(|| format!("www.{host}"), String::from);
    let other_path = path.strip_suffix('/').map_or_else(|| format!("{path}/"), String::from);
    std::array::from_fn(|changes| {
        let mut near = url.clone();
        if changes & 1 != 0 {
            near.set_path(&other_path);
        }
        if changes & 2 != 0 {
            _ = near.set_scheme(if url.scheme() == "http" { "https" } else { "http" });
        }
        if changes & 4 != 0 {
            _ = near.set_host(Some(&other_host));
        }
        near
    })
}

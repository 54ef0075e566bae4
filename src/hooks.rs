//! A program's own code in a crawl. `examples/` has a short program for each hook.
//!
//! Hooks are set in [`Options::hooks`](crate::Options::hooks). They run on the threads that fetch
//! and parse, several at once, and one that is not set costs nothing. A hook may be called more than
//! once for a page, since a kill or a retry repeats work. An error or a panic in one stops the crawl
//! with [`Error::Hook`](crate::Error::Hook), and the crawl can be resumed. Hooks are not stored, so a
//! resume must set them again.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{fmt, io};

pub use reqwest::header::HeaderMap;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use crate::link::{Base, Priority};
use crate::output::Page;

/// What a hook may fail with.
pub type HookError = Box<dyn std::error::Error + Send + Sync>;

type LinkHook = dyn Fn(&Link<'_>) -> Result<Verdict, HookError> + Send + Sync;
type RequestHook = dyn Fn(&mut Request<'_>) -> Result<(), HookError> + Send + Sync;
type ResponseHook = dyn Fn(&mut Response<'_>) -> Result<(), HookError> + Send + Sync;

/// The hooks of a crawl. Setting one again replaces it.
#[derive(Clone, Default)]
pub struct Hooks {
    link: Option<Arc<LinkHook>>,
    request: Option<Arc<RequestHook>>,
    response: Option<Arc<ResponseHook>>,
}

impl Hooks {
    /// Judges and ranks every link of every page, and every redirect, before the scope rules do.
    ///
    /// A URL is fetched if any link to it passes both. It keeps the rank of the first that does.
    pub fn on_link(
        &mut self,
        hook: impl Fn(&Link<'_>) -> Result<Verdict, HookError> + Send + Sync + 'static,
    ) {
        self.link = Some(Arc::new(hook));
    }

    /// Adds headers to every request, robots.txt included. Other requests wait while it runs.
    pub fn on_request(
        &mut self,
        hook: impl Fn(&mut Request<'_>) -> Result<(), HookError> + Send + Sync + 'static,
    ) {
        self.request = Some(Arc::new(hook));
    }

    /// Reads every answer, and adds fields to its record or links to the crawl. It is not called for
    /// robots.txt, for an answer that is retried, or for a link that is only checked.
    pub fn on_response(
        &mut self,
        hook: impl Fn(&mut Response<'_>) -> Result<(), HookError> + Send + Sync + 'static,
    ) {
        self.response = Some(Arc::new(hook));
    }

    pub(crate) fn judges_links(&self) -> bool {
        self.link.is_some()
    }

    pub(crate) fn reads_responses(&self) -> bool {
        self.response.is_some()
    }

    pub(crate) fn judge(&self, link: &Link<'_>) -> Result<Verdict, HookError> {
        self.link.as_ref().map_or(Ok(Verdict::Follow), |hook| contain(|| hook(link)))
    }

    /// The headers that the request hook has for `url`.
    pub(crate) fn headers_for(&self, url: &str) -> Result<Option<HeaderMap>, HookError> {
        let Some(hook) = &self.request else { return Ok(None) };
        let mut request = Request { url, headers: HeaderMap::new() };
        contain(|| hook(&mut request))?;
        Ok(Some(request.headers).filter(|headers| !headers.is_empty()))
    }

    pub(crate) fn read(&self, response: &mut Response<'_>) -> Result<(), HookError> {
        self.response.as_ref().map_or(Ok(()), |hook| contain(|| hook(response)))
    }
}

/// Turns a panic into an error. The panic's own message has been printed by then.
fn contain<T>(hook: impl FnOnce() -> Result<T, HookError>) -> Result<T, HookError> {
    catch_unwind(AssertUnwindSafe(hook)).unwrap_or_else(|_| Err("it panicked".into()))
}

impl fmt::Debug for Hooks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Hooks")
            .field("link", &self.link.is_some())
            .field("request", &self.request.is_some())
            .field("response", &self.response.is_some())
            .finish()
    }
}

/// A reference from one URL to another.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Link<'a> {
    /// Absolute, and without its fragment.
    pub url: &'a str,
    /// The URL that has the link.
    pub source: &'a str,
    /// The depth of `source`.
    pub source_depth: u32,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkKind {
    Page,
    /// An image, script, style, font or medium.
    Asset,
    /// An entry of a sitemap index.
    Sitemap,
    Redirect,
}

/// What becomes of a [`Link`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    Follow,
    /// Ahead of the other URLs of its host. With `max_depth`, of those at its depth.
    FollowFirst,
    /// After them.
    FollowLast,
    /// It is skipped with the reason `hook`.
    Skip,
}

impl Verdict {
    /// `None` for a link that is skipped.
    pub(crate) fn priority(self) -> Option<Priority> {
        match self {
            Self::Follow => Some(Priority::Normal),
            Self::FollowFirst => Some(Priority::High),
            Self::FollowLast => Some(Priority::Low),
            Self::Skip => None,
        }
    }
}

/// A request that is about to be made.
pub struct Request<'a> {
    url: &'a str,
    headers: HeaderMap,
}

impl Request<'_> {
    /// It can be on any host that the crawl reaches, so look before adding a secret.
    pub fn url(&self) -> &str {
        self.url
    }

    /// Sets a header, in place of any of that name. Like a configured one, it is never stored.
    pub fn set_header(&mut self, name: &str, value: &str) -> Result<(), HookError> {
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        self.headers.insert(HeaderName::try_from(name)?, value);
        Ok(())
    }
}

/// An answer, before its record is written.
pub struct Response<'a> {
    pub(crate) page: &'a mut Page,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) body: Option<&'a [u8]>,
    pub(crate) base: &'a Base,
    pub(crate) links: &'a dyn Fn() -> io::Result<Vec<String>>,
    pub(crate) added_links: Vec<Url>,
}

impl<'a> Response<'a> {
    /// The record so far, with its URL, status and title, and any content and fields.
    pub fn page(&self) -> &Page {
        self.page
    }

    pub fn headers(&self) -> &'a HeaderMap {
        self.headers
    }

    /// The decompressed body, in its own charset. `None` if it is too large for the memory limit;
    /// the record then has the error `page_too_large`.
    pub fn body(&self) -> Option<&'a [u8]> {
        self.body
    }

    /// The URLs that the crawler found in it, repeats included. Many wait on disk, so this can fail.
    pub fn links(&self) -> io::Result<Vec<String>> {
        (self.links)()
    }

    /// Sets an entry of the record's `fields`. A value that nests more than 100 levels deep, which
    /// JSON readers refuse, is stored as a string of its JSON.
    pub fn set_field(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        let value = value.into();
        let value = if nests_within(&value, 100) { value } else { value.to_string().into() };
        self.page.fields.get_or_insert_default().insert(name.into(), value);
    }

    /// Adds a link, which may be relative and passes the same rules as the page's own. Returns false
    /// if it is no http or https URL.
    pub fn add_link(&mut self, reference: &str) -> bool {
        self.base.resolve(reference).map(|url| self.added_links.push(url)).is_some()
    }
}

fn nests_within(value: &Value, levels: u32) -> bool {
    let fits = |inner| levels > 0 && nests_within(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().all(fits),
        Value::Object(entries) => entries.values().all(fits),
        _ => true,
    }
}

//! What a response's status and headers say.

use reqwest::header::{HeaderName, LINK, LOCATION, REFRESH};
use url::Url;

use crate::fetch::{self, ErrorCode, Failure, Response, is_retryable};
use crate::link::{Base, crawlable};
use crate::output::{MAX_HEADER, Page};
use crate::parse::{Directives, next_links, refresh_target, robots_directives};

static X_ROBOTS_TAG: HeaderName = HeaderName::from_static("x-robots-tag");

/// For a redirect, the URL of any scheme that it leads to, if that is anywhere.
pub fn redirect_target(response: &Response<'_>) -> Option<Option<Url>> {
    let location = || response.headers().get(LOCATION);
    let is_redirect = match response.status() {
        300 => location().is_some(),
        status => matches!(status, 301 | 302 | 303 | 307 | 308),
    };
    is_redirect.then(|| Base::of(response.url()).join_header(location()?.as_bytes()))
}

/// Fills in a record from the head. Returns a redirect's target, if it can be crawled.
pub fn note_head(response: &Response<'_>, page: &mut Page) -> Option<Url> {
    let status = response.status();
    page.stamp();
    page.status = Some(status);
    page.set_headers(|name| response.headers().get(name).map(|value| value.as_bytes()));
    if is_retryable(status) {
        page.set_error(ErrorCode::HttpStatus, Failure::of_status(status).message);
    }
    let Some(target) = redirect_target(response)? else {
        page.set_error(ErrorCode::BadRedirect, "a redirect with no usable Location");
        return None;
    };
    // A redirect to `mailto:` or an app's own scheme is an answer, though not one to follow.
    let crawlable = crawlable(target.clone());
    let mut shown = String::from(crawlable.clone().unwrap_or(target));
    if crawlable.is_none() {
        shown.truncate(shown.floor_char_boundary(MAX_HEADER));
    }
    page.redirect_to = Some(shown);
    crawlable
}

/// Whether an answer, of which `page` has the title and the redirect, may be a ban's.
pub fn may_be_refusal(response: &Response<'_>, page: &Page) -> bool {
    let (url, title) = (response.url().as_str(), page.title.as_deref());
    let target = page.redirect_to.as_deref();
    fetch::may_be_refusal(url, response.status(), response.headers(), title, target)
}

/// What `X-Robots-Tag` asks of the crawler with this token.
pub fn directives(response: &Response<'_>, agent: &str) -> Directives {
    let values = response.headers().get_all(&X_ROBOTS_TAG).iter().filter_map(|it| it.to_str().ok());
    values.map(|value| robots_directives(value, agent)).fold(Directives::default(), |all, one| {
        Directives { nofollow: all.nofollow | one.nofollow, noindex: all.noindex | one.noindex }
    })
}

/// Where a `Refresh` header leads.
pub fn refresh(response: &Response<'_>) -> Option<Url> {
    let value = String::from_utf8_lossy(response.headers().get(REFRESH)?.as_bytes());
    Base::of(response.url()).resolve(refresh_target(&value)?)
}

/// Where the `Link` headers say that the next page is.
pub fn next_pages<'a>(response: &'a Response<'_>) -> impl Iterator<Item = Url> + 'a {
    response.headers().get_all(LINK).iter().flat_map(|value| {
        let (header, base) = (String::from_utf8_lossy(value.as_bytes()), Base::of(response.url()));
        next_links(&header).filter_map(|target| base.resolve(target)).collect::<Vec<_>>()
    })
}

//! Fetches one URL and makes its record.

use std::hash::Hasher;
use std::ops::ControlFlow;
use std::sync::Arc;

use encoding_rs::UTF_8;
use percent_encoding::{CONTROLS, percent_encode};
use reqwest::header::{
    CONTENT_TYPE, ETAG, HeaderMap, HeaderName, LAST_MODIFIED, LOCATION, REFRESH,
};
use twox_hash::XxHash3_64;
use url::Url;

use super::body::{End, discard};
use super::link_cache::LinkCache;
use super::links::{self, Context, RawLinks, Resolved};
use super::reader::{ParseResult, Reader, SitemapOdds, Wanted};
use super::saving::MAX_EXTRACTED;
use super::{JobError, Worker, status_failure};
use crate::crawl::job::{PageJob, PageResult, RequestResult, ScheduledRequest};
use crate::fetch::{Coding, ErrorCode, Failure, Response, SMALL_BODY, is_retryable};
use crate::link::{Role, join};
use crate::output::{Page, Truncation};
use crate::parse::{LinkKind, refresh_target, robots_directives};
use crate::store::Spool;
use crate::visited::Fingerprint;

/// More bytes of references than this are resolved off the thread.
const MANY_REFERENCES: u64 = 4 << 20;
/// A record keeps no more of a header.
const MAX_HEADER: usize = 1024;
static X_ROBOTS_TAG: HeaderName = HeaderName::from_static("x-robots-epoch");

/// For a redirect status, where it leads, if that is anywhere.
pub fn redirect_target(response: &Response<'_>) -> Option<Option<Url>> {
    let is_redirect = match response.status() {
        300 => response.headers().contains_key(LOCATION),
        status => matches!(status, 301 | 302 | 303 | 307 | 308),
    };
    is_redirect.then(|| {
        // Raw bytes past ASCII are escaped as they are, whatever charset they are in.
        let location = response.headers().get(LOCATION)?.as_bytes();
        links::resolve(response.url(), &percent_encode(location, CONTROLS).to_string(), UTF_8)
    })
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    let value = headers.get(name)?.as_bytes();
    Some(String::from_utf8_lossy(&value[..value.len().min(MAX_HEADER)]).into_owned())
}

/// Why a body is cut: by `failure`, or else by a limit.
fn truncation(failure: Option<&Failure>) -> Truncation {
    match failure.map(|failure| failure.code) {
        None => Truncation::Length,
        Some(ErrorCode::Timeout) => Truncation::Time,
        Some(ErrorCode::IncompleteBody) => Truncation::Disconnect,
        Some(_) => Truncation::Unspecified,
    }
}

/// A body that has been read.
struct Body {
    reading: ParseResult,
    references: RawLinks,
    /// The decoded page, if there is extraction to do.
    html: Option<Spool>,
    /// The bytes as sent, if there is an archive.
    wire: Option<Spool>,
    /// Why it stops short.
    failure: Option<Failure>,
}

impl Worker {
    pub(super) async fn fetch_page(
        &self,
        call: &ScheduledRequest,
        ended: &mut RequestResult,
        order: &mut PageJob,
    ) -> Result<PageResult, JobError> {
        let mut response = self.call(call, ended).await?;
        let status = response.status();
        if is_retryable(status) && !order.is_last_attempt {
            discard(response).await;
            return Err(status_failure(status).into());
        }
        let mut result = PageResult {
            redirect: self.note_head(&response, &mut order.page),
            ..PageResult::default()
        };
        let Body { reading, mut references, html, wire, failure } =
            self.download(&mut response, order).await?;
        let page = &mut order.page;
        page.set_elapsed(response.elapsed());
        if let Some(body) = wire {
            let truncated = page.truncated.then(|| truncation(failure.as_ref()));
            result.capture = Some(Box::pin(self.capture(&response, page, body, truncated)).await?);
        }
        if let Some(failure) = &failure {
            page.set_error(failure.code, &failure.message);
        }
        result.failure = failure;
        result.is_plain_page = order.role >= Role::Page
            && matches!(reading, ParseResult::Html { may_be_sitemap: false, .. });
        if !(200..300).contains(&status) || order.role == Role::Check {
            result.memory.extend(response.into_reservation());
            return Ok(result);
        }
        let mut context = self.note_reading(&response, reading, &mut references, page);
        context.partition = call.host.epoch();
        result.memory.extend(response.into_reservation());
        if let Some(html) = html {
            result.memory.extend(Box::pin(self.extract(html, &context, page)).await?);
        }
        // Nothing may wait between here and the sending of the result: see `RawLinks::resolve`.
        let Resolved { links, repeats, is_cut } = if references.bytes() <= MANY_REFERENCES {
            references.resolve(&context, &mut self.link_cache.borrow_mut(), &self.context)?
        } else {
            let ctx = Arc::clone(&self.context);
            let resolve =
                move || references.resolve(&context, &mut LinkCache::new(256 << 10), &ctx);
            Box::pin(self.compute(resolve)).await??
        };
        page.truncated |= is_cut;
        Ok(PageResult { links: Some(links), repeats, ..result })
    }

    /// Fills in what the status and headers say. Returns the fingerprint of a redirect's target.
    fn note_head(&self, response: &Response<'_>, page: &mut Page) -> Option<Fingerprint> {
        let (status, headers) = (response.status(), response.headers());
        page.stamp();
        page.status = Some(status);
        page.content_type = header(headers, CONTENT_TYPE);
        page.etag = header(headers, ETAG);
        page.last_modified = header(headers, LAST_MODIFIED);
        if is_retryable(status) {
            page.set_error(ErrorCode::HttpStatus, status_failure(status).message);
        }
        let Some(target) = redirect_target(response)? else {
            // A redirect to `mailto:` or an app's own scheme is an answer, though not one to follow.
            match header(headers, LOCATION).and_then(|location| Url::parse(&location).ok()) {
                Some(elsewhere) => page.redirect_to = Some(elsewhere.into()),
                None => {
                    page.set_error(ErrorCode::BadRedirect, "a redirect with no usable Location")
                }
            }
            return None;
        };
        let fingerprint = self.context.fingerprint(&target, &mut Vec::new());
        page.redirect_to = Some(target.into());
        Some(fingerprint)
    }

    fn reader(&self, status: u16, order: &PageJob) -> Reader {
        if !(200..300).contains(&status) || order.role == Role::Check {
            return Reader::Nothing;
        }
        let options = &self.context.options;
        let sitemap = match order.role {
            Role::Sitemap => SitemapOdds::Likely,

            Role::Page if options.scope.sitemaps => SitemapOdds::Possible,
            _ => SitemapOdds::None,
        };
        Reader::new(
            order.page.content_type.as_deref(),
            Wanted { assets: options.assets(), sitemap },
        )
    }

    /// Reads as much of the body as something will use, and notes its size and hash.
    async fn download(
        &self,
        response: &mut Response<'_>,
        order: &mut PageJob,
    ) -> Result<Body, JobError> {
        let options = &self.context.options;
        let mut reader = self.reader(response.status(), order);
        let mut references = RawLinks::new(self.context.spool(), order.role >= Role::Page);
        let extracts = self.context.extractor.is_some() && order.role >= Role::Page;
        let mut html = extracts.then(|| self.context.spool());
        let mut wire =
            (options.output.warc && order.role != Role::Check).then(|| self.context.spool());
        // A short body costs less than a new connection.
        let reads_all =
            wire.is_some() || response.declared_length().is_some_and(|n| n <= SMALL_BODY);
        // Where the status is the whole answer, a fault in the body does not spoil it.
        let is_needed = wire.is_some() || (response.status() < 300 && order.role != Role::Check);
        let (mut hasher, mut length) = (XxHash3_64::new(), 0);
        let (mut end, mut failure) = (End::Abandoned, None);
        if reads_all || reader.wants_more() {
            let take = |bytes: &[u8]| {
                hasher.write(bytes);
                length += bytes.len() as u64;
                reader.push(bytes, &mut references);
                if let Some(html) =
                    html.as_mut().filter(|html| reader.may_be_html() && html.len() <= MAX_EXTRACTED)
                {
                    html.write(bytes)?;
                }
                let goes_on = reads_all || reader.wants_more();
                Ok(if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            };
            end = match self.read_body(response, options.fetch.max_body, wire.as_mut(), take).await
            {
                Err(JobError::Request(cause)) if cause.is_stale => return Err(cause.into()),
                Err(JobError::Request(_)) if !is_needed => End::Abandoned,
                Err(JobError::Request(cause)) if order.is_last_attempt || cause.is_final => {
                    failure = Some(cause);
                    End::Cut
                }
                end => end?,
            };
        }
        let page = &mut order.page;
        page.truncated = end == End::Cut;
        if end == End::Abandoned {
            page.bytes =
                response.declared_length().filter(|_| Coding::of(response.headers()).is_none());
        } else {
            page.bytes = Some(length);
            page.content_hash = Some(format!("xxh3:{:016x}", hasher.finish()));
        }
        let reading = reader.finish(&mut references);
        let html = html.filter(|_| matches!(reading, ParseResult::Html { .. }));
        Ok(Body { reading, references, html, wire, failure })
    }

    /// Fills in what the body says, and gathers what holds for all its links.
    fn note_reading(
        &self,
        response: &Response<'_>,
        reading: ParseResult,
        references: &mut RawLinks,
        page: &mut Page,
    ) -> Context {
        let (url, headers) = (response.url(), response.headers());
        let base = url.clone();
        let mut context = Context {
            base,
            has_own_base: false,
            encoding: UTF_8,
            nofollow: false,
            depth: page.depth,
            partition: 0,
        };
        for value in headers.get_all(&X_ROBOTS_TAG).iter().filter_map(|value| value.to_str().ok()) {
            let directives = robots_directives(value, self.context.agent());
            context.nofollow |= directives.nofollow;
            page.noindex |= directives.noindex;
        }
        let refresh = headers.get(REFRESH).map(|value| String::from_utf8_lossy(value.as_bytes()));
        if let Some(target) =
            refresh.and_then(|value| links::resolve(url, refresh_target(&value)?, UTF_8))
        {
            references.add(LinkKind::Page, target.as_str());
        }
        match reading {
            ParseResult::Html { info, .. } => {
                let base = info.base.and_then(|base| join(Url::options(), url, &base));
                if let Some(base) = base.filter(|base| !base.cannot_be_a_base()) {
                    (context.base, context.has_own_base) = (base, true);
                }
                context.encoding = info.encoding;
                context.nofollow |= info.nofollow;
                page.noindex |= info.noindex;
                (page.title, page.lang) = (info.title, info.lang);
                let canonical =
                    info.canonical.and_then(|c| links::resolve(&context.base, &c, info.encoding));
                page.canonical = canonical.map(String::from);
            }
            ParseResult::Sitemap { truncated } => page.truncated |= truncated,
            ParseResult::Other => {}
        }
        context
    }
}

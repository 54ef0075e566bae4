//! Reads as much of a body as something will use, in one pass for all of them.

use std::hash::Hasher;
use std::ops::ControlFlow;

use twox_hash::XxHash3_64;

use super::body::{BodySink, End, PARKED_BYTES, read_body};
use super::heavy::HeavyWork;
use super::links::RawLinks;
use super::reader::{ParseResult, Reader, SitemapOdds, Wanted};
use super::result::JobError;
use crate::crawl::CrawlContext;
use crate::extract::{BodyKind, MAX_BODY};
use crate::fetch::{Coding, Failure, Response, SMALL_BODY};
use crate::link::Role;
use crate::output::Page;
use crate::spill::Spool;
use crate::store;

/// A body that has been read.
pub struct Download {
    pub parsed: ParseResult,
    pub links: RawLinks,
    /// The decoded body, if extraction or a hook may need it.
    pub decoded: Option<Spool>,
    /// The bytes as sent, if there is an archive.
    pub wire: Option<Spool>,
    /// Why it stops short.
    pub failure: Option<Failure>,
}

/// All that reads one body.
struct Readers {
    reader: Reader,
    links: RawLinks,
    decoded: Option<Spool>,
    hasher: XxHash3_64,
    length: u64,
    /// The body is kept whatever it turns out to be.
    keeps_any: bool,
    reads_all: bool,
}

impl BodySink for Readers {
    fn take(&mut self, bytes: &[u8]) -> Result<ControlFlow<()>, store::Error> {
        let Self { reader, links, keeps_any, .. } = self;
        self.hasher.write(bytes);
        self.length += bytes.len() as u64;
        reader.push(bytes, links);
        let is_kept =
            |kept: &&mut Spool| kept.len() <= MAX_BODY && (*keeps_any || reader.may_be_html());
        let kept = self.decoded.as_mut().filter(is_kept);
        let goes_on = self.reads_all || reader.wants_more() || kept.is_some();
        kept.map_or(Ok(()), |kept| kept.append(bytes))?;
        Ok(if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn is_large(&self) -> bool {
        self.links.bytes() > PARKED_BYTES as u64
            || self.decoded.as_ref().is_some_and(Spool::is_large)
    }

    fn park(&mut self) -> Result<(), store::Error> {
        self.links.shrink_to(PARKED_BYTES)?;
        self.decoded.as_mut().map_or(Ok(()), Spool::park)
    }
}

fn reader(is_read: bool, role: Role, page: &Page, context: &CrawlContext) -> Reader {
    if !is_read {
        return Reader::Nothing;
    }
    let sitemap = match role {
        Role::Sitemap => SitemapOdds::Likely,
        Role::Page if context.options.scope.sitemaps => SitemapOdds::Possible,
        _ => SitemapOdds::None,
    };
    Reader::new(page.content_type.as_deref(), Wanted { assets: context.options.assets(), sitemap })
}

/// Notes the body's size and hash in `page`. One that stops short is a failure, unless it
/// `is_last_attempt` or no other attempt could do better.
pub async fn download(
    response: &mut Response<'_>,
    page: &mut Page,
    role: Role,
    is_last_attempt: bool,
    heavy: &HeavyWork,
    context: &CrawlContext,
) -> Result<Download, JobError> {
    let options = &context.options;
    let is_read = (200..300).contains(&response.status()) && role != Role::Check;
    let is_hooked = options.hooks.reads_responses() && role != Role::Check;
    let extractor = context.extractor_for(response.url()).filter(|_| role >= Role::Page);
    let is_text = |it| is_read && BodyKind::is_wanted_text(it, page.content_type.as_deref());
    let keeps_any = is_hooked || extractor.is_some_and(is_text);
    let mut wire = (options.output.warc && role != Role::Check).then(|| context.spool());
    // Where the status is the whole answer, a fault in the body does not spoil it.
    let is_needed = is_read || is_hooked || wire.is_some();
    let mut sink = Readers {
        reader: reader(is_read, role, page, context),
        links: RawLinks::new(context.spool(), role >= Role::Page),
        decoded: (extractor.is_some() || is_hooked).then(|| context.spool()),
        hasher: XxHash3_64::new(),
        length: 0,
        keeps_any,
        // A short body costs less than a new connection.
        reads_all: wire.is_some() || response.declared_length().is_some_and(|n| n <= SMALL_BODY),
    };

    let (mut end, mut failure) = (End::Abandoned, None);
    if sink.reads_all || keeps_any || sink.reader.wants_more() {
        let limit = options.fetch.max_body;
        end = match read_body(heavy, response, limit, wire.as_mut(), &mut sink).await {
            Err(JobError::Request(_)) if !is_needed => End::Abandoned,
            Err(JobError::Request(cause))
                if !cause.is_stale && (is_last_attempt || cause.is_final) =>
            {
                failure = Some(cause);
                End::Cut
            }
            end => end?,
        };
    }
    response.end();

    let Readers { reader, mut links, decoded, hasher, length, .. } = sink;
    page.truncated = end == End::Cut;
    if end == End::Abandoned {
        page.bytes =
            response.declared_length().filter(|_| Coding::of(response.headers()).is_none());
    } else {
        page.set_body(length, hasher.finish());
    }
    Ok(Download { parsed: reader.finish(&mut links), links, decoded, wire, failure })
}

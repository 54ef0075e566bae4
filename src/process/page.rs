//! Takes the answer for one URL through every step that makes its [`PageResult`].

use std::cell::RefCell;
use std::sync::Arc;

use reqwest::header::HeaderMap;
use tokio::sync::OwnedSemaphorePermit;

use super::body::discard;
use super::download::{Download, download};
use super::found_links::FoundLinks;
use super::head::{self, note_head};
use super::heavy::HeavyWork;
use super::links::{LinkContext, RawLinks};
use super::plugins;
use super::reader::ParseResult;
use super::result::{JobError, PageResult, Redirect};
use crate::crawl::{CrawlContext, Error};
use crate::extract::{BodyKind, Coverage, MAX_BODY, Step};
use crate::fetch::{Failure, Response, is_retryable};
use crate::hooks;
use crate::link::{Base, LinkCache, Role};
use crate::output::{Exchange, Page, Record, Truncation};
use crate::parse::{LinkKind, agent_token};
use crate::spill::Spool;

/// More bytes of references than this are resolved off the thread.
const MANY_REFERENCES: u64 = 4 << 20;

/// What a request is for.
#[derive(Debug)]
pub struct PageSpec {
    /// The record's `url`, if the request is for another: a redirect that is followed in place.
    pub redirected_from: Option<String>,
    pub depth: u32,
    pub referrer: Option<String>,
    /// See [`Role::for_body`].
    pub role: Role,
    /// A status that is retried, or part of a body, is the answer, since no retry is left.
    pub is_last_attempt: bool,
}

/// Processes the answers of one fetch thread.
pub struct Processor {
    context: Arc<CrawlContext>,
    link_cache: RefCell<LinkCache>,
}

/// What the costly steps work on.
struct Pending {
    page: Page,
    links: RawLinks,
    link_context: LinkContext,
    body: Option<Spool>,
    /// Present if something is to be extracted.
    kind: Option<BodyKind>,
    /// The body is too large to hold, so at most its plain text is read.
    is_too_large: bool,
    coverage: Option<Box<Coverage>>,
    /// Present if the response hook is to read the answer.
    headers: Option<HeaderMap>,
}

type Finished = (Page, FoundLinks, Option<Box<Coverage>>);

impl Processor {
    pub fn new(context: Arc<CrawlContext>) -> Self {
        Self { link_cache: LinkCache::new(context.budget.link_cache_bytes).into(), context }
    }

    /// The result must be sent on without waiting for anything: see [`RawLinks::resolve`].
    pub async fn process(
        &self,
        mut response: Response<'_>,
        (url, spec): (String, PageSpec),
        epoch: u32,
        heavy: &HeavyWork,
    ) -> Result<PageResult, JobError> {
        let (context, status) = (&*self.context, response.status());
        let PageSpec { redirected_from, depth, referrer, role, is_last_attempt } = spec;
        if is_retryable(status) && !is_last_attempt {
            discard(response).await;
            return Err(Failure::of_status(status).into());
        }
        let mut page = Page { referrer, ..Page::new(url, redirected_from, depth) };
        let target = note_head(&response, &mut page);
        let Download { parsed, mut links, decoded, wire, failure } =
            download(&mut response, &mut page, role, is_last_attempt, heavy, context).await?;
        page.set_elapsed(response.elapsed());
        failure.iter().for_each(|failure| page.set_error(failure.code, &failure.message));
        let warc_records = match wire {
            Some(body) => {
                Some(Box::pin(self.archive(&response, &page, body, failure.as_ref(), heavy)).await?)
            }
            None => None,
        };

        let is_html = role >= Role::Page && matches!(parsed, ParseResult::Html { .. });
        let is_plain_page =
            is_html && matches!(parsed, ParseResult::Html { may_be_sitemap: false, .. });
        let base = Base::of(response.url());
        let mut link_context =
            LinkContext { base, has_own_base: false, nofollow: false, depth, epoch };
        let is_read = (200..300).contains(&status) && role != Role::Check;
        if is_read {
            self.note_body(&response, parsed, &mut page, &mut links, &mut link_context);
        }
        let is_hooked = context.options.hooks.reads_responses() && role != Role::Check;
        let extractor =
            context.extractor_for(response.url()).filter(|_| is_read && role >= Role::Page);
        let content_type = page.content_type.as_deref();
        let kind = extractor.and_then(|extractor| match is_html {
            true => Some(BodyKind::Html(link_context.base.encoding)),
            false => BodyKind::is_wanted_text(extractor, content_type).then_some(BodyKind::Text),
        });
        let coverage = extractor
            .filter(|_| kind.is_none())
            .and_then(|it| Coverage::of_other_type(it, content_type));
        let pending = Pending {
            page,
            links,
            link_context,
            body: decoded.filter(|_| kind.is_some() || is_hooked),
            kind,
            is_too_large: false,
            coverage,
            headers: is_hooked.then(|| response.headers().clone()),
        };
        let may_be_refusal = head::may_be_refusal(&response, &pending.page);
        let mut memory = Vec::from_iter(response.into_reservations());
        let (page, links, coverage) =
            match pending.body.is_some() || !self.can_use_cache(&pending.links) {
                true => Box::pin(self.finish_slowly(pending, &mut memory, heavy)).await?,
                false => self.resolve_links(pending)?,
            };
        let redirect = target.map(|url| {
            let priority = plugins::judge(url.as_str(), hooks::LinkKind::Redirect, &page, context)?;
            let key = context.fingerprinter.of(&url, &mut Vec::new()).to_bytes();
            Ok::<_, Error>(Redirect { url: url.into(), key, priority })
        });
        let (mut record, links, redirect) =
            (Record::new(page, context.spool())?, Some(links), redirect.transpose()?);
        record.coverage = coverage;
        let failure = failure.map(Box::new);
        Ok(PageResult {
            record,
            links,
            redirect,
            warc_records,
            is_plain_page,
            may_be_refusal,
            failure,
            memory,
        })
    }

    /// Whether the answer for a page that worked before may be a refusal.
    pub async fn is_refusal(
        &self,
        mut response: Response<'_>,
        heavy: &HeavyWork,
    ) -> Result<bool, JobError> {
        let mut page = Page::new(response.url().to_string(), None, 0);
        note_head(&response, &mut page);
        let read = download(&mut response, &mut page, Role::Asset, true, heavy, &self.context);
        if let ParseResult::Html { info, .. } = read.await?.parsed {
            page.title = info.title;
        }
        Ok(head::may_be_refusal(&response, &page))
    }

    /// The hooks must see every link, repeats included.
    fn can_use_cache(&self, links: &RawLinks) -> bool {
        let hooks = &self.context.options.hooks;
        links.bytes() <= MANY_REFERENCES && !hooks.judges_links() && !hooks.reads_responses()
    }

    fn resolve_links(&self, pending: Pending) -> Result<Finished, Error> {
        let Pending { mut page, links, link_context, coverage, .. } = pending;
        let (links, is_cut) =
            links.resolve(&link_context, Some(&mut self.link_cache.borrow_mut()), &self.context)?;
        page.truncated |= is_cut;
        Ok((page, links, coverage))
    }

    /// Extracts, calls the hooks and resolves very many links, off this thread.
    async fn finish_slowly(
        &self,
        mut pending: Pending,
        memory: &mut Vec<OwnedSemaphorePermit>,
        heavy: &HeavyWork,
    ) -> Result<Finished, Error> {
        let context = Arc::clone(&self.context);
        if let Some(length) = pending.body.as_ref().map(Spool::len) {
            let step = step(&context, pending.kind, &pending.link_context);
            let needed = step.map_or(length, |step| step.memory_for(length));
            pending.is_too_large = length > MAX_BODY || needed > context.budget.heavy_bytes;
            memory.extend(heavy.reserve(needed).await);
        }
        if self.can_use_cache(&pending.links) {
            let extract = move || pending.extract(&context).map(|_| pending);
            return self.resolve_links(heavy.run(extract).await??);
        }
        heavy.run(move || pending.finish(&context)).await?
    }

    /// Fills in what the body and the headers say of the page and of all its links.
    fn note_body(
        &self,
        response: &Response<'_>,
        parsed: ParseResult,
        page: &mut Page,
        links: &mut RawLinks,
        link_context: &mut LinkContext,
    ) {
        let directives =
            head::directives(response, agent_token(&self.context.options.fetch.user_agent));
        (link_context.nofollow, page.noindex) = (directives.nofollow, directives.noindex);
        head::refresh(response).inspect(|target| links.add(LinkKind::Page, target.as_str()));
        head::next_pages(response).for_each(|target| links.add(LinkKind::Page, target.as_str()));
        match parsed {
            ParseResult::Html { info, .. } => {
                let base = &mut link_context.base;
                link_context.has_own_base = info.base.is_some_and(|href| base.move_to(&href));
                base.encoding = info.encoding;
                link_context.nofollow |= info.nofollow;
                page.noindex |= info.noindex;
                (page.title, page.lang) = (info.title, info.lang);
                page.canonical =
                    info.canonical.and_then(|href| base.resolve(&href)).map(String::from);
            }
            ParseResult::Sitemap { truncated } => page.truncated |= truncated,
            ParseResult::Other => {}
        }
    }

    /// Makes the WARC records of an exchange whose body was cut by `failure`, if by any.
    async fn archive(
        &self,
        response: &Response<'_>,
        page: &Page,
        body: Spool,
        failure: Option<&Failure>,
        heavy: &HeavyWork,
    ) -> Result<Spool, Error> {
        let (network, is_quick) = (&self.context.network, body.is_in_memory());
        let exchange = Exchange {
            url: response.url().to_string(),
            date: page.fetched_at,
            address: response.peer(),
            request_headers: network.public_headers().clone(),
            version: response.version(),
            status: response.status(),
            headers: network.credentials.redact(response.url(), response.headers()),
            body,
            truncated: page.truncated.then(|| Truncation::by(failure.map(|it| it.code))),
        };
        let mut records = self.context.spool();
        let write = move || exchange.write(&mut records).map(|()| records);
        Ok(if is_quick { write()? } else { heavy.run(write).await?? })
    }
}

fn step<'a>(
    context: &'a CrawlContext,
    kind: Option<BodyKind>,
    links: &'a LinkContext,
) -> Option<Step<'a>> {
    Some(Step {
        extractor: context.extractor.as_deref()?,
        kind: kind?,
        base: Some(&links.base.url),
    })
}

impl Pending {
    /// Fills in what is to be extracted. Returns the body, unless it is too large.
    fn extract(&mut self, context: &CrawlContext) -> Result<Option<Vec<u8>>, Error> {
        let Some(body) = self.body.take() else { return Ok(None) };
        let step = step(context, self.kind, &self.link_context);
        if self.is_too_large {
            let memory = step.map_or(0, |step| step.memory_for(body.len()));
            Step::run_within(step, &body, memory.min(context.budget.heavy_bytes), &mut self.page)?;
            return Ok(None);
        }
        let body = body.into_vec()?;
        if let Some(step) = step {
            self.coverage = step.run(&body, &mut self.page);
        }
        Ok(Some(body))
    }

    /// Does all that is left without the thread's link cache.
    fn finish(mut self, context: &CrawlContext) -> Result<Finished, Error> {
        let body = self.extract(context)?;
        let Self { mut page, links, link_context, headers, coverage, .. } = self;
        let hooks = &context.options.hooks;
        let mut cache =
            (!hooks.judges_links() && !hooks.reads_responses()).then(|| LinkCache::new(256 << 10));
        let (mut links, is_cut) = links.resolve(&link_context, cache.as_mut(), context)?;
        page.truncated |= is_cut;
        if let Some(headers) = &headers {
            plugins::read_response(
                &mut page,
                headers,
                body.as_deref(),
                &mut links,
                (&link_context, context),
            )?;
        }
        if hooks.judges_links() {
            links = plugins::judge_all(&links, &page, context)?;
        }
        Ok((page, links, coverage))
    }
}

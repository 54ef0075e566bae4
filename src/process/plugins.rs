//! Calls the program's response and link hooks for one answer.

use std::io;

use reqwest::header::HeaderMap;

use super::found_links::FoundLinks;
use super::links::LinkContext;
use crate::crawl::{CrawlContext, Error};
use crate::hooks::{Link, LinkKind, Response};
use crate::link::{Priority, Via};
use crate::output::Page;

/// Lets the response hook read an answer, and adds the links that it gives to `links`.
pub fn read_response(
    page: &mut Page,
    headers: &HeaderMap,
    body: Option<&[u8]>,
    links: &mut FoundLinks,
    (link_context, context): (&LinkContext, &CrawlContext),
) -> Result<(), Error> {
    let urls = || {
        let mut urls = Vec::new();
        let read = links.for_each_block(|block| {
            urls.extend(block.map(|link| link.url.to_owned()));
            Ok::<_, Error>(())
        });
        read.map(|()| urls).map_err(io::Error::other)
    };
    let (base, added_links) = (&link_context.base, Vec::new());
    let mut response = Response { page, headers, body, base, links: &urls, added_links };
    context.options.hooks.read(&mut response).map_err(Error::Hook)?;
    for url in response.added_links {
        let key = context.fingerprinter.of(&url, &mut Vec::new()).to_bytes();
        links.push(link_context.page_via(), Priority::Normal, key, url.as_str().as_bytes())?;
    }
    Ok(())
}

/// The priority that the link hook gives a link of `page`, or `None` if it refuses it.
pub fn judge(
    url: &str,
    kind: LinkKind,
    page: &Page,
    context: &CrawlContext,
) -> Result<Option<Priority>, Error> {
    let source = page.final_url.as_ref().unwrap_or(&page.url);
    let link = Link { url, source, source_depth: page.depth, kind };
    Ok(context.options.hooks.judge(&link).map_err(Error::Hook)?.priority())
}

/// `links` with the link hook's verdicts.
pub fn judge_all(
    links: &FoundLinks,
    page: &Page,
    context: &CrawlContext,
) -> Result<FoundLinks, Error> {
    let mut judged = FoundLinks::new(context.spool());
    links.for_each_block(|block| {
        for link in block {
            let kind = match link.via {
                Via::Asset => LinkKind::Asset,
                Via::Sitemap => LinkKind::Sitemap,
                _ => LinkKind::Page,
            };
            let priority = judge(link.url, kind, page, context)?;
            let via = priority.map_or(Via::Refused, |_| link.via);
            judged.push(via, priority.unwrap_or_default(), link.key, link.url.as_bytes())?;
        }
        Ok::<_, Error>(())
    })?;
    Ok(judged)
}

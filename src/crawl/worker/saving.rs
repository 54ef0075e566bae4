//! The costly things made of a body: its WARC records, and its content and fields.

use tokio::sync::OwnedSemaphorePermit;

use super::links::Context;
use super::{JobError, Worker};
use crate::fetch::{ErrorCode, Response};
use crate::output::{Exchange, Page, Truncation};
use crate::parse::ExtractError;
use crate::store::Spool;

/// The most HTML that content and fields are extracted from.
pub const MAX_EXTRACTED: u64 = 64 << 20;

impl Worker {
    pub(super) async fn capture(
        &self,
        response: &Response<'_>,
        page: &Page,
        body: Spool,
        truncated: Option<Truncation>,
    ) -> Result<Spool, JobError> {
        let is_quick = body.is_in_memory();
        let exchange = Exchange {
            url: response.url().to_string(),
            date: page.fetched_at,
            address: response.peer(),
            request_headers: self.context.network.public_headers().clone(),
            version: response.version(),
            status: response.status(),
            headers: self.context.network.credentials.redact(response.url(), response.headers()),
            body,
            truncated,
        };
        let mut records = self.context.spool();
        let write = move || exchange.write(&mut records).map(|()| records);
        Ok(if is_quick { write()? } else { self.compute(write).await?? })
    }

    /// Fills in the record's content and fields. Returns the memory that pays for them.
    pub(super) async fn extract(
        &self,
        html: Spool,
        context: &Context,
        page: &mut Page,
    ) -> Result<Option<OwnedSemaphorePermit>, JobError> {
        let Some(extractor) = self.context.extractor.clone() else { return Ok(None) };
        let needed = extractor.memory_for(html.len()) + html.len();
        if html.len() > MAX_EXTRACTED || needed > self.context.budget.heavy_bytes {
            let limit = if html.len() > MAX_EXTRACTED { "64 MiB" } else { "memory_limit allows" };
            let message = format!("nothing was extracted: the page is larger than {limit}");
            page.set_error(ErrorCode::PageTooLarge, message);
            return Ok(None);
        }
        let memory = self.reserve_heavy(needed).await;
        let (encoding, base) = (context.encoding, context.base.clone());
        let extract = move || html.into_vec().map(|html| extractor.extract(&html, encoding, &base));
        match self.compute(extract).await?? {
            Ok(extracted) => (page.content, page.fields) = (extracted.content, extracted.fields),
            Err(error @ ExtractError::TooDeep) => {
                page.set_error(ErrorCode::PageTooDeep, error.to_string())
            }
            Err(error @ ExtractError::TooLarge) => {
                page.set_error(ErrorCode::PageTooLarge, error.to_string())
            }
        }
        Ok(memory)
    }
}

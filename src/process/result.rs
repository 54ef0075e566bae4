use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use super::found_links::FoundLinks;
use crate::crawl::Error;
use crate::fetch::Failure;
use crate::link::Priority;
use crate::output::Record;
use crate::spill::Spool;
use crate::store;
use crate::visited::FingerprintBytes;

/// All that came of one URL. Each output takes from it what it writes.
#[derive(Debug)]
pub struct PageResult {
    pub record: Record,
    pub links: Option<FoundLinks>,
    pub redirect: Option<Redirect>,
    /// Finished WARC records.
    pub warc_records: Option<Spool>,
    /// The body is a page and no sitemap, so no better role would get more from it.
    pub is_plain_page: bool,
    pub may_be_refusal: bool,
    /// Why the body stops short. No retry is left, unless the fault was not the host's.
    pub failure: Option<Box<Failure>>,
    /// Pays for all this until it is written.
    #[expect(dead_code, reason = "it is only held")]
    pub memory: Vec<OwnedSemaphorePermit>,
}

impl From<Record> for PageResult {
    fn from(record: Record) -> Self {
        let (links, redirect, warc_records, failure, memory) = Default::default();
        let (is_plain_page, may_be_refusal) = (false, false);
        Self {
            record,
            links,
            redirect,
            warc_records,
            is_plain_page,
            may_be_refusal,
            failure,
            memory,
        }
    }
}

/// Where an answer redirects to, if that can be crawled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redirect {
    pub url: String,
    pub key: FingerprintBytes,
    /// `None` if the link hook refused it.
    pub priority: Option<Priority>,
}

/// What ends a job early.
pub enum JobError {
    Request(Failure),
    /// The whole crawl must stop.
    Crawl(Error),
}

impl From<Failure> for JobError {
    fn from(failure: Failure) -> Self {
        Self::Request(failure)
    }
}

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        Self::Crawl(error)
    }
}

impl From<store::Error> for JobError {
    fn from(error: store::Error) -> Self {
        Self::Crawl(error.into())
    }
}

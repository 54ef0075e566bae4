use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::fetch::ErrorCode;
use crate::parse::Metadata;

/// A record keeps no more of a header.
pub(crate) const MAX_HEADER: usize = 1024;

/// What became of one URL that was fetched or finally failed: a line of `pages.jsonl`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// As first seen, without its fragment.
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Links from a seed.
    pub depth: u32,
    /// The first page that was seen to link or redirect here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub referrer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redirect_to: Option<String>,
    /// Where the answer came from, if redirects led back to a URL of their own chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub final_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    /// The decoded body's length, or the server's word for it if the body was not downloaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// The body stops short or was cut at `max_body`, or a limit left some of its links out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lang: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canonical: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub noindex: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_modified: Option<String>,
    /// `xxh3:` and the 64-bit hash of the decoded body, if it was downloaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_hash: Option<String>,
    pub fetched_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_ms: Option<u64>,
    /// The same time in microseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_us: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Map<String, Value>>,
    /// By name, the list of rows that an `[items]` table asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
}

impl Page {
    /// The start of the record for a request for `url`, which may be a redirect's target that is
    /// followed in place.
    pub(crate) fn new(url: String, redirected_from: Option<String>, depth: u32) -> Self {
        match redirected_from.filter(|from| *from != url) {
            Some(from) => Self { url: from, final_url: Some(url), depth, ..Self::default() },
            None => Self { url, depth, ..Self::default() },
        }
    }

    /// Notes the headers that a record keeps. `header` gives the value for a name in lower case.
    pub(crate) fn set_headers<'a>(&mut self, header: impl Fn(&'static str) -> Option<&'a [u8]>) {
        let kept = |name| {
            header(name)
                .map(|it| String::from_utf8_lossy(&it[..it.len().min(MAX_HEADER)]).into_owned())
        };
        (self.content_type, self.etag, self.last_modified) =
            (kept("content-type"), kept("etag"), kept("last-modified"));
    }

    /// Notes the length and the XXH3 hash of the decoded body.
    pub(crate) fn set_body(&mut self, length: u64, hash: u64) {
        (self.bytes, self.content_hash) = (Some(length), Some(format!("xxh3:{hash:016x}")));
    }

    /// The body bytes that were read for it.
    pub(crate) fn downloaded(&self) -> u64 {
        self.bytes.filter(|_| self.content_hash.is_some()).unwrap_or(0)
    }

    /// Whether the URL's state is `failed`. A 404 is an answer, not a failure.
    pub fn has_failed(&self) -> bool {
        self.error.is_some_and(ErrorCode::is_failure)
    }

    /// Sets the error, unless the record has a failure already.
    pub(crate) fn set_error(&mut self, code: ErrorCode, message: impl Into<String>) {
        if !self.has_failed() {
            (self.error, self.message) = (Some(code), Some(message.into()));
        }
    }

    pub(crate) fn set_elapsed(&mut self, elapsed: Duration) {
        self.elapsed_ms = Some(elapsed.as_millis() as u64);
        self.elapsed_us = Some(elapsed.as_micros() as u64);
    }

    /// Sets `fetched_at` to the present millisecond.
    pub(crate) fn stamp(&mut self) {
        let now = Timestamp::now();
        self.fetched_at = Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now);
    }
}

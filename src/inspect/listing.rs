//! A crawl's URLs, one after another.

use std::borrow::Cow;
use std::io;
use std::ops::{ControlFlow, Deref};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Error;
use super::part_set::PartSet;
use super::urls::Urls;
use crate::crawl;
use crate::fetch::ErrorCode;
use crate::urldb::{Note, State};

/// Where a URL that the crawl has seen stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum UrlState {
    Queued,
    /// Any answer that is final, 404 included.
    Fetched,
    /// No usable answer, or 429 or 5xx after the retries.
    Failed,
    Skipped,
}

impl UrlState {
    pub(super) fn of(state: State) -> Self {
        match state {
            State::Queued(_) => Self::Queued,
            State::Fetched(_) => Self::Fetched,
            State::Failed(_) => Self::Failed,
            State::Skipped(_) => Self::Skipped,
        }
    }

    /// The state as the commands spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Fetched => "fetched",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

/// One URL of a listing.
#[derive(Debug, Serialize)]
pub struct Row<'a> {
    pub url: &'a str,
    pub state: UrlState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The code of its skip reason or error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<&'a str>,
    pub depth: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub referrer: Option<&'a str>,
    #[serde(flatten)]
    pub details: Details<'a>,
}

/// What only a URL's page record knows.
#[derive(Debug, Default, Serialize)]
pub struct Details<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redirect_to: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<&'a Map<String, Value>>,
}

/// A JSON string that is copied only if it has escapes, also inside an `Option`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    url: Text<'a>,
    status: Option<u16>,
    error: Option<ErrorCode>,
    message: Option<Text<'a>>,
    depth: u32,
    referrer: Option<Text<'a>>,
    redirect_to: Option<Text<'a>>,
    content_type: Option<Text<'a>>,
    bytes: Option<u64>,
    title: Option<Text<'a>>,
    fields: Option<Map<String, Value>>,
}

/// The code and message of a URL's skip reason or error, from its state and its entry's note.
pub(super) fn cause(state: State, note: Note<'_>) -> Option<(&str, &str)> {
    match (state, note) {
        (State::Skipped(reason), Note::Rule(rule)) => Some((reason.code(), rule)),
        (State::Skipped(reason), _) => Some((reason.code(), reason.describe())),
        (_, Note::Error(code, message)) => Some((code.name(), message)),
        _ => None,
    }
}

pub fn for_each_url(
    crawl: &PartSet,
    state: Option<UrlState>,
    mut take: impl FnMut(&str) -> ControlFlow<()>,
) -> Result<(), crawl::Error> {
    for part in &crawl.parts {
        let mut urls = Urls::open(part)?;
        let mut numbers = 0..urls.count;
        while let Some(status) = urls.next_in(state, &mut numbers)? {
            if take(urls.table.entry(status)?.url).is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

pub fn for_each_row(
    crawl: &PartSet,
    state: Option<UrlState>,
    mut take: impl FnMut(Row<'_>) -> io::Result<()>,
) -> Result<(), Error> {
    crawl.parts.iter().try_for_each(|part| match state {
        Some(state @ (UrlState::Fetched | UrlState::Failed)) => part.for_each_record(|line| {
            let record: Record<'_> = line.parse()?;
            let has_failed = record.error.is_some_and(ErrorCode::is_failure);
            if has_failed != (state == UrlState::Failed) {
                return Ok(());
            }
            Ok(take(record.row(state, record.error.map(ErrorCode::name)))?)
        }),
        _ => journal_rows(Urls::open(part)?, state, &mut take),
    })
}

impl Record<'_> {
    fn row<'a>(&'a self, state: UrlState, reason: Option<&'a str>) -> Row<'a> {
        Row {
            url: &self.url,
            state,
            status: self.status,
            reason,
            message: self.message.as_deref(),
            depth: self.depth,
            referrer: self.referrer.as_deref(),
            details: Details {
                redirect_to: self.redirect_to.as_deref(),
                content_type: self.content_type.as_deref(),
                bytes: self.bytes,
                title: self.title.as_deref(),
                fields: self.fields.as_ref(),
            },
        }
    }
}

fn journal_rows(
    mut urls: Urls<'_>,
    state: Option<UrlState>,
    take: &mut impl FnMut(Row<'_>) -> io::Result<()>,
) -> Result<(), Error> {
    let mut numbers = 0..urls.count;
    while let Some(status) = urls.next_in(state, &mut numbers)? {
        let (entry, referrer) = urls.table.entry_and_referrer(status)?;
        let (reason, message) = cause(status.state, entry.note).unzip();
        take(Row {
            url: entry.url,
            state: UrlState::of(status.state),
            status: status.answer(),
            reason,
            message,
            depth: entry.depth,
            referrer,
            details: Details::default(),
        })?;
    }
    Ok(())
}

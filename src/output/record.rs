use std::io;

use super::page::Page;
use crate::extract::Coverage;
use crate::fetch::ErrorCode;
use crate::spill::Spool;
use crate::store::Error;

/// A [`Page`] as its line of JSON, with the little that the crawl's state needs of it. The line is
/// made on a fetch thread, which leaves the state's thread only a copy to do.
#[derive(Debug)]
pub struct Record {
    line: Spool,
    pub status: Option<u16>,
    pub error: Option<(ErrorCode, String)>,
    pub truncated: bool,
    /// See [`Page::downloaded`].
    pub downloaded: u64,
    /// What its extraction adds to the crawl's counts.
    pub coverage: Option<Box<Coverage>>,
}

impl Record {
    /// `line` is empty.
    pub fn new(page: Page, mut line: Spool) -> Result<Self, Error> {
        let written = serde_json::to_writer(&mut line, &page).map_err(io::Error::from);
        written.map_err(|error| error.downcast::<Error>().expect("only the spool can fail"))?;
        line.append(b"\n")?;
        let (downloaded, Page { status, error, message, truncated, .. }) =
            (page.downloaded(), page);
        Ok(Self { line, status, error: error.zip(message), truncated, downloaded, coverage: None })
    }

    /// See [`Page::has_failed`].
    pub fn has_failed(&self) -> bool {
        self.error.as_ref().is_some_and(|(code, _)| code.is_failure())
    }

    /// See [`Page::set_error`]. `spare` gives an empty spool.
    pub fn set_error(
        &mut self,
        code: ErrorCode,
        message: String,
        spare: impl Fn() -> Spool,
    ) -> Result<(), Error> {
        let mut page = Self::page_of(std::mem::replace(&mut self.line, spare()))?;
        page.set_error(code, message);
        Self::new(page, spare())
            .map(|record| *self = Self { coverage: self.coverage.take(), ..record })
    }

    /// Reads back what was a record's [`Self::line`].
    pub fn page_of(line: Spool) -> Result<Page, Error> {
        Ok(serde_json::from_slice(&line.into_vec()?).expect("the line was made from a page"))
    }

    /// With its newline.
    pub fn line(&self) -> &Spool {
        &self.line
    }
}

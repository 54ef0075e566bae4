//! Results that wait on disk until they are known to be no ban's.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::found_links::FoundLinks;
use super::result::{PageResult, Redirect};
use crate::disk::PinnedPath;
use crate::output::Record;
use crate::spill::{RecordFile, RecordId, Spool};
use crate::store::Error;

/// The blocks of a spool.
type Blocks = Vec<RecordId>;

#[derive(Serialize, Deserialize)]
struct Held<Note> {
    line: Blocks,
    links: Option<Blocks>,
    warc_records: Option<Blocks>,
    redirect: Option<Redirect>,
    is_plain_page: bool,
    note: Note,
}

/// Keeps each result with a `Note` of the caller's.
pub struct HeldResults<Note> {
    results: RecordFile<Held<Note>>,
    blocks: RecordFile<Vec<u8>>,
}

impl<Note: Serialize + DeserializeOwned> HeldResults<Note> {
    pub fn new(dir: &Arc<PinnedPath>) -> Self {
        Self { results: RecordFile::new(Arc::clone(dir)), blocks: RecordFile::new(Arc::clone(dir)) }
    }

    pub fn put(&self, result: &PageResult, note: Note) -> Result<RecordId, Error> {
        let put = |spool: &Spool| {
            let mut ids = Vec::new();
            spool.for_each(|block| self.blocks.put(&block.to_vec()).map(|id| ids.push(id)))?;
            Ok::<_, Error>(ids)
        };
        self.results.put(&Held {
            line: put(result.record.line())?,
            links: result.links.as_ref().map(FoundLinks::spool).map(put).transpose()?,
            warc_records: result.warc_records.as_ref().map(put).transpose()?,
            redirect: result.redirect.clone(),
            is_plain_page: result.is_plain_page,
            note,
        })
    }

    /// `spare` gives an empty spool.
    pub fn get(
        &self,
        id: RecordId,
        spare: impl Fn() -> Spool,
    ) -> Result<(PageResult, Note), Error> {
        let get = |ids: Blocks| {
            let mut spool = spare();
            ids.into_iter().try_for_each(|id| spool.push(&[&self.blocks.get(id)?]))?;
            Ok::<_, Error>(spool)
        };
        let held = self.results.get(id)?;
        let record = Record::new(Record::page_of(get(held.line)?)?, spare())?;
        let result = PageResult {
            links: held.links.map(get).transpose()?.map(FoundLinks::new),
            warc_records: held.warc_records.map(get).transpose()?,
            redirect: held.redirect,
            is_plain_page: held.is_plain_page,
            ..record.into()
        };
        Ok((result, held.note))
    }
}

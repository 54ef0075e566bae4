use serde::{Deserialize, Serialize};

use super::entry::UrlEntry;
use super::ids::{JournalOffset, UrlId};
use super::journal::Record;
use super::state_table::StateTable;
use super::status::UrlStatus;
use crate::disk::PinnedPath;
use crate::store::{Access, Error, Log, LogReader, Unsynced};
use crate::visited::FingerprintBytes;

/// Statuses held in memory while the journal is replayed.
const REPLAY_BATCH: usize = 16 << 10;
/// Replaying more URLs than this takes longer than a checkpoint does.
const LONG_REPLAY: u64 = 64 << 10;

/// What a manifest says of the journal and the state table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableMark {
    pub journal_bytes: u64,
    /// The state table's file has every change in this much of the journal.
    #[serde(rename = "ledger_through")]
    pub states_through: u64,
    /// The URLs in that much of the journal.
    #[serde(rename = "ledger_urls")]
    pub states: u64,
}

impl TableMark {
    /// The same journal with a state table that must be rebuilt.
    pub fn without_states(self) -> Self {
        Self { journal_bytes: self.journal_bytes, ..Self::default() }
    }
}

/// Every URL of a crawl by id: the journal, and the state table that indexes it.
#[derive(Debug)]
pub struct UrlTable {
    journal: Log,
    states: StateTable,
    entries: LogReader,
    referrers: LogReader,
    /// The journal bytes and URLs that the state table's file has been given.
    handed_over: (u64, u64),
    /// See [`Self::offer_referrer`].
    offered: Option<String>,
    replayed_urls: u64,
}

impl UrlTable {
    pub const JOURNAL: &str = "journal";
    pub const STATES: &str = "ledger";

    /// Opens the files in `dir` as `mark` describes them, and replays the journal's tail.
    pub fn open(dir: &PinnedPath, mark: TableMark, access: Access) -> Result<Self, Error> {
        let journal = Log::open(dir.join(Self::JOURNAL), mark.journal_bytes, access)?;
        let mut states = StateTable::new(dir.join(Self::STATES), mark.states);
        let mut tail = LogReader::sequential(mark.states_through);
        while let Some((offset, payload)) = tail.next(&journal)? {
            match Record::decode(payload) {
                Some(Record::Entry { id, status, .. } | Record::Change { id, status })
                    if id.0 <= states.len() =>
                {
                    states.set(id, status);
                }
                Some(Record::Referrer { .. } | Record::Superseded { .. }) => {}
                _ => return Err(journal.damaged(offset)),
            }
            if access == Access::Write && states.pending() >= REPLAY_BATCH {
                states.take_changes().write(states.path())?;
            }
        }
        let mut handed_over = (mark.states_through, mark.states);
        if access == Access::Write {
            states.take_changes().write(states.path())?;
            handed_over = (journal.len(), states.len());
        }
        let (entries, referrers) = (LogReader::random(), LogReader::random());
        let replayed_urls = states.len() - mark.states;
        Ok(Self { journal, states, entries, referrers, handed_over, offered: None, replayed_urls })
    }

    /// Whether opening replayed so much of the journal that a checkpoint should spare the next.
    pub fn was_slow_to_open(&self) -> bool {
        self.replayed_urls > LONG_REPLAY
    }

    /// How many URLs there are; also the next id.
    pub fn len(&self) -> u64 {
        self.states.len()
    }

    /// Where the next record will begin.
    pub fn journal_end(&self) -> JournalOffset {
        JournalOffset(self.journal.len())
    }

    /// How many changed statuses wait in memory for a checkpoint.
    pub fn pending(&self) -> usize {
        self.states.pending()
    }

    /// What a reader could open now without replaying anything, if nothing has changed since
    /// [`Self::open`].
    pub fn as_opened(&self) -> TableMark {
        let (states_through, states) = self.handed_over;
        TableMark { journal_bytes: states_through, states_through, states }
    }

    pub fn status(&mut self, id: UrlId) -> Result<UrlStatus, Error> {
        self.states.get(id)
    }

    /// The entry that a status points at.
    pub fn entry(&mut self, status: UrlStatus) -> Result<UrlEntry<'_>, Error> {
        self.entry_at(status.entry).map(|(_, entry)| entry)
    }

    /// The entry at a journal offset, and its URL's id.
    pub fn entry_at(&mut self, offset: JournalOffset) -> Result<(UrlId, UrlEntry<'_>), Error> {
        read_entry(&mut self.entries, &self.journal, offset)
    }

    /// The URL that an entry's `referrer` points at, and that page's own `referrer`.
    pub fn referrer(
        &mut self,
        offset: JournalOffset,
    ) -> Result<(&str, Option<JournalOffset>), Error> {
        read_referrer(&mut self.referrers, &self.journal, offset)
    }

    /// The entry that a status points at, and the URL of its referrer.
    pub fn entry_and_referrer(
        &mut self,
        status: UrlStatus,
    ) -> Result<(UrlEntry<'_>, Option<&str>), Error> {
        let (_, entry) = read_entry(&mut self.entries, &self.journal, status.entry)?;
        let referrer =
            entry.referrer.map(|at| read_referrer(&mut self.referrers, &self.journal, at));
        Ok((entry, referrer.transpose()?.map(|(url, _)| url)))
    }

    /// Gives a known id, or the next one, a new entry. `status.entry` is set here.
    pub fn enter(
        &mut self,
        id: UrlId,
        status: UrlStatus,
        entry: UrlEntry<'_>,
    ) -> Result<(), Error> {
        self.write_offered()?;
        let status = UrlStatus { entry: self.journal_end(), ..status };
        self.append(Record::Entry { id, status, entry })?;
        self.states.set(id, status);
        Ok(())
    }

    /// Changes a known URL's status.
    pub fn change(&mut self, id: UrlId, status: UrlStatus) -> Result<(), Error> {
        self.append(Record::Change { id, status })?;
        self.states.set(id, status);
        Ok(())
    }

    /// Notes that the page record of a URL no longer counts. Returns the note's offset.
    pub fn supersede(&mut self, key: FingerprintBytes) -> Result<JournalOffset, Error> {
        self.append(Record::Superseded { key })
    }

    /// Returns what entries point at a referring page with that has no entry here. The page is
    /// recorded only if a URL changes before `None` withdraws the offer.
    pub fn offer_referrer(&mut self, url: Option<&str>) -> Option<JournalOffset> {
        self.offered = url.map(str::to_owned);
        url.map(|_| self.journal_end())
    }

    fn write_offered(&mut self) -> Result<(), Error> {
        self.offered
            .take()
            .map_or(Ok(()), |url| self.append(Record::Referrer { url: &url }).map(drop))
    }

    fn append(&mut self, record: Record<'_>) -> Result<JournalOffset, Error> {
        self.write_offered()?;
        self.journal.append(|out| record.encode(out)).map(JournalOffset)
    }

    /// This table's part of a checkpoint. The checkpoint before must be complete.
    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<TableMark, Error> {
        let journal_bytes = self.journal.mark(unsynced)?;
        let (states_through, states) = self.handed_over;
        if states > 0 {
            unsynced.add(self.states.path());
        }
        self.handed_over = (journal_bytes, self.len());
        let (changes, path) = (self.states.take_changes(), self.states.path().clone());
        unsynced.afterwards(Box::new(move || changes.write(&path)));
        Ok(TableMark { journal_bytes, states_through, states })
    }

    /// Checks every record and status, until `keep_going` says no.
    pub fn verify(&mut self, keep_going: impl Fn() -> bool) -> Result<(), Error> {
        let mut records = LogReader::sequential(0);
        while keep_going() && records.next(&self.journal)?.is_some() {}
        (0..self.len())
            .take_while(|_| keep_going())
            .try_for_each(|id| self.status(UrlId(id)).map(drop))
    }
}

fn read_entry<'a>(
    reader: &'a mut LogReader,
    journal: &Log,
    offset: JournalOffset,
) -> Result<(UrlId, UrlEntry<'a>), Error> {
    match Record::decode(reader.read(journal, offset.0)?) {
        Some(Record::Entry { id, entry, .. }) => Ok((id, entry)),
        _ => Err(journal.damaged(offset.0)),
    }
}

fn read_referrer<'a>(
    reader: &'a mut LogReader,
    journal: &Log,
    offset: JournalOffset,
) -> Result<(&'a str, Option<JournalOffset>), Error> {
    match Record::decode(reader.read(journal, offset.0)?) {
        Some(Record::Entry { entry, .. }) if entry.referrer < Some(offset) => {
            Ok((entry.url, entry.referrer))
        }
        Some(Record::Referrer { url }) => Ok((url, None)),
        _ => Err(journal.damaged(offset.0)),
    }
}

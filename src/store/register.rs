use serde::{Deserialize, Serialize};

use super::checkpoint::StateTableWrite;
use super::ledger::StateTable;
use super::{
    Access, Error, FingerprintBytes, Log, LogReader, Record, Unsynced, UrlEntry, UrlStatus,
};
use crate::disk::PinnedPath;

/// Slots held in memory while the journal is replayed.
const REPLAY_BATCH: usize = 16 << 10;
/// Replaying more URLs than this takes longer than a checkpoint does.
const LONG_REPLAY: u64 = 64 << 10;

/// What a manifest says of the journal and the ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableMark {
    pub journal_bytes: u64,
    /// The ledger file has every change in this much of the journal.
    pub ledger_through: u64,
    /// The URLs in that much of the journal.
    pub ledger_urls: u64,
}

impl TableMark {
    /// The same journal with a ledger that must be rebuilt.
    pub fn without_states(self) -> Self {
        Self { journal_bytes: self.journal_bytes, ..Self::default() }
    }
}

/// Every URL of a crawl under a dense number: the journal, and the ledger that indexes it.
#[derive(Debug)]
pub struct UrlTable {
    journal: Log,
    ledger: StateTable,
    entries: LogReader,
    referrers: LogReader,
    /// The journal bytes and URLs that the ledger file has been given.
    handed_over: (u64, u64),
    /// See [`Self::offer_referrer`].
    offered: Option<String>,
    replayed_urls: u64,
}

impl UrlTable {
    /// Opens the files in `dir` as `mark` describes them, and replays the journal's tail.
    pub fn open(dir: &PinnedPath, mark: TableMark, access: Access) -> Result<Self, Error> {
        let journal = Log::open(dir.join("journal"), mark.journal_bytes, access)?;
        let mut ledger = StateTable::new(dir.join("ledger"), mark.ledger_urls);
        let mut tail = LogReader::sequential(mark.ledger_through);
        while let Some((offset, payload)) = tail.next(&journal)? {
            match Record::decode(payload) {
                Some(Record::Entry { number, slot, .. } | Record::Change { number, slot })
                    if number <= ledger.len() =>
                {
                    ledger.set(number, slot);
                }
                Some(Record::Referrer { .. } | Record::Superseded { .. }) => {}
                _ => return Err(journal.damaged(offset)),
            }
            if access == Access::Write && ledger.pending() >= REPLAY_BATCH {
                ledger.take_changes().write(ledger.path())?;
            }
        }
        let mut handed_over = (mark.ledger_through, mark.ledger_urls);
        if access == Access::Write {
            ledger.take_changes().write(ledger.path())?;
            handed_over = (journal.len(), ledger.len());
        }
        let (entries, referrers) = (LogReader::random(), LogReader::random());
        let replayed_urls = ledger.len() - mark.ledger_urls;
        Ok(Self { journal, ledger, entries, referrers, handed_over, offered: None, replayed_urls })
    }

    /// Whether opening replayed so much of the journal that a checkpoint should spare the next.
    pub fn was_slow_to_open(&self) -> bool {
        self.replayed_urls > LONG_REPLAY
    }

    /// How many URLs have a number; also the next number.
    pub fn len(&self) -> u64 {
        self.ledger.len()
    }

    pub fn journal(&self) -> &Log {
        &self.journal
    }

    /// How many changed slots wait in memory for a checkpoint.
    pub fn pending(&self) -> usize {
        self.ledger.pending()
    }

    /// What a reader could open now without replaying anything, if nothing has changed since
    /// [`Self::open`].
    pub fn as_opened(&self) -> TableMark {
        let (ledger_through, ledger_urls) = self.handed_over;
        TableMark { journal_bytes: ledger_through, ledger_through, ledger_urls }
    }

    pub fn slot(&mut self, number: u64) -> Result<UrlStatus, Error> {
        self.ledger.get(number)
    }

    /// The entry that a slot points at.
    pub fn entry(&mut self, slot: UrlStatus) -> Result<UrlEntry<'_>, Error> {
        read_entry(&mut self.entries, &self.journal, slot.entry).map(|(_, entry)| entry)
    }

    /// The entry at a journal offset, and its URL's number.
    pub fn entry_at(&mut self, offset: u64) -> Result<(u64, UrlEntry<'_>), Error> {
        read_entry(&mut self.entries, &self.journal, offset)
    }

    /// The URL that an entry's `referrer` points at, and that page's own `referrer`.
    pub fn referrer(&mut self, offset: u64) -> Result<(&str, Option<u64>), Error> {
        read_referrer(&mut self.referrers, &self.journal, offset)
    }

    /// The entry that a slot points at, and the URL of its referrer.
    pub fn entry_and_referrer(
        &mut self,
        slot: UrlStatus,
    ) -> Result<(UrlEntry<'_>, Option<&str>), Error> {
        let (_, entry) = read_entry(&mut self.entries, &self.journal, slot.entry)?;
        let referrer =
            entry.referrer.map(|at| read_referrer(&mut self.referrers, &self.journal, at));
        Ok((entry, referrer.transpose()?.map(|(url, _)| url)))
    }

    /// Gives a known number, or the next one, a new entry. `slot.entry` is set here.
    pub fn enter(
        &mut self,
        number: u64,
        slot: UrlStatus,
        entry: UrlEntry<'_>,
    ) -> Result<(), Error> {
        self.write_offered()?;
        let slot = UrlStatus { entry: self.journal.len(), ..slot };
        self.journal.append(|out| Record::Entry { number, slot, entry }.encode(out))?;
        self.ledger.set(number, slot);
        Ok(())
    }

    /// Changes a known URL's slot.
    pub fn change(&mut self, number: u64, slot: UrlStatus) -> Result<(), Error> {
        self.write_offered()?;
        self.journal.append(|out| Record::Change { number, slot }.encode(out))?;
        self.ledger.set(number, slot);
        Ok(())
    }

    /// Notes that the page record of a URL no longer counts. Returns the note's offset.
    pub fn supersede(&mut self, key: FingerprintBytes) -> Result<u64, Error> {
        self.write_offered()?;
        self.journal.append(|out| Record::Superseded { key }.encode(out))
    }

    fn write_offered(&mut self) -> Result<(), Error> {
        self.offered.take().map_or(Ok(()), |url| self.add_referrer(&url).map(drop))
    }

    /// Records a referring page that has no entry here. Returns what entries point at it with.
    pub fn add_referrer(&mut self, url: &str) -> Result<u64, Error> {
        self.journal.append(|out| Record::Referrer { url }.encode(out))
    }

    /// As [`Self::add_referrer`], but the page is recorded only if a URL changes before
    /// `None` withdraws the offer.
    pub fn offer_referrer(&mut self, url: Option<&str>) -> Option<u64> {
        self.offered = url.map(str::to_owned);
        url.map(|_| self.journal.len())
    }

    /// This register's part of a checkpoint. The checkpoint before must be complete.
    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<TableMark, Error> {
        let journal_bytes = self.journal.mark(unsynced)?;
        let (ledger_through, ledger_urls) = self.handed_over;
        if ledger_urls > 0 {
            unsynced.add(self.ledger.path());
        }
        self.handed_over = (journal_bytes, self.len());
        let changes = self.ledger.take_changes();
        unsynced.ledger = Some(StateTableWrite { path: self.ledger.path().clone(), changes });
        Ok(TableMark { journal_bytes, ledger_through, ledger_urls })
    }

    /// Checks every record and slot, until `keep_going` says no.
    pub fn verify(&mut self, keep_going: impl Fn() -> bool) -> Result<(), Error> {
        let mut records = LogReader::sequential(0);
        while keep_going() && records.next(&self.journal)?.is_some() {}
        (0..self.len()).take_while(|_| keep_going()).try_for_each(|n| self.slot(n).map(drop))
    }
}

fn read_entry<'a>(
    reader: &'a mut LogReader,
    journal: &Log,
    offset: u64,
) -> Result<(u64, UrlEntry<'a>), Error> {
    match Record::decode(reader.read(journal, offset)?) {
        Some(Record::Entry { number, entry, .. }) => Ok((number, entry)),
        _ => Err(journal.damaged(offset)),
    }
}

fn read_referrer<'a>(
    reader: &'a mut LogReader,
    journal: &Log,
    offset: u64,
) -> Result<(&'a str, Option<u64>), Error> {
    match Record::decode(reader.read(journal, offset)?) {
        Some(Record::Entry { entry, .. }) if entry.referrer < Some(offset) => {
            Ok((entry.url, entry.referrer))
        }
        Some(Record::Referrer { url }) => Ok((url, None)),
        _ => Err(journal.damaged(offset)),
    }
}

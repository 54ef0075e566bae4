use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::entry::{Candidate, Note, OwnedEntry, UrlEntry};
use super::ids::{JournalOffset, UrlId};
use super::status::{State, UrlStatus};
use super::table::{TableMark, UrlTable};
use crate::crawl::{Error, Stats, UrlCounts};
use crate::disk::PinnedPath;
use crate::link::{Role, Vias};
use crate::store::{Access, Unsynced};
use crate::visited::{Fingerprint, MAX_BATCH, Snapshot, VisitedMap, VisitedOptions};

/// What the visited set keeps for a URL: its id, and [`UrlStatus::revisable`].
#[derive(Clone, Copy, Debug)]
pub struct Known(pub u64);

impl Known {
    pub fn new(id: UrlId, status: UrlStatus) -> Self {
        Self(id.0 << 1 | u64::from(status.revisable))
    }

    pub fn id(self) -> UrlId {
        UrlId(self.0 >> 1)
    }

    pub fn is_revisable(self) -> bool {
        self.0 & 1 == 1
    }
}

/// What a manifest says of the URLs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UrlDbMark {
    #[serde(rename = "register")]
    pub table: TableMark,
    pub visited: Snapshot,
    /// No URL has a greater depth.
    pub deepest: u32,
    /// The journal's first note of a superseded record that the page files still hold.
    pub superseded_from: Option<JournalOffset>,
}

impl UrlDbMark {
    /// Disowns the state table and the visited set, so that opening the crawl rebuilds them.
    pub fn forget_derived(&mut self) {
        (self.table, self.visited) = (self.table.without_states(), Snapshot::default());
    }
}

/// The size of the visited set.
#[derive(Clone, Copy, Debug)]
pub struct UrlDbSizes<'a> {
    pub visited: &'a VisitedOptions,
    pub memory: u64,
}

/// Every URL of a crawl, by id and by fingerprint, and the counts of their states.
pub struct UrlDb {
    table: UrlTable,
    visited: VisitedMap,
    counts: Counts,
    deepest: u32,
    superseded_from: Option<JournalOffset>,
    revisions: u64,
    /// The visited set's snapshot in the latest mark.
    marked: Option<Snapshot>,
}

impl UrlDb {
    /// Opens the files in `state` as of `mark`, with which `stats` were saved.
    pub fn open(
        state: &PinnedPath,
        mark: &UrlDbMark,
        stats: &Stats,
        sizes: UrlDbSizes<'_>,
    ) -> Result<Self, Error> {
        let mut table = UrlTable::open(state, mark.table, Access::Write)?;
        let dir = Self::visited_dir(state);
        let mut visited = VisitedMap::open_in(dir, sizes.visited, sizes.memory, &mark.visited)?;
        // The URLs that the visited set held only in memory.
        let mut batch = Vec::with_capacity(MAX_BATCH);
        for id in (mark.visited.spilled()..table.len()).map(UrlId) {
            let status = table.status(id)?;
            batch.push((Fingerprint::from_bytes(status.key), Known::new(id, status).0));
            if batch.len() == MAX_BATCH {
                visited.restore(&batch)?;
                batch.clear();
            }
        }
        visited.restore(&batch)?;
        let UrlDbMark { deepest, superseded_from, .. } = *mark;
        let counts = Counts::of(stats);
        Ok(Self { table, visited, counts, deepest, superseded_from, revisions: 0, marked: None })
    }

    /// Where the visited set's runs are.
    pub fn visited_dir(state: &PinnedPath) -> PinnedPath {
        state.join("visited")
    }

    /// For reading; every change goes through the methods here.
    pub fn table(&self) -> &UrlTable {
        &self.table
    }

    pub fn counts(&self) -> UrlCounts {
        self.counts.urls()
    }

    /// No URL has a greater depth.
    pub fn deepest(&self) -> u32 {
        self.deepest
    }

    /// Rises with each [`Self::revise`], so that a copy of a status can be seen to be current.
    pub fn revisions(&self) -> u64 {
        self.revisions
    }

    pub fn has_superseded_records(&self) -> bool {
        self.superseded_from.is_some()
    }

    pub fn status(&mut self, id: UrlId) -> Result<UrlStatus, Error> {
        Ok(self.table.status(id)?)
    }

    pub fn entry(&mut self, status: UrlStatus) -> Result<UrlEntry<'_>, Error> {
        Ok(self.table.entry(status)?)
    }

    /// See [`UrlTable::entry_and_referrer`].
    pub fn entry_and_referrer(
        &mut self,
        status: UrlStatus,
    ) -> Result<(UrlEntry<'_>, Option<&str>), Error> {
        Ok(self.table.entry_and_referrer(status)?)
    }

    /// See [`UrlTable::referrer`].
    pub fn referrer(&mut self, at: JournalOffset) -> Result<(&str, Option<JournalOffset>), Error> {
        Ok(self.table.referrer(at)?)
    }

    /// See [`UrlTable::offer_referrer`].
    pub fn offer_referrer(&mut self, url: Option<&str>) -> Option<JournalOffset> {
        self.table.offer_referrer(url)
    }

    /// The status of the URL with this fingerprint, if there is one. It counts as no lookup.
    pub fn find(&mut self, key: Fingerprint) -> Result<Option<UrlStatus>, Error> {
        self.visited.get(key)?.map(|known| self.status(Known(known).id())).transpose()
    }

    /// Replaces `found` with what is [`Known`] of at most [`MAX_BATCH`] links' fingerprints. Those
    /// that are absent may be [added](Self::add) until the next lookup.
    pub fn look_up(
        &mut self,
        keys: &[Fingerprint],
        found: &mut Vec<Option<u64>>,
    ) -> Result<(), Error> {
        Ok(self.visited.lookup(keys, found)?)
    }

    /// As [`Self::look_up`], but an absent one must be looked up again before it is added.
    pub fn confirm_repeats(
        &mut self,
        keys: &[Fingerprint],
        found: &mut Vec<Option<u64>>,
    ) -> Result<(), Error> {
        self.visited.get_batch(keys, found)?;
        self.count_repeats(found.iter().flatten().count() as u64);
        Ok(())
    }

    /// Counts lookups of known URLs that a cache answered.
    pub fn count_repeats(&mut self, repeats: u64) {
        self.visited.count_repeats(repeats);
    }

    /// Once some lookups can need the disk: tells which do, at the least cost for all of `links`.
    pub fn needs_disk(
        &self,
        links: &[Candidate<'_>],
    ) -> Option<impl Fn(Fingerprint) -> bool + use<'_>> {
        self.visited.has_spilled().then(|| {
            links.iter().for_each(|link| self.visited.prefetch(link.key));
            |key| self.visited.needs_read(key)
        })
    }

    /// Adds a URL that the latest lookup found absent, unless it has been added since.
    pub fn add(
        &mut self,
        key: Fingerprint,
        entry: UrlEntry<'_>,
        state: State,
    ) -> Result<Result<UrlId, Known>, Error> {
        let is_page = matches!(state, State::Queued(Role::Page | Role::Sitemap));
        let status = UrlStatus {
            key: key.to_bytes(),
            entry: JournalOffset::default(),
            state,
            http_status: 0,
            vias: Vias::of(entry.via),
            revisable: !is_page || !entry.chain.is_empty(),
        };
        let id = UrlId(self.table.len());
        if let Some(known) = self.visited.insert(key, Known::new(id, status).0) {
            return Ok(Err(Known(known)));
        }
        self.table.enter(id, status, entry)?;
        self.deepest = self.deepest.max(entry.depth);
        self.counts.move_url(None, state);
        Ok(Ok(id))
    }

    /// Replaces what is known of how the crawl came to a URL.
    pub fn revise(
        &mut self,
        id: UrlId,
        old: UrlStatus,
        new: UrlStatus,
        entry: UrlEntry<'_>,
    ) -> Result<(), Error> {
        self.leave_state(old, new.state)?;
        self.revisions += 1;
        self.deepest = self.deepest.max(entry.depth);
        Ok(self.table.enter(id, new, entry)?)
    }

    /// Changes a URL's state. `http_status` and `note` are those of its record or of its skip.
    pub fn set_state(
        &mut self,
        id: UrlId,
        old: UrlStatus,
        state: State,
        http_status: u16,
        note: Note<'_>,
    ) -> Result<(), Error> {
        self.leave_state(old, state)?;
        let new = UrlStatus { state, http_status, ..old };
        if state.has_record() {
            self.counts.add_record(new, note, 1);
        }
        // A queued URL has no note.
        if note == Note::None && matches!(old.state, State::Queued(_)) {
            return Ok(self.table.change(id, new)?);
        }
        let entry = OwnedEntry::from(self.table.entry(old)?);
        Ok(self.table.enter(id, new, UrlEntry { note, ..entry.get() })?)
    }

    /// A URL that goes back to having no record has its record superseded.
    fn leave_state(&mut self, old: UrlStatus, new: State) -> Result<(), Error> {
        if old.state.has_record() && !new.has_record() {
            self.counts.add_record(old, self.table.entry(old)?.note, -1);
            let offset = self.table.supersede(old.key)?;
            self.superseded_from.get_or_insert(offset);
        }
        self.counts.move_url(Some(old.state), new);
        Ok(())
    }

    /// Notes that the page files now hold just the records that `stats` count.
    pub fn forget_superseded(&mut self, stats: &Stats) {
        (self.counts, self.superseded_from) = (Counts::of(stats), None);
    }

    /// The URLs' part of a checkpoint. The checkpoint before must be durable.
    pub fn mark(&mut self, stats: &mut Stats, unsynced: &mut Unsynced) -> Result<UrlDbMark, Error> {
        self.release_replaced_runs();
        let visited = self.visited.snapshot()?;
        self.marked = Some(visited.clone());
        Ok(UrlDbMark { visited, ..self.mark_journal(stats, unsynced)? })
    }

    /// As [`Self::mark`], but leaves the damaged state table and visited set to be rebuilt.
    pub fn mark_without_derived(
        &mut self,
        stats: &mut Stats,
        unsynced: &mut Unsynced,
    ) -> Result<UrlDbMark, Error> {
        let mut mark = self.mark_journal(stats, unsynced)?;
        mark.forget_derived();
        Ok(mark)
    }

    fn mark_journal(
        &mut self,
        stats: &mut Stats,
        unsynced: &mut Unsynced,
    ) -> Result<UrlDbMark, Error> {
        self.counts.write_to(stats);
        stats.visited = self.visited.stats();
        let Self { deepest, superseded_from, .. } = *self;
        let table = self.table.mark(unsynced)?;
        Ok(UrlDbMark { table, visited: Snapshot::default(), deepest, superseded_from })
    }

    /// Deletes the runs that only checkpoints before the latest mark need. That must be durable.
    pub fn release_replaced_runs(&mut self) {
        self.marked.take().inspect(|snapshot| self.visited.committed(snapshot));
    }
}

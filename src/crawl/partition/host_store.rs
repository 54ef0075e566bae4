use std::fs::File;
use std::os::unix::fs::FileExt;

use std::time::Duration;

use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::site::HostState;
use crate::crawl::Error;
use crate::crawl::context::CrawlContext;
use crate::disk::PinnedPath;
use crate::parse::Robots;
use crate::store::{Access, Log, LogReader, OnPath};
use crate::visited::{Fingerprint, VisitedMap};

/// An idle host, and when its server last saw a request.
pub type Parked = (HostState, Option<Duration>);

/// Keeps idle hosts and robots.txt context on disk for the length of a run.
pub struct HostStore {
    items: Log,
    reader: LogReader,
    hash_seed: u64,
    /// From a host's name to its place in `offsets`.
    places: VisitedMap,
    /// Each parked host's latest offset in `items`.
    offsets: File,
    dir: PinnedPath,
    robots: HashMap<u64, Robots>,
    robots_bytes: usize,
    max_robots_bytes: usize,
}

impl HostStore {
    pub fn new(context: &CrawlContext) -> Result<Self, Error> {
        let dir = context.scratch();
        Ok(Self {
            items: Log::open(dir.join("store"), 0, Access::Write)?,
            reader: LogReader::random(),
            hash_seed: context.hash_seed,
            places: context.scratch_map(context.budget.host_index_bytes),
            offsets: dir.temp_file().on("create a file in", dir)?,
            dir: dir.clone(),
            robots: HashMap::default(),
            robots_bytes: 0,
            max_robots_bytes: context.budget.robots_bytes,
        })
    }

    /// Returns what [`Self::get`] finds it by.
    pub fn put(&mut self, item: &impl Serialize) -> Result<u64, Error> {
        Ok(self.items.append(|out| _ = postcard::to_io(item, out).expect("it is plain data"))?)
    }

    pub fn get<T: DeserializeOwned>(&mut self, offset: u64) -> Result<T, Error> {
        let item = postcard::from_bytes(self.reader.read(&self.items, offset)?);
        Ok(item.map_err(|_| self.items.damaged(offset))?)
    }

    pub fn evict(&mut self, name: &str, host: &Parked) -> Result<(), Error> {
        let (key, mut found) = (Fingerprint::of(self.hash_seed, name.as_bytes()), Vec::new());
        self.places.lookup(&[key], &mut found)?;
        let place = found[0].unwrap_or(self.places.len());
        if found[0].is_none() {
            self.places.insert(key, place);
        }
        let offset = self.put(host)?.to_le_bytes();
        Ok(self.offsets.write_all_at(&offset, place * 8).on("write a file in", &self.dir)?)
    }

    pub fn parked(&mut self, name: &str) -> Result<Option<Parked>, Error> {
        let Some(place) = self.places.get(Fingerprint::of(self.hash_seed, name.as_bytes()))? else {
            return Ok(None);
        };
        let mut offset = [0; 8];
        self.offsets.read_exact_at(&mut offset, place * 8).on("read a file in", &self.dir)?;
        self.get(u64::from_le_bytes(offset)).map(Some)
    }

    /// Returns what [`Self::robots`] finds them by.
    pub fn put_robots(&mut self, robots: Robots) -> Result<u64, Error> {
        let offset = self.put(&robots)?;
        self.cache(offset, robots);
        Ok(offset)
    }

    pub fn robots(&mut self, offset: u64) -> Result<&Robots, Error> {
        if !self.robots.contains_key(&offset) {
            let robots = self.get(offset)?;
            self.cache(offset, robots);
        }
        Ok(&self.robots[&offset])
    }

    fn cache(&mut self, offset: u64, robots: Robots) {
        let bytes = robots.heap_bytes() + 2 * size_of::<Robots>();
        if self.robots_bytes + bytes > self.max_robots_bytes {
            self.robots.clear();
            self.robots_bytes = 0;
        }
        self.robots_bytes += bytes;
        self.robots.insert(offset, robots);
    }
}

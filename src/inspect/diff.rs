//! What changed between two crawls.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Error;
use super::listing::cause;
use super::part_set::PartSet;
use super::urls::Urls;
use super::version::{Change, Difference, Version};
use crate::crawl::Status;
use crate::link::{Identity, Parts, Role};
use crate::sets::{Partitioned, Sorter};
use crate::urldb::{Note, State, UrlId};
use crate::visited::{VisitedOptions, VisitedSet};

/// What one of the crawls knows of an identity.
#[derive(Serialize, Deserialize)]
enum DiffInput<'a> {
    /// With its place in the order of fetching.
    Old(u64, #[serde(borrow)] Version<'a>),
    New(Version<'a>),
    /// The newer crawl saw it and did not fetch it, for the reason with this code.
    Unfetched(&'a str),
    /// The newer crawl fetched it for its status only.
    Unread,
}

/// Compares two crawls in three sorted passes: by identity, along the older crawl's links, and by URL.
struct Comparison {
    identity: Identity,
    /// Records of the older crawl whose URLs the newer has not seen, each after its referrer's.
    missing: Sorter,
    /// The identities of pages whose links the newer crawl does not know.
    unread: VisitedSet,
    differences: Sorter,
    unchanged: u64,
}

pub fn diff(
    crawl: &PartSet,
    newer: &PartSet,
    temp_dir: &Path,
    mut take: impl FnMut(Difference) -> io::Result<()>,
) -> Result<u64, Error> {
    let share = crawl.working_memory().min(newer.working_memory()) / 8;
    let ignored = [crawl, newer].map(|crawl| crawl.settings().ignore_params()).concat();
    let expected_urls = crawl.stats().urls.seen.max(1);
    let options = VisitedOptions { expected_urls, ..VisitedOptions::default() };
    let mut comparison = Comparison {
        identity: Identity::new(&ignored),
        missing: Sorter::new(share, temp_dir),
        unread: VisitedSet::new(temp_dir, &options, share),
        differences: Sorter::new(share, temp_dir),
        unchanged: 0,
    };
    let mut inputs = Partitioned::new(5 * share, temp_dir);
    let (mut key, mut value) = (Vec::new(), Vec::new());
    let mut push = |url: &str, input: &DiffInput<'_>| {
        comparison.identity.write_stored(Parts::of(url), &mut key);
        value.clear();
        encode(input, &mut value);
        Ok(inputs.push(&key, &value)?)
    };
    old_inputs(crawl, &mut push)?;
    new_inputs(newer, &mut push)?;
    inputs.for_each_group(|identity, values| comparison.compare(identity, values))?;
    let (differences, unchanged) = comparison.finish(blind_spot(crawl, newer))?;
    differences.for_each(|record| {
        let json = &record[memchr::memrchr(0, record).map_or(0, |nul| nul + 1)..];
        Ok::<_, Error>(take(serde_json::from_slice(json).map_err(io::Error::from)?)?)
    })?;
    Ok(unchanged)
}

fn old_inputs(
    crawl: &PartSet,
    push: &mut impl FnMut(&str, &DiffInput<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut place = 0;
    crawl.for_each_record(|line| {
        place += 1;
        let version: Version<'_> = line.parse()?;
        push(&version.url.clone(), &DiffInput::Old(place, version))
    })
}

fn new_inputs(
    crawl: &PartSet,
    push: &mut impl FnMut(&str, &DiffInput<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    crawl.for_each_record(|line| {
        let version = Version { referrer: None, ..line.parse()? };
        push(&version.url.clone(), &DiffInput::New(version))
    })?;
    for part in &crawl.parts {
        let mut urls = Urls::open(part)?;
        for id in (0..urls.count).map(UrlId) {
            let status = urls.status(id)?;
            let input = match status.state {
                State::Fetched(Role::Check) => DiffInput::Unread,
                State::Fetched(_) | State::Failed(_) => continue,
                state => DiffInput::Unfetched(cause(state, Note::None).map_or("queued", |c| c.0)),
            };
            push(urls.table.entry(status)?.url, &input)?;
        }
    }
    Ok(())
}

/// Why `newer` may not have seen a URL that its site still links to, as a code.
fn blind_spot(crawl: &PartSet, newer: &PartSet) -> Option<&'static str> {
    let (old, new) = (crawl.settings(), newer.settings());
    if newer.stats().status != Status::Finished {
        Some("unfinished")
    } else if (old.assets() && !new.assets()) || (old.sitemaps() && !new.sitemaps()) {
        Some("narrower_crawl")
    } else {
        None
    }
}

impl Comparison {
    fn compare(
        &mut self,
        identity: &[u8],
        inputs: &mut dyn Iterator<Item = &[u8]>,
    ) -> Result<(), Error> {
        let (mut old, mut new, mut unfetched, mut is_unread) = (None, None, None, false);
        for input in inputs {
            match decode(input)? {
                DiffInput::Old(place, version) => _ = old.get_or_insert((place, version)),
                DiffInput::New(version) => _ = new.get_or_insert(version),
                DiffInput::Unfetched(reason) => unfetched = Some(reason),
                DiffInput::Unread => is_unread = true,
            }
        }
        let Some((place, old)) = old else {
            return new.map_or(Ok(()), |new| note(&mut self.differences, &Difference::added(new)));
        };
        let (difference, is_unread) = match (new, unfetched) {
            (Some(new), _) => {
                let is_unread = is_unread || new.hides_its_links();
                (Difference::between(old, new), is_unread)
            }
            (None, Some(reason)) => {
                (Some(Difference::missed(old, Change::Unchecked, reason)), true)
            }
            (None, None) => {
                let mut record = [u64::from(old.depth), place].map(u64::to_be_bytes).concat();
                encode(&old, &mut record);
                return Ok(self.missing.push(&record)?);
            }
        };
        if is_unread {
            self.unread.insert(identity)?;
        }
        self.unchanged += u64::from(difference.is_none());
        difference.map_or(Ok(()), |difference| note(&mut self.differences, &difference))
    }

    /// A missing URL is gone only if the page that used to lead to it was read, or is gone too.
    fn finish(mut self, blind_spot: Option<&str>) -> Result<(Sorter, u64), Error> {
        self.missing.for_each(|record| {
            let old: Version<'_> = decode(&record[size_of::<[u64; 2]>()..])?;
            let uncertainty = match (blind_spot, &old.referrer) {
                (Some(reason), _) => Some(reason),
                (None, None) => Some("not_a_seed"),
                (None, Some(referrer)) => {
                    let is_unread = self.unread.contains(identity_of(&self.identity, referrer))?;
                    is_unread.then_some("referrer_unread")
                }
            };
            if uncertainty.is_some() {
                self.unread.insert(identity_of(&self.identity, &old.url))?;
            }
            let change = if uncertainty.is_some() { Change::Unchecked } else { Change::Gone };
            note(
                &mut self.differences,
                &Difference::missed(old, change, uncertainty.unwrap_or("unlinked")),
            )
        })?;
        Ok((self.differences, self.unchanged))
    }
}

fn identity_of(identity: &Identity, url: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(url.len());
    identity.write_stored(Parts::of(url), &mut bytes);
    bytes
}

/// The record is what it sorts by, a NUL, and JSON.
fn note(differences: &mut Sorter, difference: &Difference) -> Result<(), Error> {
    let mut record = Vec::with_capacity(2 * difference.url.len() + 128);
    record.push(difference.change as u8);
    record.extend(difference.url.as_bytes());
    record.push(0);
    serde_json::to_writer(&mut record, difference).expect("it is plain data");
    Ok(differences.push(&record)?)
}

fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("it is plain data");
}

fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(io::Error::other)
}

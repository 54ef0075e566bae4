//! What a checkpoint says about a crawl.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dir::CrawlDir;
use crate::crawl::{Error, Options, Stats};
use crate::link::StayIn;
use crate::output::{Content, Field, OutputMark};
use crate::store::{self, Manifests, TableMark};
use crate::visited::Snapshot;

/// Settings that what is already stored depends on, under their configuration keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fixed {
    #[serde(rename = "scope.ignore_params")]
    pub ignore_params: Vec<String>,
    /// Assets can be turned off later, but not on: pages read without them would lack theirs.
    #[serde(rename = "scope.assets")]
    pub assets: bool,
    #[serde(rename = "output.content")]
    pub content: Content,
    #[serde(rename = "output.save_links")]
    pub save_links: bool,
    #[serde(rename = "output.warc")]
    pub warc: bool,
    #[serde(rename = "output.compress")]
    pub compress: bool,
    pub extract: Vec<Field>,
}

impl Fixed {
    pub fn of(options: &Options) -> Self {
        let mut fixed = Self {
            ignore_params: options.scope.ignore_params.clone(),
            assets: options.assets(),
            content: options.output.content,
            save_links: options.output.save_links,
            warc: options.output.warc,
            compress: options.output.compress,
            extract: options.output.extract.clone(),
        };
        fixed.ignore_params.sort();
        fixed.extract.sort_by(|one, other| one.name.cmp(&other.name));
        fixed
    }

    /// Refuses, by name, a change from `self` to `given` that the stored crawl cannot honour.
    pub fn allow(&self, given: &Self, dir: &Path) -> Result<(), Error> {
        let by_key = |fixed: &Self| -> BTreeMap<String, Value> {
            serde_json::to_value(fixed).and_then(serde_json::from_value).unwrap_or_default()
        };
        let stored = by_key(&Self { assets: self.assets && given.assets, ..self.clone() });
        match stored.into_iter().zip(by_key(given).into_values()).find(|((_, old), new)| old != new)
        {
            None => Ok(()),
            Some(((key, stored), given)) => Err(Error::FixedSetting {
                dir: dir.to_owned(),
                key,
                stored: stored.to_string(),
                given: given.to_string(),
            }),
        }
    }
}

/// The limits of the latest run, for the commands that read the crawl.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub memory_limit: u64,
    pub stay_in: StayIn,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub max_depth: Option<u32>,
    pub max_pages: Option<u64>,
    pub max_pages_per_host: Option<u64>,
    pub max_url_length: usize,
    pub max_path_depth: usize,
    pub max_repeated_segments: usize,
    pub max_redirects: usize,
}

impl Limits {
    pub fn of(Options { scope, memory_limit, .. }: &Options) -> Self {
        let sources = |patterns: &[regex::Regex]| patterns.iter().map(|p| p.to_string()).collect();
        Self {
            memory_limit: *memory_limit,
            stay_in: scope.stay_in,
            include: sources(&scope.include),
            exclude: sources(&scope.exclude),
            max_depth: scope.max_depth,
            max_pages: scope.max_pages,
            max_pages_per_host: scope.max_pages_per_host,
            max_url_length: scope.max_url_length,
            max_path_depth: scope.max_path_depth,
            max_repeated_segments: scope.max_repeated_segments,
            max_redirects: scope.max_redirects,
        }
    }
}

/// The limits that can leave a page's record short of its body or content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BodyLimits {
    pub memory_limit: u64,
    pub max_body: u64,
}

impl BodyLimits {
    pub fn of(options: &Options) -> Self {
        Self { memory_limit: options.memory_limit, max_body: options.fetch.max_body }
    }
}

/// How far the removal of superseded records has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rewrite {
    #[default]
    None,
    /// Only in format 1: URLs that have a record were queued again.
    Needed,
    /// The new page files are whole in `state/staged`, and the manifest describes them.
    Staged,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Seeds every fingerprint of this crawl.
    pub hash_seed: u64,
    pub fixed: Fixed,
    pub limits: Limits,
    /// A hash of the settings under which every stored URL was judged, if they all were.
    pub judged_under: Option<u64>,
    /// Every seed's site has been asked for its sitemaps, or will be when it is first visited.
    pub sitemaps: bool,
    /// Pages that earlier limits cut short have been queued again, up to these.
    #[serde(default)]
    pub read_under: BodyLimits,
    /// No URL to fetch has a greater depth.
    #[serde(default)]
    pub deepest: u32,
    /// Where in the journal the first superseded record that the page files still hold is named.
    #[serde(default)]
    pub superseded_from: Option<u64>,
    /// For http, then https, whether the latest run had a proxy from the environment.
    #[serde(default)]
    pub env_proxies: [bool; 2],
    pub rewrite: Rewrite,
    /// The latest run ended with this manifest, so no file has an uncommitted tail.
    #[serde(default)]
    pub is_closed: bool,
    pub register: TableMark,
    pub visited: Snapshot,
    pub outputs: OutputMark,
    pub seeds_bytes: u64,
    pub timeline_bytes: u64,
    pub stats: Stats,
}

/// A manifest as found on disk.
pub struct Found {
    pub manifest: Manifest,
    /// A newer one may have been lost.
    pub may_be_behind: bool,
    /// Its format.
    pub version: u32,
}

impl Manifest {
    /// Reads the latest manifest of the crawl in `dir`, if it has one.
    pub fn open(dir: &CrawlDir) -> Result<(Manifests, Option<Found>), Error> {
        let state = dir.state();
        let damaged = |detail: String| store::Error::Damaged { path: state.shown().into(), detail };
        let (files, latest) = Manifests::open(&state)?;
        let Some(latest) = latest else {
            if state.join("journal").exists() && state.join("lock").exists() {
                return Err(damaged("neither of its manifests can be read".into()).into());
            }
            return Ok((files, None));
        };
        let manifest = serde_json::from_slice(&latest.body).map_err(|e| damaged(e.to_string()))?;
        Ok((
            files,
            Some(Found { manifest, may_be_behind: latest.other_lost, version: latest.version }),
        ))
    }

    /// The latest manifest of a crawl that must be there.
    pub fn read(dir: &CrawlDir) -> Result<Self, Error> {
        Self::open_existing(dir).map(|(_, manifest)| manifest)
    }

    /// [`Self::read`], with the files to write the next one to.
    pub fn open_existing(dir: &CrawlDir) -> Result<(Manifests, Self), Error> {
        match dir.state().is_dir().then(|| Self::open(dir)).transpose()? {
            Some((files, Some(found))) => Ok((files, found.manifest)),
            _ => Err(Error::NoCrawl { dir: dir.shown().into() }),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a manifest is plain data")
    }

    /// Disowns the ledger and the visited set, so that opening the crawl rebuilds them.
    pub fn forget_derived(&mut self) {
        self.register = self.register.without_states();
        self.visited = Snapshot::default();
    }
}

//! What a checkpoint says about a crawl.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::dir::CrawlDir;
use super::format_1;
use crate::config::{Pending, StoredSettings};
use crate::crawl::{Error, Stats};
use crate::disk::PinnedPath;
use crate::frontier::Witness;
use crate::output::{OUTPUTS, OutputMark, PageFiles};
use crate::store::{self, FileSet, Manifests, Position};
use crate::urldb::UrlDbMark;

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
    /// Those of the latest run.
    pub settings: StoredSettings,
    pub pending: BTreeSet<Pending>,
    /// For http, then https, whether the latest run had a proxy from the environment.
    pub env_proxies: [bool; 2],
    pub rewrite: Rewrite,
    /// Pages that worked, on hosts that have banned the crawl. A resume checks refusals against them.
    #[serde(default)]
    pub witnesses: BTreeSet<Witness>,
    /// The latest run ended with this manifest, so no file has an uncommitted tail.
    pub is_closed: bool,
    #[serde(flatten)]
    pub urls: UrlDbMark,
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

/// Files that only grow, and how much of them a manifest holds.
pub struct SavedFiles {
    /// Their number in a cluster's streams, or `None` if they stay on each node.
    pub stream_id: Option<u8>,
    pub files: FileSet,
    pub end: Position,
}

impl Manifest {
    /// Reads the latest manifest of the crawl in `dir`, if it has one.
    pub fn open(dir: &CrawlDir) -> Result<(Manifests, Option<Found>), Error> {
        let state = dir.state();
        let damaged = |detail: String| store::Error::Damaged { path: state.shown().into(), detail };
        let (files, latest) = Manifests::open(&state)?;
        let Some(latest) = latest else {
            if dir.journal().exists() && state.join("lock").exists() {
                return Err(damaged("neither of its manifests can be read".into()).into());
            }
            return Ok((files, None));
        };
        let manifest = Self::in_any_format(&mut serde_json::Deserializer::from_slice(&latest.body));
        let manifest = manifest.map_err(|error| damaged(error.to_string()))?;
        Ok((
            files,
            Some(Found { manifest, may_be_behind: latest.other_lost, version: latest.version }),
        ))
    }

    /// Deserializes a manifest of this format or of an earlier one.
    pub fn in_any_format<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut json = Value::deserialize(input)?;
        format_1::upgrade_manifest(&mut json);
        Self::deserialize(json).map_err(serde::de::Error::custom)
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

    pub fn has_urls(&self) -> bool {
        self.urls.table.journal_bytes > 0
    }

    /// The crawl's own logs, each with its number in a cluster's streams and its saved length.
    pub fn logs(&self, dir: &CrawlDir) -> [(u8, PinnedPath, u64); 3] {
        [
            (0, dir.journal(), self.urls.table.journal_bytes),
            (2, dir.timeline(), self.timeline_bytes),
            (5, dir.seeds(), self.seeds_bytes),
        ]
    }

    /// Those logs, and then every output, whether or not the crawl has it.
    pub fn saved_files(&self, dir: &CrawlDir) -> impl Iterator<Item = SavedFiles> + use<> {
        let logs = self.logs(dir).map(|(id, path, bytes)| SavedFiles {
            stream_id: Some(id),
            files: FileSet::Single(path),
            end: Position::at(bytes),
        });
        let outputs = OUTPUTS.map(|kind| SavedFiles {
            stream_id: kind.stream_id,
            files: (kind.files)(dir),
            end: self.outputs.end(kind),
        });
        logs.into_iter().chain(outputs)
    }

    /// The page files that this manifest describes, and their end.
    pub fn page_files(&self, dir: &CrawlDir) -> (PageFiles, Position) {
        let [staged, live] =
            [&dir.staging(), dir.root()].map(|dir| PageFiles::new(dir, self.settings.compress()));
        let is_staged = self.rewrite == Rewrite::Staged && staged.files().path().exists();
        let end = self.outputs.end(live.kind());
        (if is_staged { staged } else { live }, end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_files_share_a_number_in_the_streams() {
        let all =
            Manifest::default().saved_files(&CrawlDir::named("crawl".as_ref())).collect::<Vec<_>>();
        let ids: Vec<u8> = all.iter().filter_map(|saved| saved.stream_id).collect();
        assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len());
    }
}

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::prediction::Prediction;
use super::run::{BLOCK_BYTES, Block, Run, RunInfo};
use super::{Error, Fingerprint};
use crate::disk::PinnedPath;

/// What a checkpoint must keep to reopen a [`VisitedMap`](super::VisitedMap).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Oldest first.
    pub(super) runs: Vec<RunInfo>,
    /// The merges finished so far, which tells the files that this snapshot no longer needs.
    pub(super) merges: u64,
    pub(super) counters: Counters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Counters {
    pub lookups: u64,
    pub duplicates: u64,
    pub false_positives: u64,
    pub spills: u64,
    #[serde(default)]
    pub predicted: Prediction,
}

impl Snapshot {
    /// The number of entries in the runs. They are the first that were inserted.
    pub fn spilled(&self) -> u64 {
        self.runs.iter().map(|run| run.entries).sum()
    }

    pub(super) fn open_runs(&self, dir: &PinnedPath) -> Result<Vec<Run>, Error> {
        self.runs.iter().map(|&info| Run::open(dir, info)).collect()
    }
}

/// The spilled entries of a snapshot, read only.
pub struct Runs {
    runs: Vec<Run>,
}

impl Runs {
    /// Opens the files and reads none of them. Once open, they outlast a running map's merges;
    /// before that a merge may remove one, which gives [`Error::Damaged`]: take a newer snapshot.
    pub fn open(dir: &Path, snapshot: &Snapshot) -> Result<Self, Error> {
        Ok(Self { runs: snapshot.open_runs(&dir.into())? })
    }

    pub fn get(&self, fingerprint: Fingerprint) -> Result<Option<u64>, Error> {
        let (mut wanted, mut found, mut buffer) = (vec![0], [None], Block::buffer(BLOCK_BYTES));
        for run in &self.runs {
            run.find(&[fingerprint], &mut wanted, &mut found, &mut buffer)?;
        }
        Ok(found[0])
    }
}

//! What a crawl remembers of the command that ran it, so that `crawl -o DIR` alone resumes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{logins, note_path};
use crate::cli::exit::Failure;
use crate::cli::text::shell_word;
use crate::config::{HIDDEN, Setting};
use crate::crawl::{Crawl, Seeds};
use crate::layout::CrawlDir;
use crate::store::write_atomically;

const NOTE: &str = "invocation.json";

/// `DIR/state/invocation.json`. Paths are absolute, and no secret is in it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Invocation {
    pub config_file: Option<String>,
    pub flags: Vec<Flag>,
    /// Whether `seeds` came from the command line and not from the configuration.
    pub seeds_are_arguments: bool,
    pub seeds: Vec<String>,
    /// Hosts whose seed held a user name or password.
    pub logins: BTreeSet<String>,
    /// Keys whose secret came from a flag although the configuration has one too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub overridden_secrets: BTreeSet<String>,
    /// Every setting in force, from the file or a flag, to tell what the next run changes.
    pub settings: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Flag {
    /// `KEY=VALUE`
    set: String,
    working_directory: String,
}

impl Flag {
    /// `None` for a secret.
    pub fn new(setting: &Setting) -> Option<Self> {
        Some(Self {
            set: format!("{}={}", setting.name(), setting.public_value()?),
            working_directory: setting.base().display().to_string(),
        })
    }
}

impl Invocation {
    pub fn load(directory: &Path) -> Result<Option<Self>, Failure> {
        use io::ErrorKind::{NotADirectory, NotFound};
        let path = note_path(directory, NOTE);
        match std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
            Ok(invocation) => Ok(Some(invocation)),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
            Err(error) => Err(Failure::Failed(format!(
                "cannot read {}: {error}; delete that file and give the seeds and flags again",
                path.display()
            ))),
        }
    }

    pub fn flags(&self) -> Result<Vec<Setting>, Failure> {
        let mut settings = Vec::new();
        for Flag { set, working_directory } in &self.flags {
            settings.extend(Setting::parse(set, "an earlier flag", Path::new(working_directory))?);
        }
        Ok(settings)
    }

    /// Refuses to go on without a secret that `earlier` had, unless a flag in `given` replaces it.
    pub fn check_secrets(&self, earlier: &Self, given: &[Setting]) -> Result<(), Failure> {
        for (key, _) in earlier.settings.iter().filter(|&(_, value)| value == HIDDEN) {
            let is_kept = self.settings.get(key).is_some_and(|value| value == HIDDEN)
                && !earlier.overridden_secrets.contains(key);
            if !is_kept && given.iter().all(|setting| setting.name() != *key) {
                return Err(Failure::Usage(format!(
                    "this crawl ran with {key}, and secrets are not stored; give it again, or go \
                     on without it with --set {}",
                    shell_word(&format!("{key}="))
                )));
            }
        }
        Ok(())
    }

    /// A line for each difference from `earlier`.
    pub fn changes(&self, earlier: &Self) -> Vec<String> {
        let keys: BTreeSet<_> = self.settings.keys().chain(earlier.settings.keys()).collect();
        let settings = keys.into_iter().filter_map(|key| {
            let [old, new] = [earlier, self]
                .map(|run| run.settings.get(key).map_or("the default", String::as_str));
            (old != new).then(|| format!("{key} from {old} to {new}"))
        });
        let known: BTreeSet<_> = earlier.seeds.iter().collect();
        let seeds = self.seeds.iter().filter(|seed| !known.contains(seed));
        settings.chain(seeds.map(|seed| format!("seeds: added {seed}"))).collect()
    }

    /// Stores this in `crawl`, and again with the logins that `seeds` turn out to hold. A command
    /// that `may_be_refused` for its seeds is stored only once they are accepted.
    pub fn remember(
        mut self,
        crawl: &mut Crawl,
        seeds: Seeds,
        may_be_refused: bool,
    ) -> Result<Seeds, Failure> {
        if !may_be_refused {
            crawl.save_note(NOTE, &self.to_json())?;
        }
        let (seeds, found) = logins::watch(seeds);
        let directory = crawl.dir().clone();
        crawl.on_seeds_loaded(move || {
            let known = self.logins.len();
            self.logins.extend(found.try_iter());
            if may_be_refused || self.logins.len() > known {
                self.store(&directory);
            }
        });
        Ok(seeds)
    }

    /// A failure is only worth a warning once the crawl is under way.
    pub fn store(&self, directory: &CrawlDir) {
        if let Err(error) = write_atomically(&directory.state().join(NOTE), &self.to_json()) {
            tracing::warn!("the seeds and flags of this run will not be remembered: {error}");
        }
    }

    fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).expect("strings and lists always serialize")
    }
}

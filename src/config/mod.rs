//! `crawl.toml` and command-line settings, turned into each module's options.
//!
//! Both are first flattened into a list of [`Setting`]s, each of which knows where it was
//! written. [`Config::new`] then applies them in order, so a later one wins.

mod apply;
mod cluster;
mod compare;
mod hosts;
mod keys;
mod setting;
mod stored;
mod template;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use url::Url;

pub use cluster::ClusterOptions;
pub(crate) use keys::{InCluster, InForce, Pending, values};
pub use setting::{Setting, parse_file, read_file};
pub(crate) use stored::StoredSettings;
pub use template::template;
pub use value::{parse_memory_limit, parse_rate, parse_url_count};

use crate::crawl::Options;
use crate::seeds::{Column, Source, authority};

/// The file that is read when none is named.
pub const FILE_NAME: &str = "crawl.toml";
/// What [`Config::shown`] has in place of a secret.
pub const HIDDEN: &str = "[secret]";

/// Why `-` is refused as a directory.
pub(crate) const NOT_A_DIRECTORY: &str =
    "a directory is needed here, not a standard stream; for one named -, write ./-";

/// A setting that was refused. The message never quotes a secret.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct Error {
    /// `file:line`, or the flag.
    place: String,
    problem: String,
}

/// Everything that settings can say.
pub struct Config {
    pub seeds: Vec<Source>,
    /// `None` leaves the choice to [`crate::seeds::read`].
    pub seed_column: Option<Column>,
    /// `None` leaves the choice to [`default_directory`].
    pub directory: Option<PathBuf>,
    /// Its `directory` is the caller's to fill in.
    pub options: Options,
    /// In force if [`Self::is_cluster`].
    pub cluster: ClusterOptions,
    /// The value of each key that was set, as it may be shown or stored.
    pub shown: BTreeMap<String, String>,
}

impl Config {
    /// The defaults, changed by each of `settings` in turn.
    pub fn new<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Result<Self, Error> {
        let mut config = Self {
            seeds: Vec::new(),
            seed_column: None,
            directory: None,
            options: Options::new(PathBuf::new()),
            cluster: ClusterOptions::default(),
            shown: BTreeMap::new(),
        };
        let mut in_force: Vec<&Setting> = Vec::new();
        for setting in settings {
            if setting.is_reset() {
                apply::check_name(setting).map_err(|problem| setting.error(problem))?;
                in_force.retain(|earlier| !earlier.key.starts_with(&setting.key));
            } else {
                in_force.push(setting);
            }
        }
        for &setting in &in_force {
            apply::apply(&mut config, setting).map_err(|problem| setting.error(problem))?;
            if !setting.value.is_table() {
                let value = setting.public_value().unwrap_or_else(|| HIDDEN.to_owned());
                config.shown.insert(setting.name(), value);
            }
        }
        for item in &config.options.output.items {
            let first =
                in_force.iter().find(|it| it.key.starts_with(&["items".into(), item.name.clone()]));
            if let (Err(error), Some(setting)) = (item.check(), first) {
                return Err(setting.error(error.to_string()));
            }
        }
        Ok(config)
    }

    /// Whether any key of `[cluster]` is set.
    pub fn is_cluster(&self) -> bool {
        self.shown.keys().any(|key| key.starts_with("cluster."))
    }
}

/// `crawls/HOST`, or `crawls/HOST_PORT`.
pub fn default_directory(first_seed: &Url) -> PathBuf {
    Path::new("crawls").join(authority(first_seed).replace(':', "_").replace(['[', ']'], ""))
}

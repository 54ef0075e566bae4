//! The settings that a crawl last ran with, and what a change to them means.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::ClusterOptions;
use super::keys::{self, InForce, Key, OnResume, Pending};
use crate::crawl::{Error, Options};
use crate::output::Item;

/// By key, each value that is set. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredSettings(BTreeMap<String, Value>);

impl StoredSettings {
    pub fn of(options: &Options) -> Self {
        let cluster = &ClusterOptions::default();
        let values = keys::values(InForce { options, cluster });
        // A resume has no use for the rest, of which `[hosts]` can be large.
        let kept = values
            .filter(|(key, _)| key.on_resume != OnResume::Free || key.name.starts_with("scope."));
        Self(kept.map(|(key, value)| (key.name.to_owned(), value)).collect())
    }

    /// Each setting that differs in `earlier`, with its value there if that has one, and here.
    fn changes<'a>(
        &'a self,
        earlier: &'a Self,
    ) -> impl Iterator<Item = (&'static Key, Option<&'a Value>, &'a Value)> {
        let own = keys::KEYS
            .iter()
            .chain(keys::TABLES)
            .filter_map(|key| Some((key, self.0.get(key.name)?)));
        own.map(|(key, new)| (key, earlier.0.get(key.name), new))
            .filter(|(_, old, new)| *old != Some(new))
    }

    /// Refuses, by name, a change from `earlier` that the crawl in `dir` cannot honour.
    pub fn check_against(&self, earlier: &Self, dir: &Path) -> Result<(), Error> {
        let defaults = Self::of(&Options::new(""));
        // A crawl from before a setting existed had its default.
        let changes = self
            .changes(earlier)
            .map(|(key, old, new)| (key, old.unwrap_or(defaults.get(key.name)), new));
        let refused = changes.filter(|&(key, old, new)| {
            old != new
                && (key.on_resume == OnResume::Fixed
                    || key.on_resume == OnResume::OnlyOff && *new == true)
        });
        // `output.warc` turns `scope.assets` on, and is then the one to name.
        let Some((key, old, new)) =
            refused.min_by_key(|(key, ..)| key.on_resume != OnResume::Fixed)
        else {
            return Ok(());
        };
        let (dir, key) = (dir.to_owned(), key.name.to_owned());
        Err(Error::FixedSetting { dir, key, stored: old.to_string(), given: new.to_string() })
    }

    /// The work that the changes from `earlier` make.
    pub fn work_since(&self, earlier: &Self) -> Vec<Pending> {
        let rank = |value: &Value| value.as_u64().or(value.as_bool().map(u64::from));
        let work = self.changes(earlier).filter_map(|(key, old, new)| match key.on_resume {
            OnResume::Rejudge | OnResume::OnlyOff => Some(Pending::Rejudge),
            OnResume::WhenRaised(work) => (rank(new)? > rank(old?)?).then_some(work),
            OnResume::Free | OnResume::Fixed => None,
        });
        work.collect()
    }

    /// The value of the key `name`, or null.
    pub fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    fn typed<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        T::deserialize(self.get(name)).unwrap_or_default()
    }

    pub fn memory_limit(&self) -> u64 {
        self.typed("memory_limit")
    }

    pub fn ignore_params(&self) -> Vec<String> {
        self.typed("scope.ignore_params")
    }

    pub fn include(&self) -> Vec<String> {
        self.typed("scope.include")
    }

    pub fn exclude(&self) -> Vec<String> {
        self.typed("scope.exclude")
    }

    pub fn assets(&self) -> bool {
        self.typed("scope.assets")
    }

    pub fn sitemaps(&self) -> bool {
        self.typed("scope.sitemaps")
    }

    pub fn max_pages(&self) -> Option<u64> {
        self.typed("scope.max_pages")
    }

    pub fn max_redirects(&self) -> usize {
        self.typed("scope.max_redirects")
    }

    pub fn compress(&self) -> bool {
        self.typed("output.compress")
    }

    pub fn save_links(&self) -> bool {
        self.typed("output.save_links")
    }

    pub fn items(&self) -> Vec<Item> {
        self.typed("items")
    }

    /// The names of the `[extract]` fields.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        let fields = self.get("extract").as_array().into_iter().flatten();
        fields.filter_map(|field| field["name"].as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::Field;

    /// What a resume does about `change`, and about undoing it.
    fn effects(change: fn(&mut Options)) -> [Result<Vec<Pending>, String>; 2] {
        let mut options = Options::new("");
        let before = StoredSettings::of(&options);
        change(&mut options);
        let after = StoredSettings::of(&options);
        [(&after, &before), (&before, &after)].map(|(new, old)| {
            match new.check_against(old, Path::new("")) {
                Err(Error::FixedSetting { key, .. }) => Err(key),
                _ => Ok(new.work_since(old)),
            }
        })
    }

    #[test]
    fn each_kind_of_change_has_its_effect() {
        let (nothing, rejudge) = (Ok(vec![]), Ok(vec![Pending::Rejudge]));
        assert_eq!(effects(|it| it.fetch.workers = 1), [nothing.clone(), nothing.clone()]);
        assert_eq!(
            effects(|it| it.scope.ignore_params.reverse()),
            [nothing.clone(), nothing.clone()]
        );
        assert_eq!(effects(|it| it.scope.max_path_depth = 1), [rejudge.clone(), rejudge.clone()]);
        assert_eq!(
            effects(|it| it.scope.assets = Some(true)),
            [Err("scope.assets".into()), rejudge]
        );
        assert_eq!(
            effects(|it| it.fetch.max_body = 1),
            [nothing, Ok(vec![Pending::RedoTruncated])]
        );
        let field = |it: &mut Options| {
            it.output.extract.push(Field { name: "a".into(), selector: "a".into(), all: false })
        };
        assert_eq!(effects(field), [Err("extract".into()), Err("extract".into())]);
    }
}

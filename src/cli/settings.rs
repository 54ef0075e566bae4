//! Flags that are short for a setting.

use std::collections::HashSet;
use std::path::Path;

use clap::ValueEnum;

use crate::config::{Error, Setting};
use crate::output::Content;

/// A key, and the value that its flag was given.
pub(super) type Flag = (&'static str, Option<String>);

/// The flags that `crawl` and `extract` share.
#[derive(clap::Args)]
pub(super) struct Extraction {
    /// Put each page's content into its record
    #[arg(long, value_name = "FORM")]
    content: Option<Content>,
    /// Keep only the main part as content: no menus, banners, footers or comments
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    main: Option<bool>,
    /// Add each page's description, author, date, OpenGraph, JSON-LD and microdata
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    metadata: Option<bool>,
}

impl Extraction {
    pub fn keys(&self) -> [Flag; 3] {
        [
            ("output.content", self.content.and_then(name)),
            ("output.main", switch(self.main)),
            ("output.metadata", switch(self.metadata)),
        ]
    }
}

/// The settings of each `--set` and then of the `flags`, with paths relative to `here`.
pub(super) fn of(
    set: &[String],
    flags: impl IntoIterator<Item = Flag>,
    here: &Path,
) -> Result<Vec<Setting>, Error> {
    let mut settings = Vec::new();
    for assignment in set {
        settings.extend(Setting::parse(assignment, "--set", here)?);
    }
    let mut names = HashSet::new();
    for name in settings.iter().map(Setting::name).filter(|name| !names.insert(name.clone())) {
        tracing::warn!("--set gives {name} twice and the last wins; a list is written ['a', 'b']");
    }
    for (key, value) in flags {
        let Some(value) = value else { continue };
        let flag = format!("--{}", key.rsplit('.').next().unwrap_or(key).replace('_', "-"));
        settings.extend(Setting::parse(&format!("{key}={value}"), &flag, here)?);
    }
    Ok(settings)
}

pub(super) fn switch(value: Option<bool>) -> Option<String> {
    value.map(|on| on.to_string())
}

/// A choice as the user writes it.
pub(super) fn name(choice: impl ValueEnum) -> Option<String> {
    choice.to_possible_value().map(|value| value.get_name().to_owned())
}

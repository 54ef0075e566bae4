use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// How far from its seeds a crawl goes.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StayIn {
    /// Below a seed's directory.
    Path,
    /// On a seed's host, with or without `www.`.
    #[default]
    Host,
    /// On a seed's registrable domain, by the public suffix list.
    Domain,
    /// Anywhere.
    Any,
}

/// Which URLs a crawl fetches: the `[scope]` table.
#[derive(Clone, Debug)]
pub struct ScopeOptions {
    pub stay_in: StayIn,
    /// If any are given, a discovered page must match one.
    pub include: Vec<Regex>,
    /// No URL that matches one is fetched.
    pub exclude: Vec<Regex>,
    /// Query parameters left out of a URL's identity; `*` matches any text.
    pub ignore_params: Vec<String>,
    /// Fetch links that leave the scope, for their status only.
    pub check_external: bool,
    /// Fetch images, scripts, styles, fonts and media. `None` means "with WARC".
    pub assets: Option<bool>,
    /// Read the sitemaps of the seeds' sites.
    pub sitemaps: bool,
    pub max_depth: Option<u32>,
    pub max_pages: Option<u64>,
    pub max_pages_per_host: Option<u64>,
    /// How long one run lasts.
    pub max_time: Option<Duration>,
    /// Trap rule: bytes in a URL.
    pub max_url_length: usize,
    /// Trap rule: segments in a path.
    pub max_path_depth: usize,
    /// Trap rule: times that one segment occurs in a path.
    pub max_repeated_segments: usize,
    /// Trap rule: redirects in a row.
    pub max_redirects: usize,
}

impl Default for ScopeOptions {
    fn default() -> Self {
        Self {
            stay_in: StayIn::Host,
            include: Vec::new(),
            exclude: Vec::new(),
            ignore_params: ["utm_*", "gclid", "fbclid"].map(String::from).into(),
            check_external: false,
            assets: None,
            sitemaps: false,
            max_depth: None,
            max_pages: None,
            max_pages_per_host: None,
            max_time: None,
            max_url_length: 8192,
            max_path_depth: 64,
            max_repeated_segments: 8,
            max_redirects: 20,
        }
    }
}

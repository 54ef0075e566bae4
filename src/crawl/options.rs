use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use crate::fetch::{FetchOptions, Secret};
use crate::frontier::PolitenessOptions;
use crate::hooks::Hooks;
use crate::link::ScopeOptions;
pub use crate::memory::MIN_MEMORY_LIMIT;
use crate::output::OutputOptions;
use crate::visited::VisitedOptions;

/// A URL that a crawl starts from.
#[derive(Clone, PartialEq, Eq)]
pub struct Seed {
    /// An http or https URL. A user name and password in it go only to its own host.
    pub url: Url,
    /// The user plainly meant this host and port, so it may be a private address.
    pub trusted: bool,
}

impl Seed {
    /// Seeds that the program itself chose, so that they may be on private addresses. For URLs from
    /// elsewhere, make each seed with `trusted: false`.
    pub fn trusted(urls: impl IntoIterator<Item = Url, IntoIter: Send + 'static>) -> Seeds {
        Box::new(urls.into_iter().map(|url| Ok(Self { url, trusted: true })))
    }
}

/// Seeds, read one at a time so that a list of any length takes no memory.
pub type Seeds = Box<dyn Iterator<Item = std::io::Result<Seed>> + Send>;

/// Settings for one host: a `[hosts."name"]` table.
#[derive(Clone, Debug, Default)]
pub struct HostOptions {
    pub delay: Option<Duration>,
    /// In place of `delay`, follow the host's response time.
    pub auto_delay: bool,
    pub host_concurrency: Option<u32>,
    /// `Some(false)` accepts any certificate from it.
    pub verify_tls: Option<bool>,
    pub headers: Vec<(String, Secret)>,
}

/// Everything about a crawl but its seeds. The fields mirror `crawl.toml`.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where results and state go. A crawl that is already there is resumed.
    pub directory: PathBuf,
    /// Peak resident memory of the process, in bytes. What the program holds for its own ends
    /// comes on top. The default is the lower of 1 GiB and three quarters of the cgroup's limit.
    pub memory_limit: u64,
    pub scope: ScopeOptions,
    pub politeness: PolitenessOptions,
    pub fetch: FetchOptions,
    pub visited: VisitedOptions,
    pub output: OutputOptions,
    /// Keyed by `host` or `host:port`, as a parsed URL spells them.
    pub hosts: BTreeMap<String, HostOptions>,
    /// The program's own code.
    pub hooks: Hooks,
    /// Queue the stored crawl's failed URLs again.
    pub retry_failed: bool,
    /// Queue again the stored crawl's URLs that got one of these HTTP statuses.
    pub retry_statuses: Vec<u16>,
    /// Refuse to resume a stored crawl that has none of the given seeds.
    pub require_shared_seed: bool,
}

impl Options {
    /// The default settings for a crawl in `directory`.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            memory_limit: crate::memory::default_limit(),
            scope: ScopeOptions::default(),
            politeness: PolitenessOptions::default(),
            fetch: FetchOptions::default(),
            visited: VisitedOptions::default(),
            output: OutputOptions::default(),
            hosts: BTreeMap::new(),
            hooks: Hooks::default(),
            retry_failed: false,
            retry_statuses: Vec::new(),
            require_shared_seed: false,
        }
    }

    /// Whether pages' images, scripts, styles, fonts and media are fetched.
    pub fn assets(&self) -> bool {
        self.scope.assets.unwrap_or(self.output.warc)
    }
}

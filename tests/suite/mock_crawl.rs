//! Crawls of mock servers, through the library or the binary.

use std::io;
use std::net::Ipv4Addr;
use std::process::{Child, Command};
use std::sync::Arc;

use bloomcrawl::crawl::{Crawl, Error, Options, Stats};
use bloomcrawl::output::Page;
use url::Url;

use crate::cli_support::{BINARY, Folder};
use crate::mock::CERTIFICATE;
use crate::support::{records, seeds};

/// A crawl's directory and settings. Names under `.test` are at 127.0.0.1, and no other resolves.
pub struct TestCrawl {
    pub options: Options,
    _folder: Folder,
}

impl TestCrawl {
    /// The defaults, with no retries and with trust in the mocks' certificate, then `change`.
    pub fn new(change: impl FnOnce(&mut Options)) -> Self {
        let folder = Folder::new();
        folder.write("ca.pem", CERTIFICATE.cert.pem());
        let mut options = Options::new(folder.path("out"));
        (options.fetch.retries, options.fetch.ca_file) = (0, Some(folder.path("ca.pem")));
        options.fetch.proxy_from_env = false;
        change(&mut options);
        Self { options, _folder: folder }
    }

    pub fn open(&self) -> Result<Crawl, Error> {
        let mut crawl = Crawl::open(self.options.clone())?;
        crawl.resolve_with(Arc::new(|name| match name.ends_with(".test") {
            true => Ok(vec![Ipv4Addr::LOCALHOST.into()]),
            false => Err(io::Error::other("no such name")),
        }));
        Ok(crawl)
    }

    pub fn try_run(&self, urls: impl IntoIterator<Item = Url>) -> Result<Crawled, Error> {
        let stats = self.open()?.run(seeds(urls))?.stats;
        let pages = records(&self.options.directory);
        assert_eq!(pages.len() as u64, stats.urls.fetched + stats.urls.failed);
        Ok(Crawled { stats, pages })
    }

    #[track_caller]
    pub fn run(&self, urls: impl IntoIterator<Item = Url>) -> Crawled {
        self.try_run(urls).unwrap()
    }
}

/// Crawls from one seed with the settings of [`TestCrawl::new`].
#[track_caller]
pub fn crawl(seed: Url, change: impl FnOnce(&mut Options)) -> Crawled {
    TestCrawl::new(change).run([seed])
}

/// Lets links reach the mocks.
pub fn allow_loopback(options: &mut Options) {
    options.fetch.allow_networks = vec!["127.0.0.1/32".parse().unwrap()];
}

#[derive(Debug)]
pub struct Crawled {
    pub stats: Stats,
    pub pages: Vec<Page>,
}

impl Crawled {
    /// The one record whose URL ends with `end`.
    #[track_caller]
    pub fn page(&self, end: &str) -> &Page {
        let found: Vec<&Page> = self.pages.iter().filter(|page| page.url.ends_with(end)).collect();
        assert_eq!(found.len(), 1, "records of {end} in {:#?}", self.pages);
        found[0]
    }

    pub fn skipped(&self, reason: &str) -> u64 {
        self.stats.reasons.get(reason).copied().unwrap_or(0)
    }
}

/// Starts the binary in `folder` under the shell's `ulimit` with these arguments.
pub fn spawn_limited(folder: &Folder, ulimit: &str, line: &str) -> Child {
    let script = format!("ulimit {ulimit} && exec \"$0\" {line}");
    folder.program("sh").args(["-c", &script, BINARY]).spawn().unwrap()
}

/// Runs the test `name` again in a private namespace of this `kind`, `net`, `mount` or `mount --net`.
/// Returns true in there, and false outside once that run has passed.
#[cfg(target_os = "linux")]
pub fn is_in_private(kind: &str, name: &str) -> bool {
    let link = format!("/proc/self/ns/{}", if kind == "net" { "net" } else { "mnt" });
    let own = std::fs::read_link(link).unwrap();
    if let Some(outer) = std::env::var_os("OUTER_NAMESPACE") {
        assert_ne!(own, outer);
        return true;
    }
    let inner = Command::new("unshare")
        .args(format!("--map-root-user --{kind}").split(' '))
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", name])
        .env("OUTER_NAMESPACE", own)
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[inner.stdout, inner.stderr].concat()).into_owned();
    assert!(inner.status.success() && text.contains(" 1 passed"), "{text}");
    print!("{text}");
    false
}

/// Runs the test `name` again in a network of its own. Only that run gets `true`.
#[cfg(target_os = "linux")]
pub fn is_in_own_network(name: &str) -> bool {
    let is_inside = is_in_private("net", name);
    if is_inside {
        shell("ip link set lo up");
    }
    is_inside
}

#[cfg(target_os = "linux")]
#[track_caller]
pub fn shell(line: &str) {
    assert!(Command::new("sh").args(["-c", line]).status().unwrap().success(), "{line}");
}

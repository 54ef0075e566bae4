//! The crawls in `tests/fixtures` that version 0.1 made, and the site that they were made of.

use std::path::PathBuf;

use crate::cli_support::{Folder, Ran};
use crate::files::{Snapshot, text_below};
use crate::mock::{Mock, links, redirect, reply};
use crate::support::records;

pub const SITE: &str = "http://fixture.test";
/// Its default directory.
pub const OUT: &str = "crawls/fixture.test";

/// Each has committed `/`, `/fails`, `/moved` and `/1`, and has `/2`, `/3` and `/target` queued.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fixture {
    /// Stopped at its page limit, with a visited set that has spilled.
    Stopped,
    /// Killed with two more pages written and not committed.
    Killed,
    /// Killed with `/fails` queued again and its record still there.
    RewriteNeeded,
    /// Killed with a copy that lacks that record committed, and not yet moved into place.
    RewriteStaged,
}

impl Fixture {
    pub const ALL: [Self; 4] =
        [Self::Stopped, Self::Killed, Self::RewriteNeeded, Self::RewriteStaged];

    pub fn files(self) -> Snapshot {
        Snapshot::fixture(match self {
            Self::Stopped => "crawl-v1",
            Self::Killed => "crawl-v1-killed",
            Self::RewriteNeeded => "crawl-v1-needed",
            Self::RewriteStaged => "crawl-v1-staged",
        })
    }

    pub fn links_out_of_scope(self) -> usize {
        if self == Self::Stopped { 1500 } else { 10 }
    }

    pub fn retries_failed(self) -> bool {
        matches!(self, Self::RewriteNeeded | Self::RewriteStaged)
    }
}

/// A copy of a fixture in [`OUT`], and a proxy that plays its site.
pub struct ReleasedCrawl {
    pub folder: Folder,
    pub proxy: Mock,
    fixture: Fixture,
}

impl ReleasedCrawl {
    pub fn new(fixture: Fixture) -> Self {
        let proxy = Mock::new(move |url, _| match url.strip_prefix(SITE).unwrap() {
            "/robots.txt" => reply(200, "User-agent: *\nDisallow: /barred"),
            "/fails" => reply(500, ""),
            "/moved" => redirect("/target"),
            path @ ("/" | "/3") => {
                let own = ["/", "/fails", "/moved", "/barred", "/1", "/2", "/3", "/target"];
                let own = own[..own.len() - usize::from(path == "/")].iter();
                let away = (0..fixture.links_out_of_scope()).map(|it| format!("//o.test/{it}"));
                links(own.map(|it| it.to_string()).chain(away))
            }
            _ => links(["/"]),
        });
        let crawl = Self { folder: Folder::new(), proxy, fixture };
        fixture.files().restore(&crawl.dir());
        crawl
    }

    pub fn dir(&self) -> PathBuf {
        self.folder.path(OUT)
    }

    pub fn files(&self) -> Snapshot {
        Snapshot::of(&self.dir())
    }

    pub fn resume_line(&self) -> String {
        format!("crawl {SITE} --max-pages 99 --set fetch.proxy={}", self.proxy.url("/"))
    }

    pub fn resume(&self) -> Ran {
        self.folder.run(&self.resume_line())
    }

    /// Checks that, since the last check, just the queued URLs were requested.
    #[track_caller]
    pub fn assert_fetched_only_the_rest(&self) {
        let retried = if self.fixture.retries_failed() { "@/fails" } else { "" };
        self.proxy.got(&format!("@/2 @/3 @/target {retried}").replace('@', SITE));
    }

    /// Checks that the crawl is finished, with one record a URL and every response archived.
    #[track_caller]
    pub fn assert_whole(&self) {
        let mut urls: Vec<String> = records(&self.dir()).into_iter().map(|it| it.url).collect();
        urls.sort();
        assert_eq!(urls.concat().replace(SITE, " "), " / /1 /2 /3 /fails /moved /target");
        let stats = self.folder.stats(OUT);
        assert_eq!(stats["status"], "finished");
        assert_eq!(stats["urls"]["seen"], 8 + self.fixture.links_out_of_scope());
        assert_eq!(stats["statuses"], serde_json::json!({"200": 5, "302": 1, "500": 1}));
        let responses = text_below(&self.dir().join("warc")).matches("Type: response").count();
        assert_eq!(responses, 7 + usize::from(self.fixture.retries_failed()));
    }
}

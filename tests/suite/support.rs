//! What the tests of whole crawls share.

use std::path::Path;

use bloomcrawl::crawl::{Crawl, Options, Seed, Seeds, Summary};
use bloomcrawl::output::Page;
use url::Url;

/// Seeds as if typed on the command line.
pub fn seeds(urls: impl IntoIterator<Item = Url>) -> Seeds {
    Seed::trusted(Vec::from_iter(urls))
}

pub fn crawl(options: Options, urls: impl IntoIterator<Item = Url>) -> Summary {
    Crawl::open(options).unwrap().run(seeds(urls)).unwrap()
}

/// The lines of `pages.jsonl`.
pub fn records(dir: &Path) -> Vec<Page> {
    let text = std::fs::read_to_string(dir.join("pages.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

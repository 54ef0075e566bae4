//! Prints each page's status, URL and title as it is crawled.
//!
//! `cargo run --release --example titles [URL]`. Without a URL it crawls a practice site.

use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
use bloomcrawl::{Crawl, Options, Seed};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let practice = PracticeWeb::start(PracticeOptions { pages: 25, ..Default::default() })?;
    let seed = std::env::args().nth(1).map_or(Ok(practice.seed()), |url| url.parse())?;

    let dir = tempfile::tempdir()?;
    let mut pages = Crawl::open(Options::new(dir.path()))?.stream(Seed::trusted([seed]))?;
    // The crawl waits while this loop is busy, so it may take as long over a page as it needs.
    while let Some(page) = pages.next().await {
        println!("{} {} {:?}", page.status.unwrap_or(0), page.url, page.title.unwrap_or_default());
    }
    let summary = pages.finish().await?;
    eprintln!("{} pages in {:.2?}", summary.pages, summary.elapsed);
    Ok(())
}

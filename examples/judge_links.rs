//! Fetches a site's shallow paths first, and no URL with a query.
//!
//! `cargo run --example judge_links -- URL DIRECTORY`

use bloomcrawl::hooks::Verdict;
use bloomcrawl::{Crawl, Options, Seed};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let (seed, directory) = args.next().zip(args.next()).ok_or("give a URL and a directory")?;

    let mut options = Options::new(directory);
    options.hooks.on_link(|link| {
        Ok(match link.url.matches('/').count() {
            _ if link.url.contains('?') => Verdict::Skip,
            ..=3 => Verdict::FollowFirst,
            4 => Verdict::Follow,
            _ => Verdict::FollowLast,
        })
    });

    let mut pages = Crawl::open(options)?.stream(Seed::trusted([seed.parse()?]))?;
    pages.blocking().for_each(|page| println!("{}", page.url));
    let stats = pages.finish_blocking()?.stats;
    eprintln!("{} URLs were refused", stats.reasons.get("hook").unwrap_or(&0));
    Ok(())
}

//! Crawls the sites in a file of seeds with the `spider` crate, for the side-by-side benchmark.
//!
//! `spider-driver SEED_FILE CONCURRENCY`

use std::sync::Arc;

use spider::tokio::runtime::Runtime;
use spider::tokio::sync::Semaphore;
use spider::tokio::task::JoinSet;
use spider::website::Website;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, seeds, concurrency] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: spider-driver SEED_FILE CONCURRENCY".into());
    };
    let seeds = std::fs::read_to_string(seeds)?;
    let concurrency: usize = concurrency.parse()?;
    let per_site = (concurrency / seeds.lines().count()).max(1);
    let sites_at_once = Arc::new(Semaphore::new(concurrency / per_site));
    Runtime::new()?.block_on(async {
        let mut sites = JoinSet::new();
        for seed in seeds.lines().map(String::from) {
            let turn = Arc::clone(&sites_at_once).acquire_owned().await;
            sites.spawn(async move {
                let mut site = Website::new(&seed);
                site.with_respect_robots_txt(true)
                    .with_danger_accept_invalid_certs(true)
                    .with_concurrency_limit(Some(per_site))
                    .with_delay(0);
                site.crawl_raw().await;
                drop(turn);
            });
        }
        sites.join_all().await;
    });
    Ok(())
}

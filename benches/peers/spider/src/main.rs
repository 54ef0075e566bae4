//! Crawls the sites in a file of seeds with the `spider` crate, for the side-by-side benchmark.
//!
//! `spider-driver SEED_FILE CONCURRENCY [CA_FILE]`
//!
//! With `CA_FILE` the crawl is a broad one: it checks certificates and waits a second between a
//! site's pages.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use spider::reqwest::{Certificate, Client};
use spider::tokio::runtime::Builder;
use spider::tokio::sync::Semaphore;
use spider::tokio::task::JoinSet;
use spider::website::Website;

/// One client for all sites, which spares each its own TLS configuration.
fn broad_client(ca_file: &str) -> Result<Client, Box<dyn Error>> {
    Ok(Client::builder()
        .tls_certs_only([Certificate::from_pem(&std::fs::read(ca_file)?)?])
        .timeout(Duration::from_secs(15))
        // Longer than the delay, and short enough to keep descriptors free.
        .pool_idle_timeout(Duration::from_secs(3))
        .build()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, seeds, concurrency, ca_file @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: spider-driver SEED_FILE CONCURRENCY [CA_FILE]".into());
    };
    let seeds = std::fs::read_to_string(seeds)?;
    let concurrency: usize = concurrency.parse()?;
    let client = ca_file.first().map(|file| broad_client(file)).transpose()?;
    let per_site = if client.is_some() { 1 } else { (concurrency / seeds.lines().count()).max(1) };
    let sites_at_once = Arc::new(Semaphore::new(concurrency / per_site));
    // Each name lookup takes one of the blocking threads.
    Builder::new_multi_thread().enable_all().max_blocking_threads(2000).build()?.block_on(async {
        let mut sites = JoinSet::new();
        for seed in seeds.lines().map(String::from) {
            let turn = Arc::clone(&sites_at_once).acquire_owned().await;
            let client = client.clone();
            sites.spawn(async move {
                let mut site = Website::new(&seed);
                site.with_respect_robots_txt(true).with_concurrency_limit(Some(per_site));
                match client {
                    Some(client) => _ = site.with_delay(1000).set_http_client(client),
                    None => _ = site.with_delay(0).with_danger_accept_invalid_certs(true),
                }
                site.crawl_raw().await;
                drop(turn);
            });
        }
        sites.join_all().await;
    });
    Ok(())
}

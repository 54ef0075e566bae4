//! What robots.txt files make a crawl hold stays inside its memory limit.

#![cfg(target_os = "linux")]

use crate::cli_support::Folder;
use crate::memory_web::peak_of;
use crate::mock::{Mock, Reply, html, redirect, reply};

/// Crawls `hosts` names, which a proxy plays, at 64 MiB. Returns the peak resident MiB.
fn peak_mib(hosts: usize, answer: impl Fn(&str) -> Reply + Send + Sync + 'static) -> u64 {
    let (folder, proxy) = (Folder::new(), Mock::new(move |url, _| answer(url)));
    let seeds: String = (0..hosts).map(|host| format!("http://h{host}.test/\n")).collect();
    folder.write("seeds.txt", seeds);
    let flags = format!("--memory-limit 64MiB --set fetch.proxy={}", proxy.url("/"));
    let peak = peak_of(&folder, &format!("crawl seeds.txt -o out --delay 2s -q {flags}")) >> 10;
    assert_eq!(folder.stats("out")["urls"]["fetched"], hosts);
    peak
}

#[test]
#[ignore = "needs time, and measures memory, so it runs alone"]
fn redirects_to_long_urls_wait_on_disk() {
    let peak = peak_mib(3000, |url| match url.ends_with("/robots.txt") {
        true => redirect(format!("/{}", "x".repeat(60_000))),
        false => html(""),
    });
    assert!(peak < 64, "{peak} MiB");
}

#[test]
#[ignore = "needs time, and measures memory, so it runs alone"]
fn many_short_rules_are_paid_for_until_they_are_stored() {
    let rules: String = (0..40_000).map(|number| format!("Disallow:/{number:x}\n")).collect();
    let peak = peak_mib(300, move |url| match url.ends_with("/robots.txt") {
        true => reply(200, format!("User-agent: *\n{rules}")),
        false => html(""),
    });
    assert!(peak < 64, "{peak} MiB");
}

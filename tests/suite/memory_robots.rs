//! What robots.txt files make a crawl hold stays inside its memory limit.

#![cfg(target_os = "linux")]

use std::io::Read;

use crate::cli_support::Folder;
use crate::mock::{Mock, Reply, html, redirect, reply};

/// Crawls `hosts` names, which a proxy plays, at 64 MiB. Returns the peak resident MiB.
fn peak_mib(hosts: usize, answer: impl Fn(&str) -> Reply + Send + Sync + 'static) -> u64 {
    let (folder, proxy) = (Folder::new(), Mock::new(move |url, _| answer(url)));
    let seeds: String = (0..hosts).map(|host| format!("http://h{host}.test/\n")).collect();
    folder.write("seeds.txt", seeds);
    let flags = format!("--memory-limit 64MiB --set fetch.proxy={}", proxy.url("/"));
    let mut child = folder.spawn(&format!("crawl seeds.txt -o out --delay 2s -q {flags}"));
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let high = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
        peak = high.map_or(peak, |kibibytes| kibibytes.parse::<u64>().unwrap() >> 10);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let mut log = String::new();
    child.stderr.unwrap().read_to_string(&mut log).unwrap();
    assert_eq!(folder.stats("out")["urls"]["fetched"], hosts, "{log}");
    peak
}

#[test]
#[ignore = "measures memory, so it runs alone"]
fn redirects_to_long_urls_wait_on_disk() {
    let peak = peak_mib(3000, |url| match url.ends_with("/robots.txt") {
        true => redirect(format!("/{}", "x".repeat(60_000))),
        false => html(""),
    });
    assert!(peak < 64, "{peak} MiB");
}

#[test]
#[ignore = "measures memory, so it runs alone"]
fn many_short_rules_are_paid_for_until_they_are_stored() {
    let rules: String = (0..40_000).map(|number| format!("Disallow:/{number:x}\n")).collect();
    let peak = peak_mib(300, move |url| match url.ends_with("/robots.txt") {
        true => reply(200, format!("User-agent: *\n{rules}")),
        false => html(""),
    });
    assert!(peak < 64, "{peak} MiB");
}

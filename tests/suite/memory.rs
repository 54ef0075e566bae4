//! The memory limit: where its default comes from, and that it holds against costly hosts.
#![cfg(target_os = "linux")]

use std::io::{BufWriter, Write};
use std::time::Duration;

use bloomcrawl::practice::{HostKind, PracticeOptions, RoughOptions, RoughWeb};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::cli_support::Folder;
use crate::memory_web::{Body, Host, Robots, crawl_within, peak_of};
use crate::mock::{CERTIFICATE, Listener, Mock};
use crate::mock_crawl::{is_in_own_network, is_in_private, shell};

#[test]
#[ignore = "needs unshare, ip and time"]
fn dense_pages_become_markdown_within_the_limit() {
    if is_in_own_network("dense_pages_become_markdown_within_the_limit") {
        let host = Host { pages: 3, body: Body::Dense, ..Host::default() };
        crawl_within(64, "--content markdown", &[host; 40]);
        let all =
            "--main --content markdown --metadata --warc --set items.a={each='p,a',text=':scope'}";
        crawl_within(64, all, &[host; 40]);
        crawl_within(256, all, &[host; 40]);
    }
}

#[test]
#[ignore = "needs unshare, ip and time"]
fn large_heads_stay_within_the_limit() {
    if is_in_own_network("large_heads_stay_within_the_limit") {
        let host = Host { pages: 1, large_headers: 90, ..Host::default() };
        crawl_within(256, "", &[host; 1500]);
        crawl_within(64, "--warc", &[Host { is_slow: true, ..host }; 100]);
    }
}

#[test]
#[ignore = "needs unshare, ip and time"]
fn large_windows_stay_within_the_limit() {
    if is_in_own_network("large_windows_stay_within_the_limit") {
        let host = |body| Host { pages: 1, body, is_slow: true, ..Host::default() };
        let with_large_head = Host { large_headers: 90, ..host(Body::Brotli) };
        let hosts = [host(Body::Brotli), host(Body::Zstd), with_large_head].repeat(16);
        let plain = vec![Host { pages: 1, ..Host::default() }; 3000];
        let hosts = [plain, hosts].concat();
        for outputs in ["", "--content text"] {
            crawl_within(64, &format!("--set fetch.retries=0 {outputs}"), &hosts);
        }
    }
}

#[test]
#[ignore = "needs time"]
fn http_2_windows_stay_within_the_limit() {
    let server =
        Listener::http2(vec![("content-type".into(), "text/html".into())], " ".repeat(2 << 20));
    for limit in [64, 256] {
        let folder = Folder::new();
        folder.write("ca.pem", CERTIFICATE.cert.pem());
        folder.write(
            "seeds.txt",
            (0..500).map(|n| format!("https://{}/{n}\n", server.address)).collect::<String>(),
        );
        let flags = "--host-concurrency 500 --set fetch.ca_file=ca.pem --set fetch.retries=0";
        let peak =
            peak_of(&folder, &format!("crawl seeds.txt -o out --memory-limit {limit}MiB {flags}"));
        assert!(peak < limit << 10, "{peak} KiB");
        assert_eq!(folder.stats("out")["bytes"], 1000 << 20);
    }
}

#[test]
#[ignore = "needs unshare, ip and time"]
fn lookups_and_silent_hosts_stay_within_the_limit() {
    if !is_in_own_network("lookups_and_silent_hosts_stay_within_the_limit") {
        return;
    }
    let web = PracticeOptions { hosts: 3000, pages: 3000, links: 0, ..Default::default() };
    let faults = vec![
        (HostKind::NoSuchName, 0.2),
        (HostKind::LookupUnanswered, 0.03),
        (HostKind::Silent, 0.02),
    ];
    let lookup_latency = Duration::from_millis(80);
    let web = RoughWeb::start(RoughOptions { web, faults, lookup_latency, ..Default::default() })
        .unwrap();
    for limit in [64, 256] {
        let folder = Folder::new();
        folder.write(
            "seeds.txt",
            web.seeds().iter().map(|seed| format!("{seed}\n")).collect::<String>(),
        );
        let names = format!("--set fetch.name_servers={}", web.name_server());
        let flags = "--set fetch.allow_networks=127.0.0.0/8 --max-pages 2850";
        let peak = peak_of(
            &folder,
            &format!("crawl seeds.txt -o out --memory-limit {limit}MiB {names} {flags}"),
        );
        assert!(peak < limit << 10, "{peak} KiB");
        assert_eq!(folder.stats("out")["statuses"]["200"], 2250);
    }
}

/// Three million distinct lines, 150 MB in all, behind a window of 128 MiB.
fn list_with_a_long_window() -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(27).unwrap();
    let mut list = BufWriter::new(encoder);
    (0..3_000_000).for_each(|number| writeln!(list, "{number:049}").unwrap());
    list.into_inner().ok().unwrap().finish().unwrap()
}

#[test]
#[ignore = "needs time"]
fn a_long_zstd_window_counts_toward_the_limit_of_a_set_operation() {
    let folder = Folder::new();
    folder.write("short", "a\n");
    folder.write("long.zst", list_with_a_long_window());
    let peak = peak_of(&folder, "set dups short long.zst --memory-limit 200MiB");
    assert!(peak < 200 << 10, "{peak} KiB");
    let refused = folder.run("set dups long.zst --memory-limit 64MiB").exits(1);
    refused.logs("long.zst has a zstd window of 128 MiB; raise the memory limit");
}

fn pick<T: Copy>(random: &mut TestRng, choices: &[T]) -> T {
    choices[random.next_u32() as usize % choices.len()]
}

/// Runs of like hosts, so that many do the same at once, among many plain ones.
fn mixed_hosts(random: &mut TestRng, scale: usize) -> Vec<Host> {
    use {Body::*, Robots::*};
    let mut hosts = Vec::new();
    for _ in 0..12 {
        let body = pick(random, &[Small, Small, Dense, Dense, Links, Gzip, Brotli, Zstd]);
        let (large_headers, small_headers) =
            pick(random, &[(0, 0), (0, 0), (10, 400), (60, 0), (80, 0), (10, 16_000)]);
        let host = Host {
            pages: pick(random, &[1, 1, 2]),
            robots: pick(random, &[Missing, LongRules, ShortRules, RedirectToLongUrl]),
            body,
            large_headers,
            small_headers,
            is_slow: pick(random, &[false, false, true]),
        };
        let count = match body {
            Small => 60,
            Dense | Links | Gzip => 10,
            Brotli | Zstd => 3,
        };
        hosts.extend(vec![host; count * scale]);
        hosts.extend(vec![Host { pages: 2, ..Host::default() }; pick(random, &[0, 10, 600])]);
    }
    hosts
}

/// `MEMORY_SEED` chooses another mix.
#[test]
#[ignore = "needs unshare, ip and time"]
fn a_random_mix_of_costly_hosts_stays_within_the_limit() {
    if !is_in_own_network("a_random_mix_of_costly_hosts_stays_within_the_limit") {
        return;
    }
    let seed: u64 = std::env::var("MEMORY_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    for (limit, scale) in [(64, 1), (256, 3)] {
        let content = pick(&mut random, &["markdown", "markdown", "text"]);
        let extras = ["", "--save-links", "--set output.compress=true"];
        for outputs in ["", "--warc", &format!("--content {content} --warc")] {
            let flags = format!("{outputs} {}", pick(&mut random, &extras));
            crawl_within(limit, &flags, &mixed_hosts(&mut random, scale));
        }
    }
}

#[test]
#[ignore = "needs unshare and mount"]
fn the_default_limit_follows_the_cgroup() {
    if !is_in_private("mount", "the_default_limit_follows_the_cgroup") {
        return;
    }
    // Made-up files hide each hierarchy. A limit on its top group applies to every other.
    let mounts = std::fs::read_to_string("/proc/self/mountinfo").unwrap();
    let hierarchies = mounts.lines().filter(|line| line.contains(" - cgroup"));
    let tops: Vec<&str> = hierarchies.map(|line| line.split(' ').nth(4).unwrap()).collect();
    tops.iter().for_each(|top| shell(&format!("mount -t tmpfs tmpfs '{top}'")));
    let limit_to = |mib: u64| {
        for name in ["memory.max", "memory.limit_in_bytes"] {
            let write = |top| std::fs::write(format!("{top}/{name}"), (mib << 20).to_string());
            tops.iter().try_for_each(write).unwrap();
        }
    };
    let (folder, site) = (Folder::new(), Mock::page(""));
    let crawl = format!("crawl {} -o out --again", site.url("/"));
    folder.write("list", "a\n");

    limit_to(200);
    folder.run(&crawl).exits(0).logs("150.0 MiB, three quarters of the cgroup's 200");
    folder.run("plan --urls 1e9").exits(0).prints("of the 150.0 MiB limit");
    assert_eq!(bloomcrawl::Options::new("").memory_limit, 150 << 20);

    limit_to(80);
    for line in [&crawl, "plan --urls 1e9", "set uniq list"] {
        folder.run(line).exits(2).logs("at least 64 MiB").logs("the cgroup's 80");
        folder.run(&format!("{line} --memory-limit 64MiB")).exits(0);
    }

    limit_to(4096);
    assert!(!folder.run(&crawl).exits(0).stderr.contains("cgroup"));
    assert_eq!(bloomcrawl::Options::new("").memory_limit, 1 << 30);
}

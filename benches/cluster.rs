//! The cluster's promises at full size, on real `nats-server` processes:
//! `cargo bench --bench cluster [-- once|faults|scaling]`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/suite"]
mod suite {
    pub mod cli_support;
    pub mod cluster_rig;
    pub mod cluster_scenarios;
    pub mod mock;
}

use std::time::Duration;

use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
use suite::cluster_rig::Rig;
use suite::cluster_scenarios::{FaultScenario, check_export, from_one_seed, undisturbed};

fn main() {
    let asked: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    for (name, scenario) in [("once", once as fn()), ("faults", faults), ("scaling", scaling)] {
        if asked.is_empty() || asked.iter().any(|it| it == name) {
            println!("{name}:");
            scenario();
        }
    }
}

/// Prints what the one server has counted so far, for each of `pages`.
fn print_traffic(rig: &Rig, pages: u64) {
    let [traffic, storage] = ["varz", "jsz"].map(|page| rig.servers[0].figures(page).unwrap());
    for (label, messages, bytes) in [
        ("received", &traffic["in_msgs"], &traffic["in_bytes"]),
        ("sent", &traffic["out_msgs"], &traffic["out_bytes"]),
        ("stored", &storage["messages"], &storage["bytes"]),
    ] {
        let [messages, bytes] = [messages, bytes].map(|it| it.as_f64().unwrap() / pages as f64);
        println!("  the server {label} {messages:.3} messages and {bytes:.0} bytes a page");
    }
}

fn once() {
    let pages = 200_000;
    let web = PracticeWeb::start(PracticeOptions { hosts: 200, pages, ..Default::default() });
    let (web, rig) = (web.unwrap(), Rig::with_one_server());
    rig.configure(&(from_one_seed(&web) + "memory_limit = \"160 MiB\""), "");
    let (nodes, elapsed) = undisturbed(&rig, &web, 3);
    let peak = nodes.iter().map(|node| node.peak_memory >> 20).max().unwrap();
    println!("  {} pages once in {elapsed:.1?}; peak memory {peak} of 160 MiB", web.tally().once);
    assert!(peak <= 160);
    print_traffic(&rig, pages);
    check_export(&rig, &web, pages);
}

fn faults() {
    let (delay, lease) = (Duration::from_millis(100), Duration::from_secs(15));
    let outcome = FaultScenario { hosts: 200, pages: 200_000, partitions: 32, delay, lease }.run();
    println!(
        "  no page lost, {} fetched again; least gap {:?}, and {:?} on waking",
        outcome.pages_fetched_again, outcome.least_gap, outcome.least_gap_on_waking
    );
}

/// Each node is held back by its 64 requests in flight, and by nothing else.
fn scaling() {
    let (pages, latency) = (16_000, Duration::from_millis(500));
    let [one, four] = [1, 4].map(|nodes| {
        let shape = PracticeOptions { hosts: 2000, pages, latency, ..Default::default() };
        let (web, rig) = (PracticeWeb::start(shape).unwrap(), Rig::with_one_server());
        let seeds: Vec<String> = web.seeds().into_iter().map(String::from).collect();
        rig.configure(&format!("seeds = {seeds:?}\nfetch.workers = 64"), "");
        let (_, elapsed) = undisturbed(&rig, &web, nodes);
        let rate = pages as f64 / elapsed.as_secs_f64();
        println!("  {nodes} of 4 nodes: {elapsed:.1?}, {rate:.0} pages a second");
        print_traffic(&rig, pages);
        check_export(&rig, &web, pages);
        rate
    });
    println!("  four nodes are {:.2} times as fast as one", four / one);
}

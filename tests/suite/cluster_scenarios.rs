//! Whole cluster crawls, judged by the practice web's own counts. The tests run them small and the
//! benchmark runs them large.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
use rustix::process::Signal;
use serde_json::Value;

use super::cluster_rig::{Process, Rig};
use super::mock::wait_until;

/// Settings with one seed, so that every other host is found by a link from another partition.
pub fn from_one_seed(web: &PracticeWeb) -> String {
    format!(
        "seeds = [\"{}\"]\nscope.stay_in = \"any\"\nscope.include = ['^http://127\\.']\n\
         fetch.allow_networks = [\"127.0.0.0/8\"]\n",
        web.seed()
    )
}

/// Checks that the crawl is finished, and that its export has each page of `web` once.
pub fn check_export(rig: &Rig, web: &PracticeWeb, pages: u64) {
    let mut missing: HashSet<String> = (0..pages).map(|page| web.url(page).into()).collect();
    for line in rig.run("export -c crawl.toml --format jsonl").exits(0).stdout.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        assert_eq!(record["status"], 200, "{line}");
        assert!(missing.remove(record["url"].as_str().unwrap()), "twice or unknown: {line}");
    }
    assert_eq!((missing.len(), web.tally().never), (0, 0));
    let stats = rig.stats();
    assert_eq!((&stats["status"], &stats["urls"]["seen"]), (&"finished".into(), &pages.into()));
}

/// Waits for every node to exit with 0, and checks that none does while a page is unfetched.
pub fn finish(nodes: &mut [Process], web: &PracticeWeb) {
    wait_until(|| nodes.iter_mut().any(Process::has_ended));
    assert_eq!(web.tally().never, 0, "a node ended early");
    nodes.iter_mut().for_each(|node| _ = node.exits(0));
}

pub fn await_requests(web: &PracticeWeb, requests: u64, nodes: &mut [Process]) {
    wait_until(|| {
        assert!(!nodes.iter_mut().any(Process::has_ended), "a node ended early");
        web.tally().page_requests >= requests
    });
}

/// Crawls `web` with `nodes` that meet no fault. Returns them, and how long they took.
pub fn undisturbed(rig: &Rig, web: &PracticeWeb, nodes: usize) -> (Vec<Process>, Duration) {
    let start = Instant::now();
    let mut nodes: Vec<_> = (0..nodes).map(|node| rig.node(&format!("node{node}"))).collect();
    finish(&mut nodes, web);
    let (elapsed, tally) = (start.elapsed(), web.tally());
    assert_eq!((tally.once, tally.other), (tally.page_requests, 0), "{tally:?}");
    (nodes, elapsed)
}

pub struct FaultScenario {
    pub hosts: u64,
    pub pages: u64,
    pub partitions: u32,
    pub delay: Duration,
    pub lease: Duration,
}

/// What the hosts saw of [`FaultScenario::run`].
#[derive(Debug)]
pub struct FaultOutcome {
    pub pages_fetched_again: u64,
    /// Between two requests to a host, but for the second after the paused node went on.
    pub least_gap: Duration,
    /// The same in that second.
    pub least_gap_on_waking: Option<Duration>,
}

impl FaultScenario {
    /// Loses a node with its disk, adds one, pauses one past its lease and kills a server.
    pub fn run(&self) -> FaultOutcome {
        let &Self { hosts, pages, partitions, delay, lease } = self;
        let shape = PracticeOptions {
            hosts,
            pages,
            page_bytes: 0,
            record_times: true,
            ..Default::default()
        };
        let (web, mut rig) = (PracticeWeb::start(shape).unwrap(), Rig::with_three_servers());
        let settings = format!("{}politeness.delay = \"{delay:?}\"", from_one_seed(&web));
        rig.configure(&settings, &format!("partitions = {partitions}\nlease = \"{lease:?}\""));
        let mut nodes: Vec<_> = ["paused", "steady", "lost"].map(|name| rig.node(name)).into();

        await_requests(&web, pages / 10, &mut nodes);
        drop(nodes.pop());
        std::fs::remove_dir_all(rig.path("lost")).unwrap();
        await_requests(&web, pages * 2 / 10, &mut nodes);
        nodes.push(rig.node("added"));
        await_requests(&web, pages * 3 / 10, &mut nodes);
        nodes[0].signal(Signal::STOP);
        std::thread::sleep(lease * 3 / 2);
        let before = web.take_least_gap();
        nodes[0].signal(Signal::CONT);
        std::thread::sleep(Duration::from_secs(1));
        let least_gap_on_waking = web.take_least_gap();
        await_requests(&web, pages * 6 / 10, &mut nodes);
        rig.servers[0].process.kill();
        assert!(web.tally().never > 0, "the crawl was over before its faults");

        finish(&mut nodes, &web);
        check_export(&rig, &web, pages);
        assert!(nodes[0].log().contains("a lease was lost"));
        assert!(rig.path("added/partitions").exists());
        let least_gap = before.into_iter().chain(web.take_least_gap()).min().unwrap();
        assert!(least_gap >= delay, "{least_gap:?}");
        FaultOutcome { pages_fetched_again: web.tally().repeated, least_gap, least_gap_on_waking }
    }
}

//! Crawls of named hosts that are slow, uneven or dead.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use bloomcrawl::fetch::ErrorCode;
use bloomcrawl::output::Page;
use bloomcrawl::practice::{HostKind, Network, PracticeOptions, RoughOptions, RoughWeb};

use crate::contender::{Contender, Cost, finish_with, line_up, records, runs, work_dir};
use crate::median::median;
use crate::site::write_inputs;

pub const SCENARIOS: [&str; 3] = ["domains", "broad", "broad-dead"];

/// How long a crawler may go on after the last live page, where its end is not awaited.
const GRACE: Duration = Duration::from_secs(2);

/// The rest of what Scrapy's manual advises for broad crawls, and bloomcrawl's default politeness.
const SCRAPY_BROAD: &str = "-a follow=yes -s RETRY_ENABLED=0 -s REDIRECT_ENABLED=0 \
    -s DOWNLOAD_TIMEOUT=15 -s DEPTH_PRIORITY=1 \
    -s SCHEDULER_MEMORY_QUEUE=scrapy.squeues.FifoMemoryQueue \
    -s CONCURRENT_REQUESTS_PER_DOMAIN=1 -s DOWNLOAD_DELAY=1 -s DOWNLOAD_DELAY_JITTER=0";

/// With its cache on, wget2 looks up one name at a time.
const WGET2_BROAD: &str =
    "--ca-certificate=../ca.pem --no-ocsp --no-dns-caching --timeout=15 --tries=1";

struct Scenario {
    web: RoughOptions,
    contenders: Vec<Contender>,
    limit: Duration,
    /// Whether a crawler that has all live pages is left to end by itself.
    awaits_end: bool,
}

/// What the server saw of one run. Times are seconds from its start, and infinite if never reached.
struct Run {
    cost: Cost,
    most_live: f64,
    all_live: f64,
    live_share: f64,
    repeated: usize,
    robots: u64,
    /// Between a host's successive pages, in order of length.
    gaps: Vec<f64>,
    missing_names: Option<MissingNames>,
}

/// What bloomcrawl did about the names that do not exist.
struct MissingNames {
    count: usize,
    with_dns_record: usize,
    /// For each name, its queries of whichever type was asked most.
    times_asked: Vec<u64>,
}

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().expect("HOSTS and LIMIT are numbers"))
}

/// When a run is cut off: after so many seconds, or as many as `LIMIT` says.
pub fn limit(seconds: u64) -> Duration {
    Duration::from_secs(number("LIMIT", seconds))
}

/// A web of healthy hosts that answer at once, as many as `HOSTS` says if it is set.
pub fn web_of(hosts: u64, pages_each: u64) -> RoughOptions {
    let hosts = number("HOSTS", hosts);
    let web = PracticeOptions { hosts, pages: hosts * pages_each, ..<_>::default() };
    RoughOptions { web, network: Network::Namespace, ..<_>::default() }
}

/// Starts a web, and writes what the contenders read into `dir`.
pub fn start(options: &RoughOptions, dir: &Path) -> RoughWeb {
    let web = RoughWeb::start(options.clone()).expect("cannot start the rough web");
    write_inputs(&web.seeds(), web.ca_pem(), dir);
    web
}

fn domains() -> Scenario {
    let mut web = web_of(5000, 1);
    web.lookup_latency = Duration::from_millis(80);
    web.web.latency = Duration::from_millis(100);
    web.faults = vec![
        (HostKind::NoSuchName, 0.12),
        (HostKind::LookupUnanswered, 0.04),
        (HostKind::Silent, 0.04),
    ];
    let contenders = vec![
        Contender::bloomcrawl("--set fetch.workers=1000"),
        Contender::scrapy_hosts(""),
        Contender::curl("--parallel --parallel-immediate --parallel-max 300 --max-time 30"),
    ];
    Scenario { web, contenders, limit: limit(120), awaits_end: true }
}

fn broad(dead_share: f64) -> Scenario {
    let mut web = web_of(20_000, 5);
    web.lookup_latency = Duration::from_millis(80);
    // The median is 100 ms.
    (web.web.latency, web.max_latency) = (Duration::from_millis(20), Duration::from_millis(340));
    (web.web.tls, web.web.gzip, web.long_tail) = (true, true, true);
    web.faults = HostKind::DEAD.map(|kind| (kind, dead_share / HostKind::DEAD.len() as f64)).into();
    let contenders = vec![
        Contender::bloomcrawl("--set fetch.ca_file=../ca.pem"),
        Contender::scrapy_hosts(SCRAPY_BROAD),
        Contender::polite_spider(5000),
        Contender::wget2(1000, WGET2_BROAD),
    ];
    // A dripping body keeps a crawler going for as long as it cares to wait.
    Scenario { web, contenders, limit: limit(600), awaits_end: dead_share == 0.0 }
}

/// Returns whether bloomcrawl fetched every live page once and recorded every name that does not
/// exist, or `None` if there is no such scenario.
pub fn run(name: &str) -> Option<bool> {
    let mut scenario = match name {
        "domains" => domains(),
        "broad" => broad(0.0),
        "broad-dead" => broad(0.3),
        _ => return None,
    };
    line_up(&mut scenario.contenders);
    let mut results: Vec<Vec<Run>> = scenario.contenders.iter().map(|_| Vec::new()).collect();
    for _ in runs() {
        for (contender, results) in scenario.contenders.iter().zip(&mut results) {
            results.push(measure(&scenario, contender));
        }
    }
    println!(
        "\n{name:<11}  99% s   all s   end s  exit   cpu s  peak MiB   live %  repeated  robots.txt  \
         gap s: least  median  99% ratio"
    );
    let mut first = None;
    let mut is_sound = true;
    for (Contender { name, .. }, runs) in scenario.contenders.iter().zip(&results) {
        let ours = *first.get_or_insert(median(runs.iter().map(|run| run.most_live)));
        show(name, runs, ours);
        is_sound &= *name != "bloomcrawl" || runs.iter().all(Run::is_sound);
    }
    Some(is_sound)
}

/// Each run has a new web, so that none meets the connections of the last.
fn measure(scenario: &Scenario, contender: &Contender) -> Run {
    let work = work_dir();
    let dir = work.path().join("run");
    let web = start(&scenario.web, work.path());
    let mut awaited = web.live_pages().peekable();
    let mut last_progress = Instant::now();
    let cost = contender.measure_until(&dir, |elapsed| {
        while awaited.next_if(|&page| web.requests(page) > 0).is_some() {
            last_progress = Instant::now();
        }
        let is_done = awaited.peek().is_none() && last_progress.elapsed() > GRACE;
        elapsed >= scenario.limit || (is_done && !scenario.awaits_end)
    });

    let mut by_host = HashMap::<u64, Vec<f64>>::new();
    for page in web.live_pages() {
        let time = web.first_request(page).map(|time| (time - cost.started).as_secs_f64());
        by_host.entry(page % scenario.web.web.hosts).or_default().extend(time);
    }
    let gaps = by_host.values().flat_map(|times| {
        let times = sorted(times.iter().copied());
        Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]))
    });
    let times = sorted(by_host.values().flatten().copied());
    let live = web.live_pages().count();
    let time_of = |pages: usize| times.get(pages - 1).copied().unwrap_or(f64::INFINITY);
    let run = Run {
        cost,
        most_live: time_of((live * 99).div_ceil(100)),
        all_live: time_of(live),
        live_share: times.len() as f64 / live as f64,
        repeated: web.live_pages().filter(|&page| web.requests(page) > 1).count(),
        robots: web.tally().robots,
        gaps: sorted(gaps),
        missing_names: records(&dir).and_then(|records| MissingNames::find(&web, &records)),
    };
    if times.is_empty() {
        eprint!("{}", fs::read_to_string(dir.join("stderr.txt")).unwrap());
    }
    finish_with(work);
    run
}

fn sorted(figures: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures
}

impl MissingNames {
    fn find(web: &RoughWeb, records: &[Page]) -> Option<Self> {
        let failed = records.iter().filter(|record| record.error == Some(ErrorCode::Dns));
        let failed: HashSet<&str> = failed.map(|record| &*record.url).collect();
        let hosts = Vec::from_iter(web.hosts().filter(|host| host.kind == HostKind::NoSuchName));
        (!hosts.is_empty()).then(|| Self {
            count: hosts.len(),
            with_dns_record: hosts.iter().filter(|it| failed.contains(it.root.as_str())).count(),
            times_asked: hosts.iter().map(|host| host.lookups.a.max(host.lookups.aaaa)).collect(),
        })
    }
}

impl Run {
    fn is_sound(&self) -> bool {
        let has_records =
            self.missing_names.as_ref().is_none_or(|it| it.with_dns_record == it.count);
        self.all_live.is_finite() && self.repeated == 0 && has_records
    }
}

/// Times and costs are medians, and the rest is from the run that got the fewest pages.
fn show(name: &str, runs: &[Run], our_most_live: f64) {
    let median_of = |figure: fn(&Run) -> f64| median(runs.iter().map(figure));
    let cell = |figure: f64| if figure.is_finite() { format!("{figure:.2}") } else { "-".into() };
    let most_live = median_of(|run| run.most_live);
    let end = median_of(|run| if run.cost.was_stopped { f64::INFINITY } else { run.cost.wall });
    let [most, all, end] = [most_live, median_of(|run| run.all_live), end].map(cell);
    let (cpu, peak) = (median_of(|run| run.cost.cpu), median_of(|run| run.cost.peak_mib));
    let badness = |run: &&Run| (-run.live_share, !run.is_sound(), run.cost.wall);
    let worst = runs.iter().max_by(|a, b| badness(a).partial_cmp(&badness(b)).unwrap());
    let Run { cost, live_share, repeated, robots, gaps, missing_names, .. } = worst.unwrap();
    let exit = cost.status.code().filter(|_| !cost.was_stopped);
    let exit = exit.map_or("cut".into(), |code| code.to_string());
    let [least, usual] = [0, gaps.len() / 2].map(|at| cell(*gaps.get(at).unwrap_or(&f64::NAN)));
    println!(
        "{name:<11}{most:>7}{all:>8}{end:>8}{exit:>6}{cpu:>8.1}{peak:>10.0}{:>9.3}{repeated:>10}\
         {robots:>12}{least:>14}{usual:>8}{:>11}",
        live_share * 100.0,
        cell(if our_most_live.is_finite() { most_live / our_most_live } else { f64::NAN }),
    );
    if let Some(MissingNames { count, with_dns_record, times_asked }) = missing_names {
        let mean = times_asked.iter().sum::<u64>() as f64 / *count as f64;
        println!(
            "  {with_dns_record} of {count} names that do not exist have a `dns` record; \
             each was asked {mean:.2} times, and {} at most",
            times_asked.iter().max().unwrap(),
        );
    }
}

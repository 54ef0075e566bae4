//! The filter and the visited set beside their peers. `docs/visited-set.md` has the results.
//!
//! `cargo bench --bench visited -- [filter|memory|disk|scale|open] [URLS] [SECONDS]`
//!
//! Each contender runs in a process of its own, so that the peak memory is its alone.

use std::collections::HashSet;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use bloomcrawl::bloom::{BloomFilter, Shape};
use bloomcrawl::visited::{
    Fingerprint, MAX_BATCH, Snapshot, VisitedMap, VisitedOptions, VisitedSet,
};
use redb::ReadableTable;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

const MIB: u64 = 1 << 20;
/// The part of a memory limit that is left to the program itself.
const PROGRAM: u64 = 6 * MIB;
const TEMPLATE: &[u8; 64] = b"https://www.example.com/articles/2026/technology/----------.html";

/// A seeded stream of links that knows which of them are new.
struct Links {
    distinct: u64,
    state: u64,
    /// Repeats for each 100 links.
    repeats: u64,
    text: Vec<u8>,
    new: Vec<bool>,
}

impl Links {
    fn new(repeats: u64) -> Self {
        let text = TEMPLATE.repeat(MAX_BATCH);
        Self { distinct: 0, state: 1, repeats, text, new: vec![false; MAX_BATCH] }
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((u128::from(self.state) * u128::from(limit)) >> 64) as u64
    }

    /// Of nine repeats, four are popular (the first URLs) and four recent, both with a log-uniform
    /// rank, and one is any URL so far.
    fn repeat(&mut self) -> u64 {
        let octave = self.below(u64::from(self.distinct.ilog2()) + 1);
        let rank = self.below(1 << octave);
        let any = self.below(self.distinct);
        [rank, self.distinct - 1 - rank, any][self.below(9) as usize / 4]
    }

    fn next_batch(&mut self) -> (Vec<&str>, &[bool]) {
        for at in 0..MAX_BATCH {
            let new = self.distinct == 0 || self.below(100) >= self.repeats;
            let number = if new { self.distinct } else { self.repeat() };
            self.distinct += u64::from(new);
            self.new[at] = new;
            for (digit, byte) in self.text[at * 64 + 49..][..10].iter_mut().enumerate() {
                *byte = b'a' + (number >> (4 * digit) & 15) as u8;
            }
        }
        let text = str::from_utf8(&self.text).unwrap();
        ((0..MAX_BATCH).map(|at| &text[at * 64..][..64]).collect(), &self.new)
    }

    /// Feeds `insert` until there are `urls` distinct or time is up, and checks its every answer.
    /// Returns links a second: by the time in `insert`, and by the clock.
    fn feed(
        &mut self,
        urls: u64,
        limit: Duration,
        mut insert: impl FnMut(&[&str], &mut Vec<bool>),
    ) -> (f64, f64) {
        let (start, mut inside, mut links) = (Instant::now(), Duration::ZERO, 0.0);
        let mut answers = Vec::new();
        while self.distinct < urls && start.elapsed() < limit {
            let (batch, new) = self.next_batch();
            answers.clear();
            inside += timed(|| insert(&batch, &mut answers));
            assert!(answers == new, "a wrong answer");
            links += MAX_BATCH as f64;
        }
        (links / inside.as_secs_f64(), links / start.elapsed().as_secs_f64())
    }
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

#[derive(Default, Serialize, Deserialize)]
struct Outcome {
    rate: f64,
    cold_rate: Option<f64>,
    peak_mib: f64,
    note: String,
}

/// The peak resident memory, where there is a `/proc` to tell it.
fn peak_mib() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// Times `urls` inserts, then measures the error on a tenth as many other URLs.
fn filter<F>(
    urls: u64,
    mut filter: F,
    bits: u64,
    insert: impl Fn(&mut F, &[&str], &mut Vec<bool>),
    contains: impl Fn(&F, &str) -> bool,
) -> Outcome {
    let (mut links, mut inside, mut answers) = (Links::new(0), Duration::ZERO, Vec::new());
    while links.distinct < urls {
        let batch = links.next_batch().0;
        answers.clear();
        inside += timed(|| insert(&mut filter, &batch, &mut answers));
        black_box(&answers);
    }
    let (inserted, mut errors) = (links.distinct, 0);
    while links.distinct < inserted + urls / 10 {
        errors += links.next_batch().0.iter().filter(|url| contains(&filter, url)).count();
    }
    let error = errors as f64 / (links.distinct - inserted) as f64;
    let note = format!("error {error:.5}, {:.1} bits a URL", bits as f64 / urls as f64);
    Outcome { rate: inserted as f64 / inside.as_secs_f64(), note, ..Outcome::default() }
}

fn fastbloom(urls: u64, rehash: bool) -> Outcome {
    let peer = fastbloom::BloomFilter::with_false_pos(0.001).seed(&1).expected_items(urls as usize);
    let bits = peer.num_bits() as u64;
    let hash = |url: &str| XxHash3_64::oneshot(url.as_bytes());
    filter(
        urls,
        peer,
        bits,
        |peer, batch, new| {
            let seen =
                |url: &&str| if rehash { peer.insert_hash(hash(url)) } else { peer.insert(url) };
            new.extend(batch.iter().map(seen).map(|seen| !seen));
        },
        |peer, url| if rehash { peer.contains_hash(hash(url)) } else { peer.contains(url) },
    )
}

fn for_each_file(path: &Path, visit: &impl Fn(fs::File)) {
    if let Ok(files) = fs::read_dir(path) {
        files.for_each(|file| for_each_file(&file.unwrap().path(), visit));
    } else if let Ok(file) = fs::File::open(path) {
        visit(file);
    }
}

/// Brings every file under `dir` into the page cache.
fn load(dir: &Path) {
    for_each_file(dir, &|mut file| _ = std::io::copy(&mut file, &mut std::io::sink()).unwrap());
}

/// Writes back every file under `dir` and drops it from the page cache.
fn evict(dir: &Path) {
    for_each_file(dir, &|file| {
        file.sync_data().unwrap();
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
    });
}

/// For a set that holds the first `urls`: the rate while it grows by a tenth or until time is up,
/// then over twenty quarters of a second that each start with `dir` evicted.
fn warm_then_cold(
    dir: &Path,
    urls: u64,
    limit: Duration,
    mut insert: impl FnMut(&[&str], &mut Vec<bool>),
) -> Outcome {
    let mut links = Links { distinct: urls, ..Links::new(90) };
    load(dir);
    links.feed(u64::MAX, limit / 10, &mut insert);
    let first = links.distinct;
    let rate = links.feed(first + urls / 10, limit, &mut insert).1;
    let note = format!("from {first} to {} URLs", links.distinct);
    let cold = (0..20).map(|_| {
        evict(dir);
        links.feed(u64::MAX, Duration::from_millis(250), &mut insert).1
    });
    Outcome { rate, cold_rate: Some(cold.sum::<f64>() / 20.0), note, ..Outcome::default() }
}

/// redb at its best: fingerprints for keys, and one transaction that is never committed. It is
/// filled in the order of its keys, since filling it at random takes hours.
fn redb(dir: &Path, urls: u64, limit: Duration) -> Outcome {
    let mut builder = redb::Database::builder();
    let database = builder.set_cache_size((128 * MIB - PROGRAM) as usize).create(dir.join("redb"));
    let transaction = database.as_ref().unwrap().begin_write().unwrap();
    let definition = redb::TableDefinition::<&[u8; 12], ()>::new("visited");
    let mut table = transaction.open_table(definition).unwrap();
    let key = |url: &str| Fingerprint::of(1, url.as_bytes()).to_bytes();
    let (mut links, mut keys) = (Links::new(0), Vec::new());
    while links.distinct < urls {
        keys.extend(links.next_batch().0.into_iter().map(key));
    }
    keys.sort_unstable();
    keys.into_iter().for_each(|key| assert!(table.insert(&key, ()).unwrap().is_none()));
    // The sorted keys are not part of its peak.
    _ = fs::write("/proc/self/clear_refs", "5");
    warm_then_cold(dir, links.distinct, limit, |batch, new| {
        new.extend(batch.iter().map(|url| key(url)).map(|key| {
            let absent = table.get(&key).unwrap().is_none();
            absent && table.insert(&key, ()).unwrap().is_none()
        }));
    })
}

fn contend(name: &str, urls: u64, limit: Duration) -> Outcome {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let options = VisitedOptions { expected_urls: urls, ..VisitedOptions::default() };
    let set = |memory| VisitedSet::new(dir.path(), &options, memory - PROGRAM);
    let plain = |rate| Outcome { rate, ..Outcome::default() };
    match name {
        "BloomFilter" => {
            let shape = Shape::for_rate(urls, 0.001);
            let insert =
                |ours: &mut BloomFilter, batch: &[&str], new: &mut _| ours.insert_batch(batch, new);
            filter(urls, BloomFilter::preallocated(shape), shape.bits(), insert, |ours, url| {
                ours.contains(url)
            })
        }
        "fastbloom" => fastbloom(urls, false),
        "fastbloom on XXH3" => fastbloom(urls, true),
        "VisitedSet" => {
            let mut set = set(16 << 30);
            plain(
                Links::new(90)
                    .feed(urls, Duration::MAX, |batch, new| set.insert_batch(batch, new).unwrap())
                    .0,
            )
        }
        "HashSet<String>" => {
            let mut set = HashSet::new();
            let insert = |batch: &[&str], new: &mut Vec<_>| {
                new.extend(
                    batch.iter().map(|&url| !set.contains(url) && set.insert(url.to_owned())),
                );
            };
            plain(Links::new(90).feed(urls, Duration::MAX, insert).0)
        }
        "VisitedSet, 128 MiB" => {
            let mut set = set(128 * MIB);
            let mut insert = |batch: &[&str], new: &mut _| set.insert_batch(batch, new).unwrap();
            let mut links = Links::new(0);
            links.feed(urls, Duration::MAX, &mut insert);
            warm_then_cold(dir.path(), links.distinct, limit, insert)
        }
        "redb, 128 MiB" => redb(dir.path(), urls, limit),
        "VisitedSet, 256 MiB" => {
            let mut set = set(256 * MIB);
            let rate = Links::new(10)
                .feed(urls, Duration::MAX, |batch, new| set.insert_batch(batch, new).unwrap())
                .1;
            let stats = set.stats();
            let disk = stats.disk_bytes as f64 / stats.count as f64;
            let note = format!(
                "{} URLs, {disk:.2} bytes of disk each, {} spills, {} false positives",
                stats.count, stats.spills, stats.bloom.false_positives
            );
            Outcome { note, ..plain(rate) }
        }
        _ => panic!("no contender is called {name}"),
    }
}

/// Runs the contenders in turn, and prints each with the first one's lead over it.
fn compare(names: &[&str], urls: u64, seconds: u64) {
    let mut first = None;
    for name in names {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([name.to_string(), urls.to_string(), seconds.to_string()]);
        let output = child.stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "{name} failed");
        let Outcome { rate, cold_rate, peak_mib, note } =
            serde_json::from_slice(&output.stdout).unwrap();
        let ours = *first.get_or_insert((rate, cold_rate, peak_mib));
        print!("{name:20} {:7.2} M/s ({:.1}x)", rate / 1e6, ours.0 / rate);
        if let Some((cold, ours)) = cold_rate.zip(ours.1) {
            print!("  cold {:.3} M/s ({:.1}x)", cold / 1e6, ours / cold);
        }
        println!("  peak {peak_mib:.1} MiB ({:.1}x)  {note}", peak_mib / ours.2);
    }
}

/// What starting, resuming and stopping a crawl cost, and the hashing of short and long URLs.
fn open(urls: u64) {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let open = |memory, snapshot: &Snapshot| {
        VisitedMap::open(dir.path(), &VisitedOptions::default(), memory, snapshot).unwrap()
    };
    let add = |map: &mut VisitedMap, count: u64| {
        let entry = |n: u64| (Fingerprint::of(1, &n.to_le_bytes()), n);
        map.restore(&(map.len()..map.len() + count).map(entry).collect::<Vec<_>>()).unwrap();
    };
    let small = timed(|| add(&mut open(512 * MIB, &Snapshot::default()), 10));
    println!("open, add 10 URLs and close: {small:.2?}");

    let (mut map, mut snapshot) = (open(32 * MIB, &Snapshot::default()), Snapshot::default());
    while snapshot.spilled() < urls {
        add(&mut map, 10_000);
        snapshot = map.snapshot().unwrap();
        map.committed(&snapshot);
    }
    println!("close just after a spill: {:.2?}", timed(|| drop(map)));
    let start = Instant::now();
    let map = open(32 * MIB, &snapshot);
    println!("open {} spilled URLs: {:.2?}", map.len(), start.elapsed());

    for length in [64, 240, 241, 1000] {
        let url = vec![b'a'; length];
        let hash = |seed| _ = black_box(Fingerprint::of(seed, black_box(&url)));
        println!(
            "fingerprint {length} bytes: {:.1?}",
            timed(|| (1..=1_000_000).for_each(hash)) / 1_000_000
        );
    }
}

fn run(name: &str, urls: Option<u64>, seconds: u64) {
    let urls = |small| urls.unwrap_or(small);
    match name {
        "filter" => {
            compare(&["BloomFilter", "fastbloom", "fastbloom on XXH3"], urls(5_000_000), seconds)
        }
        "memory" => compare(&["VisitedSet", "HashSet<String>"], urls(1_000_000), seconds),
        "disk" => compare(&["VisitedSet, 128 MiB", "redb, 128 MiB"], urls(8_000_000), seconds),
        "scale" => compare(&["VisitedSet, 256 MiB"], urls(20_000_000), seconds),
        "open" => open(urls(5_000_000)),
        contender => {
            let outcome = contend(contender, urls(1_000_000), Duration::from_secs(seconds));
            let outcome = Outcome { peak_mib: peak_mib().unwrap_or(0.0), ..outcome };
            println!("{}", serde_json::to_string(&outcome).unwrap());
        }
    }
}

fn main() {
    let args: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let number = |at: usize| args.get(at).map(|arg| arg.parse().expect("a whole number"));
    let seconds = number(2).unwrap_or(10);
    match args.first() {
        Some(name) => run(name, number(1), seconds),
        None => ["filter", "memory", "disk", "scale", "open"]
            .iter()
            .for_each(|name| run(name, None, seconds)),
    }
}

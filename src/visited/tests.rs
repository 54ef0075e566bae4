use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::tempdir;

use super::*;
use crate::bloom::{BloomFilter, Shape};

fn key(n: u64) -> Fingerprint {
    Fingerprint::of(7, &n.to_le_bytes())
}

fn options(expected_urls: u64, false_positive_rate: f64, shards: usize) -> VisitedOptions {
    VisitedOptions { expected_urls, false_positive_rate, shards }
}

fn small(dir: &Path, snapshot: &Snapshot) -> Result<VisitedMap, Error> {
    VisitedMap::open(dir, &options(1000, 0.01, 16), MIN_MEMORY, snapshot)
}

/// Admits keys as a crawl does, numbering the new ones, and returns each key's number.
fn admit(map: &mut VisitedMap, keys: &[Fingerprint]) -> Result<Vec<u64>, Error> {
    let (mut numbers, mut found) = (Vec::new(), Vec::new());
    for batch in keys.chunks(MAX_BATCH) {
        map.lookup(batch, &mut found)?;
        for (&key, found) in batch.iter().zip(&found) {
            let next = map.len();
            numbers.push(found.or_else(|| map.insert(key, next)).unwrap_or(next));
        }
    }
    Ok(numbers)
}

fn keys(range: std::ops::Range<u64>) -> Vec<Fingerprint> {
    range.map(key).collect()
}

fn files(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|file| file.unwrap().path()).collect()
}

/// A closed map of `count` keys, with only the files of its snapshot.
fn stored(dir: &Path, count: u64) -> Snapshot {
    let mut map = small(dir, &Snapshot::default()).unwrap();
    admit(&mut map, &keys(0..count)).unwrap();
    let snapshot = map.snapshot().unwrap();
    assert!(snapshot.spilled() > count / 2);
    snapshot
}

#[derive(Clone, Debug)]
enum Step {
    Admit {
        first: u64,
        count: u64,
        period: u64,
    },
    Snapshot,
    /// Commits the oldest snapshot that waits.
    Commit,
    /// Loses all since the last commit, and reopens with other settings.
    Crash(VisitedOptions, u64),
}

fn settings() -> impl Strategy<Value = (VisitedOptions, u64)> {
    let rates = prop::sample::select(vec![0.5, 0.01, 0.00001]);
    let expected = prop::sample::select(vec![1, 100, 20_000, 10_000_000]);
    let shards = prop::sample::select(vec![1, 3, 16, 1000]);
    let memory = prop::sample::select(vec![MIN_MEMORY, 400 << 10, 1200 << 10]);
    (expected, rates, shards, memory).prop_map(|(e, r, s, memory)| (options(e, r, s), memory))
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (0..150_000_u64, 0..12_000_u64, 1..20_000_u64)
            .prop_map(|(first, count, period)| Step::Admit { first, count, period }),
        3 => Just(Step::Snapshot),
        2 => Just(Step::Commit),
        1 => settings().prop_map(|(options, memory)| Step::Crash(options, memory)),
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn agrees_with_a_hash_map_across_spills_merges_growth_and_crashes(
        (options, mut memory) in settings(),
        steps in prop::collection::vec(step(), 20..50),
    ) {
        let dir = tempdir().unwrap();
        let mut durable = (Snapshot::default(), 0);
        let mut map = VisitedMap::open(dir.path(), &options, memory, &durable.0).unwrap();
        let (mut model, mut order, mut waiting) = (HashMap::new(), Vec::new(), Vec::new());
        for step in steps {
            match step {
                Step::Admit { first, count, period } => {
                    let batch: Vec<_> = (0..count).map(|n| key(first + n % period)).collect();
                    for (key, number) in batch.iter().zip(admit(&mut map, &batch).unwrap()) {
                        let expected = *model.entry(*key).or_insert_with(|| {
                            order.push((*key, order.len() as u64));
                            order.len() as u64 - 1
                        });
                        prop_assert_eq!(number, expected);
                    }
                }
                Step::Snapshot => waiting.push((map.snapshot().unwrap(), order.len())),
                Step::Commit if waiting.is_empty() => {}
                Step::Commit => {
                    durable = waiting.remove(0);
                    map.committed(&durable.0);
                }
                Step::Crash(options, new_memory) => {
                    drop(map);
                    memory = new_memory;
                    waiting.clear();
                    order.truncate(durable.1);
                    model = order.iter().copied().collect();
                    map = VisitedMap::open(dir.path(), &options, memory, &durable.0).unwrap();
                    map.restore(&order[durable.0.spilled() as usize..]).unwrap();
                    prop_assert_eq!(map.stats().lookups, durable.0.counters.lookups);
                }
            }
            for (snapshot, _) in waiting.iter().chain([&durable]) {
                prop_assert!(Runs::open(dir.path(), snapshot).is_ok());
            }
            let stats = map.stats();
            prop_assert_eq!(stats.count, order.len() as u64);
            prop_assert_eq!(stats.lookups - stats.duplicates, stats.count);
            prop_assert_eq!(stats.shards.iter().map(|shard| shard.count).sum::<u64>(), stats.count);
            prop_assert!(stats.memory_bytes <= memory);
        }
        for probe in (0..170_000).step_by(37).map(key) {
            prop_assert_eq!(map.get(probe).unwrap(), model.get(&probe).copied());
        }
    }
}

#[test]
fn the_set_agrees_with_a_hash_set_and_leaves_no_files() {
    let dir = tempdir().unwrap();
    let mut set = VisitedSet::new(dir.path(), &options(100, 0.5, 16), MIN_MEMORY);
    let urls: Vec<_> = (0..200_000_u64).map(|n| format!("/{}", n * n % 150_001)).collect();
    let (mut model, mut new) = (HashSet::new(), Vec::new());
    set.insert_batch(&urls, &mut new).unwrap();
    assert!(new.iter().copied().eq(urls.iter().map(|url| model.insert(url))));
    assert_eq!(set.len(), model.len() as u64);
    assert!(set.contains("/4").unwrap() && !set.contains("/x").unwrap());
    let stats = set.stats();
    assert!(stats.spills > 10 && stats.disk_bytes <= 20 * stats.count, "{stats:?}");
    drop(set);
    assert_eq!(files(dir.path()), [] as [PathBuf; 0]);
}

#[test]
fn false_positives_are_the_keys_that_a_filter_alone_would_lose() {
    let dir = tempdir().unwrap();
    let mut map = VisitedMap::scratch(dir.path(), &options(30_000, 0.1, 4), MIN_MEMORY);
    let keys = keys(0..30_000);
    admit(&mut map, &keys).unwrap();
    admit(&mut map, &keys).unwrap();
    map.count_repeats(5);
    let mut alone = BloomFilter::new(Shape::for_rate(30_000, 0.1));
    let lost = keys.iter().filter(|key| !alone.insert_hash(key.high)).count() as u64;
    let stats = map.stats();
    assert!(lost > 500);
    assert_eq!((stats.bloom.false_positives, stats.bloom.fill), (lost, alone.fill()));
    assert_eq!((stats.lookups, stats.duplicates), (60_005, 30_005));
}

#[test]
fn the_plan_is_what_the_map_becomes() {
    for (urls, memory, spills) in
        [(100_000, 64 << 20, false), (100_000, 1 << 20, true), (200_000, MIN_MEMORY, true)]
    {
        let (dir, options) = (tempdir().unwrap(), options(urls, 0.001, 16));
        let mut map = VisitedMap::scratch(dir.path(), &options, memory);
        admit(&mut map, &keys(0..urls)).unwrap();
        let (plan, stats) = (plan(&options, memory), map.stats());
        assert_eq!((plan.spills, !files(dir.path()).is_empty()), (spills, spills));
        assert_eq!((plan.bits, plan.hashes), (stats.bloom.bits, stats.bloom.hashes));
        assert_eq!(plan.false_positive_rate, stats.bloom.estimated_rate);
        assert_eq!(plan.memory_bytes, stats.memory_bytes);
        assert!((plan.disk_bytes / 2..=plan.disk_bytes * 101 / 100).contains(&stats.disk_bytes));
    }
    assert!(plan(&options(u64::MAX, 0.001, 16), 1 << 30).spills);
}

#[test]
fn the_filter_grows_past_the_expected_count() {
    let dir = tempdir().unwrap();
    let mut map = VisitedMap::scratch(dir.path(), &options(100, 0.01, 16), 1 << 20);
    admit(&mut map, &keys(0..100_000)).unwrap();
    assert!(map.stats().bloom.estimated_rate <= 0.01);
}

#[test]
fn runs_hold_a_prefix_of_the_insertion_order() {
    let dir = tempdir().unwrap();
    let snapshot = stored(dir.path(), 20_000);
    let snapshot = serde_json::from_str(&serde_json::to_string(&snapshot).unwrap()).unwrap();
    let runs = Runs::open(dir.path(), &snapshot).unwrap();
    for n in 0..20_000 {
        assert_eq!(runs.get(key(n)).unwrap(), (n < snapshot.spilled()).then_some(n));
    }
}

#[test]
fn a_commit_frees_replaced_runs_and_opening_frees_unnamed_ones() {
    let dir = tempdir().unwrap();
    let first = stored(dir.path(), 8000);
    let mut map = small(dir.path(), &first).unwrap();
    admit(&mut map, &keys(0..40_000)).unwrap();
    let oldest = first.runs[0];
    let second = std::iter::repeat_with(|| map.snapshot().unwrap())
        .find(|snapshot| !snapshot.runs.contains(&oldest))
        .unwrap();
    map.committed(&first);
    assert!(oldest.path(&dir.path().into()).shown().to_owned().exists());
    map.committed(&second);
    assert!(!oldest.path(&dir.path().into()).shown().to_owned().exists());
    drop(map);

    fs::write(dir.path().join("notes.txt"), "not a run").unwrap();
    small(dir.path(), &Snapshot::default()).unwrap();
    assert_eq!(files(dir.path()), [dir.path().join("notes.txt")]);
}

#[test]
fn damage_is_reported_at_open_and_at_any_later_read() {
    let damages: [fn(&mut Vec<u8>); 6] = [
        |bytes| bytes[5000] ^= 1,
        |bytes| bytes[2047] ^= 0x80,
        |bytes| bytes[1024..2048].fill(0),
        |bytes| bytes.copy_within(0..1024, 1024),
        |bytes| bytes.truncate(bytes.len() - 2048),
        |bytes| bytes.clear(),
    ];
    for damage in damages {
        let dir = tempdir().unwrap();
        let snapshot = stored(dir.path(), 4000);
        let mut map = small(dir.path(), &snapshot).unwrap();
        let run = snapshot.runs[0].path(&dir.path().into()).shown().to_owned();
        let is_damaged = |error| matches!(error, Some(Error::Damaged { path }) if path == run);
        assert_eq!(snapshot.runs.len(), 1, "a merge could replace the run");
        let mut bytes = fs::read(&run).unwrap();
        damage(&mut bytes);
        fs::write(&run, bytes).unwrap();

        for n in 0..snapshot.spilled() {
            match map.get(key(n)) {
                Ok(value) => assert_eq!(value, Some(n)),
                Err(error) => assert!(is_damaged(Some(error))),
            }
        }
        assert!(is_damaged(admit(&mut map, &keys(0..4000)).err()));
        drop(map);
        assert!(is_damaged(small(dir.path(), &snapshot).err()));
        fs::remove_file(&run).unwrap();
        assert!(is_damaged(small(dir.path(), &snapshot).err()));
    }
}

#[test]
fn a_failed_spill_loses_nothing_and_can_be_repeated() {
    let parent = tempdir().unwrap();
    let dir = parent.path().join("visited");
    let mut map = small(&dir, &Snapshot::default()).unwrap();
    fs::write(&dir, "in the way").unwrap();
    let keys = keys(0..20_000);
    assert!(matches!(admit(&mut map, &keys), Err(Error::Io { path, .. }) if path == dir));
    fs::remove_file(&dir).unwrap();
    assert!(admit(&mut map, &keys).unwrap().into_iter().eq(0..20_000));
}

#[test]
fn fingerprints_that_are_not_uniform_are_still_exact() {
    let dir = tempdir().unwrap();
    let mut map = VisitedMap::scratch(dir.path(), &options(100, 0.01, 16), MIN_MEMORY);
    let made_up = |n: u64| Fingerprint { high: [0, u64::MAX][n as usize % 2], low: n as u32 + 1 };
    let keys: Vec<_> = (0..6000).map(made_up).collect();
    for _ in 0..2 {
        assert!(admit(&mut map, &keys).unwrap().into_iter().eq(0..6000));
    }
    assert!(map.stats().spills > 0);
}

#[test]
fn fingerprints_are_the_top_of_xxh3_and_survive_bytes() {
    // XXH3-128 of no bytes is 99aa06d3014798d8_6001c324468d497f.
    let empty = Fingerprint::of(0, b"");
    assert_eq!(empty.to_bytes(), 0x99aa_06d3_0147_98d8_6001_c324_u128.to_le_bytes()[..12]);
    assert_eq!(Fingerprint::from_bytes(empty.to_bytes()), empty);
    assert_ne!(Fingerprint::of(1, &[0; 300]), Fingerprint::of(2, &[0; 300]));
}

//! Every set operation against an in-memory model, with so little memory that it must spill.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::atomic::Ordering::Relaxed;

use bloomcrawl::lines::Reader;
use bloomcrawl::sets::{self, Input, Keys, Operation, Options, Progress};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::set_records::seeded;

fn input(keys: &[impl ToString]) -> Input {
    let text: String = keys.iter().map(|key| key.to_string() + "\n").collect();
    Input::new(|| Reader::new("list", Cursor::new(text)))
}

/// Several inputs, so that several threads get work.
fn inputs(keys: &[impl ToString]) -> Vec<Input> {
    keys.chunks(keys.len() / 5 + 1).map(input).collect()
}

fn options(keys: Keys, memory: u64) -> Options {
    Options { keys, memory, threads: 3.try_into().unwrap(), ..Options::new(0) }
}

fn run(operation: Operation, options: &Options) -> (Vec<String>, Progress) {
    let (mut out, progress) = (Vec::new(), Progress::default());
    sets::run(operation, options, &progress, &mut out).unwrap();
    (String::from_utf8(out).unwrap().lines().map(String::from).collect(), progress)
}

/// `is_ordered` tells the keys that are promised in ascending order.
fn check<K: Ord + ToString>(a: &[K], b: &[K], options: &Options, is_ordered: fn(&str) -> bool) {
    let mut tallies = BTreeMap::new();
    for (position, key) in a.iter().enumerate() {
        tallies.entry(key).or_insert((position, 0)).1 += 1;
    }
    let mut rows: Vec<_> = tallies.into_iter().map(|(key, (first, n))| (key, first, n)).collect();
    if options.keep_order {
        rows.sort_by_key(|&(_, first, _)| first);
    }
    let in_b: BTreeSet<_> = b.iter().collect();
    let agrees = |operation, keeps: &dyn Fn(u64, bool) -> bool| {
        let kept = rows.iter().filter(|(key, _, count)| keeps(*count, in_b.contains(key)));
        let mut expected: Vec<_> = kept.map(|(key, ..)| key.to_string()).collect();
        let mut got = run(operation, options).0;
        for lines in [&mut got, &mut expected].into_iter().filter(|_| !options.keep_order) {
            let ordered = lines.iter().take_while(|line| is_ordered(line)).count();
            lines[ordered..].sort();
        }
        assert_eq!(got, expected);
    };
    agrees(Operation::Uniq(inputs(a)), &|_, _| true);
    agrees(Operation::Dups(inputs(a)), &|count, _| count > 1);
    agrees(Operation::Once(inputs(a)), &|count, _| count == 1);
    agrees(Operation::Intersect(input(a), input(b)), &|_, in_b| in_b);
    agrees(Operation::Subtract(input(a), input(b)), &|_, in_b| !in_b);

    if !options.keep_order {
        rows.sort_by_key(|&(.., count)| std::cmp::Reverse(count));
    }
    let counts: Vec<_> =
        rows.iter().map(|(key, _, n)| format!("{n}\t{}", key.to_string())).collect();
    assert_eq!(run(Operation::Count(inputs(a)), options).0, counts);
    for n in [0, 2, 90].into_iter().filter(|_| !options.keep_order) {
        assert_eq!(run(Operation::Top(n, inputs(a)), options).0, counts[..n.min(counts.len())]);
    }

    let wanted: Vec<_> = b.iter().map(K::to_string).collect();
    let wanted: Vec<_> = wanted.iter().map(String::as_bytes).collect();
    let found = sets::contains(input(a), &wanted, options, &Progress::default()).unwrap();
    assert_eq!(found, b.iter().map(|key| a.contains(key)).collect::<Vec<_>>());
}

fn lists<K: Strategy>(key: fn() -> K) -> impl Strategy<Value = (Vec<K::Value>, Vec<K::Value>)> {
    (vec(key(), 0..600), vec(key(), 0..300))
}

fn line() -> impl Strategy<Value = String> {
    (0..150, 0..3_usize).prop_map(|(number, long)| format!("{}{number}", "path/".repeat(long * 5)))
}

/// Dense clusters, the ends of the range, and far outliers.
fn int() -> impl Strategy<Value = i64> {
    prop_oneof![
        8 => -100..100_i64,
        2 => (0..100_i64).prop_map(|n| n * 1000),
        1 => (0..3_i64).prop_map(|n| i64::MIN + n),
        1 => (0..3_i64).prop_map(|n| i64::MAX - n),
        2 => (-40..40_i64).prop_map(|n| n << 56),
    ]
}

fn address() -> impl Strategy<Value = IpAddr> {
    prop_oneof![
        (0..100_u32).prop_map(|n| Ipv4Addr::from_bits(0x0a00_0000 + n).into()),
        (0..50_u32).prop_map(|n| Ipv4Addr::from_bits(u32::MAX - n * 80_000_000).into()),
        (1..100_u128).prop_map(|n| Ipv6Addr::from_bits(n << (n % 2 * 100)).into()),
    ]
}

fn limits(keys: Keys) -> impl Strategy<Value = Options> {
    (prop::sample::select(&[1000, 4000, 30_000, 4 << 20][..]), any::<bool>())
        .prop_map(move |(memory, keep_order)| Options { keep_order, ..options(keys, memory) })
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn lines_agree_with_the_model((a, b) in lists(line), options in limits(Keys::Line)) {
        check(&a, &b, &options, |_| false);
    }

    #[test]
    fn integers_agree_with_the_model((a, b) in lists(int), options in limits(Keys::Int)) {
        check(&a, &b, &options, |_| true);
    }

    #[test]
    fn addresses_agree_with_the_model((a, b) in lists(address), options in limits(Keys::Ip)) {
        check(&a, &b, &options, |line| !line.contains(':'));
    }
}

#[test]
fn little_memory_forces_partitions_to_split_again_and_much_needs_no_disk() {
    let numbers: Vec<_> = (0..2000_i64).map(|n| n * n * n).collect();
    for (keys, is_ordered) in [(Keys::Line, false), (Keys::Int, true)] {
        let (mut lines, tight) = run(Operation::Uniq(inputs(&numbers)), &options(keys, 4000));
        if !is_ordered {
            lines.sort_by_key(|line| line.parse::<i64>().unwrap());
        }
        assert_eq!(lines, numbers.iter().map(i64::to_string).collect::<Vec<_>>());
        assert!(tight.splits.load(Relaxed) > 2, "{tight:?}");
        let (_, roomy) = run(Operation::Uniq(inputs(&numbers)), &options(keys, 4 << 20));
        assert_eq!(roomy.bytes_spilled.load(Relaxed), 0);
    }
}

#[test]
fn a_key_repeated_without_end_stays_off_the_disk() {
    let list: Vec<_> = (0..1000).chain(std::iter::repeat_n(1_i64 << 60, 100_000)).collect();
    for keys in [Keys::Line, Keys::Int] {
        let (lines, progress) = run(Operation::Dups(vec![input(&list)]), &options(keys, 30_000));
        assert_eq!(lines, [(1_i64 << 60).to_string()]);
        assert!(progress.bytes_spilled.load(Relaxed) < 100_000, "{progress:?}");
    }
}

#[test]
fn keys_that_cannot_match_stay_off_the_disk() {
    let (a, b): (Vec<_>, Vec<_>) = ((0..4000).collect(), (3990..60_000).collect());
    let options = options(Keys::Line, 100_000);
    let spilled = |operation| run(operation, &options).1.bytes_spilled.load(Relaxed);
    let alone = spilled(Operation::Uniq(vec![input(&a)]));
    assert!(alone > 0);
    assert!(spilled(Operation::Intersect(input(&a), input(&b))) < alone * 3);
    assert!(spilled(Operation::Subtract(input(&a), input(&b))) < alone * 3);
}

#[test]
fn keys_larger_than_a_shard_are_counted_and_overlong_ones_refused() {
    let list: Vec<_> = (0..30).map(|n| (n % 10).to_string().repeat(70_000)).collect();
    let (lines, _) = run(Operation::Count(inputs(&list)), &options(Keys::Line, 4 << 20));
    assert!(lines.into_iter().eq(list[..10].iter().map(|key| format!("3\t{key}"))));

    let (operation, options) = (Operation::Uniq(inputs(&list)), options(Keys::Line, 1 << 20));
    let error = sets::run(operation, &options, &Progress::default(), &mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "list:1: a key of 70000 bytes needs a higher memory limit");
}

//! Sorting and grouping records, against in-memory models, at sizes that force spilling.

use std::collections::BTreeMap;

use bloomcrawl::sets::{Error, Partitioned, Sorter};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(6);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// Records that share prefixes of many lengths and differ in zero bytes and in length.
fn record() -> impl Strategy<Value = Vec<u8>> {
    let prefix = prop::sample::select(&[0, 0, 6, 7, 14, 300][..]);
    (prefix, vec(prop::sample::select(&[0, 1, 255][..]), 0..4))
        .prop_map(|(prefix, rest)| [vec![0; prefix], rest].concat())
}

fn memory() -> impl Strategy<Value = u64> {
    prop::sample::select(&[0, 300, 5000, 1 << 20][..])
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_sorter_sorts(mut records in vec(record(), 0..400), memory in memory()) {
        let mut sorter = Sorter::new(memory, &std::env::temp_dir());
        records.iter().try_for_each(|record| sorter.push(record))?;
        let mut sorted = Vec::new();
        sorter.for_each(|record| {
            sorted.push(record.to_vec());
            Ok::<_, Error>(())
        })?;
        records.sort();
        prop_assert_eq!(sorted, records);
    }

    #[test]
    fn each_key_comes_once_with_its_values_in_order(
        pairs in vec((record(), record()), 0..400),
        memory in memory(),
    ) {
        let mut partitioned = Partitioned::new(memory, &std::env::temp_dir());
        let mut model = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in pairs {
            partitioned.push(&key, &value)?;
            model.entry(key).or_default().push(value);
        }
        partitioned.for_each_group(|key, values| {
            assert_eq!(model.remove(key), Some(values.map(<[u8]>::to_vec).collect()));
            Ok::<_, Error>(())
        })?;
        prop_assert!(model.is_empty());
    }
}

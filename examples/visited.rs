//! Shows what a Bloom filter alone loses, and that the visited set loses nothing.
//!
//! `cargo run --release --example visited`

use bloomcrawl::bloom::Shape;
use bloomcrawl::visited::VisitedOptions;
use bloomcrawl::{BloomFilter, VisitedSet};

const URLS: u64 = 1_000_000;
const RATE: f64 = 0.01;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut filter = BloomFilter::new(Shape::for_rate(URLS, RATE));
    let sizing = VisitedOptions { expected_urls: URLS, false_positive_rate: RATE, shards: 16 };
    let mut set = VisitedSet::new(&std::env::temp_dir(), &sizing, 8 << 20);

    let (mut new_to_filter, mut new_to_set) = (0, 0);
    for number in 0..URLS {
        let url = format!("https://example.com/page/{number}");
        new_to_filter += u64::from(filter.insert(&url));
        new_to_set += u64::from(set.insert(&url)?);
    }
    println!("Of {URLS} distinct URLs, the filter took {} for seen.", URLS - new_to_filter);
    println!("The set, in 8 MiB and {} spills, took {}.", set.stats().spills, URLS - new_to_set);
    Ok(())
}

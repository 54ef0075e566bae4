//! Which partition a host belongs to, and how many partitions a node should hold.

use twox_hash::XxHash3_64;

use crate::link::Parts;

/// A site's schemes, ports and `www.` name redirect to each other, so they stay together.
pub fn partition_of(url: Parts<'_>, partitions: u32) -> u32 {
    let host = url.host().trim_end_matches('.');
    let hash = XxHash3_64::oneshot(host.strip_prefix("www.").unwrap_or(host).as_bytes());
    ((u128::from(hash) * u128::from(partitions)) >> 64) as u32
}

/// The partitions that the node at `rank` would hold if all `nodes` started together. Their number
/// is its share. Looking among these first keeps nodes from racing for the same leases.
pub fn share(rank: u32, nodes: u32, partitions: u32) -> std::ops::Range<u32> {
    rank * partitions / nodes..(rank + 1) * partitions / nodes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_even_and_cover_every_partition() {
        for (nodes, partitions) in [(1, 32), (3, 32), (5, 4), (7, 256)] {
            let shares: Vec<_> = (0..nodes).map(|rank| share(rank, nodes, partitions)).collect();
            assert!(shares.iter().cloned().flatten().eq(0..partitions));
            assert!(shares.iter().all(|it| it.len() as u32 <= partitions.div_ceil(nodes)));
        }
    }

    #[test]
    fn a_sites_spellings_share_a_partition() {
        let of = |url: &str| partition_of(Parts::of(url), 256);
        for url in ["https://www.example.com/a", "http://example.com:8080/", "http://example.com./"]
        {
            assert_eq!(of(url), of("http://example.com/"));
        }
        let mut hosts = [0; 256];
        (0..25_600).for_each(|n| hosts[of(&format!("http://h{n}.example.com/")) as usize] += 1);
        assert!(hosts.iter().all(|count| (55..150).contains(count)), "{hosts:?}");
    }
}

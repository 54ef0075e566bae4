/// How the visited set is sized: the `[visited]` table.
#[derive(Clone, Debug)]
pub struct VisitedOptions {
    /// Discovered URLs that the filter is sized for. Passing it costs only time.
    pub expected_urls: u64,
    /// The share of new URLs that need a look at the shards to prove them new.
    pub false_positive_rate: f64,
    pub shards: usize,
}

impl Default for VisitedOptions {
    fn default() -> Self {
        Self { expected_urls: 10_000_000, false_positive_rate: 0.001, shards: 16 }
    }
}

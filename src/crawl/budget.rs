//! Divides `memory_limit` and the open-file limit among everything that could grow.

use std::num::NonZeroUsize;

use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::options::Options;
use crate::fetch::{CREDIT_WINDOW, Coding, Limits, WIDEST_WINDOWS};
use crate::memory::CreditMarks;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// Code, stacks, certificates and file buffers.
const FIXED: u64 = 16 * MIB;
/// A request's connection and the longest head, 408 KiB, which the HTTP library reads before the
/// crawl can make it wait. After a short head, this also covers a small body and all made of it.
pub const REQUEST: u64 = 512 * KIB;
/// What a large head or body adds: two full read buffers in the HTTP library, and a full spool of links.
const LARGE_BODY: u64 = 1280 * KIB;
/// The largest robots.txt while it is parsed. Extra requests leave this much of the heavy share.
pub const ROBOTS_RULES: u64 = 4 * MIB + 64 * KIB;
/// A host in the frontier, with its queue's blocks.
const HOST: u64 = 1536;
/// A change to the state table, in the two generations that can wait at once.
const PENDING_CHANGE: u64 = 192;
/// The most that a request on credit takes, with a head of ordinary size, before it is a large body.
const REQUEST_ON_CREDIT: u64 = 320 * KIB;
/// The most that the HTTP library reads from one socket before its thread looks at memory again.
const READ_AT_ONCE: u64 = 2 * MIB;
const WIDEST_WINDOW: u64 = 32 * MIB;
/// A lookup, whose query may be sent three times, each from a socket of its own.
const LOOKUP: u64 = 16 * KIB;
const LOOKUP_FILES: u64 = 3;
const MAX_LOOKUPS: u64 = 2048;
/// The crawl's own files, the visited sets' runs, the runtimes and the system's resolver.
const OWN_FILES: u64 = 96;
/// Temporary files that one large body can have open.
const SPOOL_FILES: u64 = 3;

/// More open files than this make no crawl faster.
const USEFUL_FILES: u64 = 32_768;
/// A thread finishes with this many ready sockets before it looks for more. Taking them all at once
/// would make every response of a burst wait for the last, and send the next requests as a burst.
pub const SOCKETS_A_ROUND: usize = 16;
/// The most that a spool keeps in memory.
pub const SPOOL: usize = 256 << 10;

/// Each part's share. Together they leave an eighth of the limit for the allocator's waste.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub threads: usize,
    /// For each of those. A low limit allows few fetch threads, but extraction still gets every core.
    pub compute_threads: usize,
    /// Requests in flight that the descriptors allow.
    pub sockets: usize,
    /// Requests in flight that have their memory set aside.
    pub workers: usize,
    /// More of them, paid from `heavy_bytes` while nothing else needs it.
    pub extra_workers: usize,
    pub credit: CreditMarks,
    /// Requests in flight while there is credit, and those of them that have not stalled.
    pub requests_on_credit: usize,
    pub active_on_credit: usize,
    pub lookups: usize,
    pub network: Limits,
    /// For each thread.
    pub link_cache_bytes: usize,
    /// For extraction, large decompression windows and the parsing of robots.txt.
    pub heavy_bytes: u64,
    pub visited_bytes: u64,
    /// For links that wait for a sweep of the visited set's runs.
    pub deferred_bytes: usize,
    pub hosts: usize,
    pub host_index_bytes: u64,
    pub robots_bytes: usize,
    pub seed_scope_bytes: u64,
    /// Changes to the state table that force a checkpoint.
    pub pending_changes: usize,
}

/// A limit, less the allocator's waste and the program itself, in two parts.
struct Shares {
    /// Never too little for the largest window.
    heavy: u64,
    /// One percent for everything else, which is less where `heavy` takes more than its own.
    percent: u64,
}

impl Shares {
    fn new(memory_limit: u64, heavy_percent: u64) -> Self {
        let usable = (memory_limit - memory_limit / 8).saturating_sub(FIXED);
        let heavy = (usable / 100 * heavy_percent).max(Coding::LARGEST_WINDOW);
        Self { heavy, percent: usable.saturating_sub(heavy) / (100 - heavy_percent) }
    }
}

/// The visited set's share of `memory_limit`, in a crawl that extracts nothing.
pub fn visited_memory(memory_limit: u64) -> u64 {
    Shares::new(memory_limit, 4).percent * 28
}

impl Budget {
    /// The budget of one of `partitions` that share this one.
    pub fn share(&self, partitions: u64) -> Self {
        let part = |whole: usize| (whole / partitions as usize).max(1);
        Self {
            visited_bytes: self.visited_bytes / partitions,
            hosts: part(self.hosts),
            host_index_bytes: self.host_index_bytes / partitions,
            robots_bytes: part(self.robots_bytes),
            pending_changes: part(self.pending_changes).max(2048),
            ..*self
        }
    }

    pub fn new(
        options: &Options,
        Resources { memory, cores, open_files: files }: Resources,
    ) -> Self {
        let output = &options.output;
        let extracts = output.extracts() || options.hooks.reads_responses();
        let (visited, requests, heavy) = if extracts { (12, 18, 36) } else { (28, 34, 4) };
        let shares = Shares::new(memory, heavy);
        let share = |share| shares.percent * share;
        let kept = u64::from(extracts) + 2 * u64::from(output.warc);
        let large_body = LARGE_BODY + kept * SPOOL as u64;

        let files = files.saturating_sub(OWN_FILES).max(8);
        let sockets = files * 3 / 8;
        let wanted = (options.fetch.workers as u64).min(sockets).max(1);
        let for_workers = share(requests) * if extracts { 5 } else { 4 } / 6;
        let for_workers = for_workers.min(share(requests).saturating_sub(large_body));
        let workers = (for_workers / REQUEST).clamp(1, wanted);
        let extra_workers = if extracts {
            0
        } else {
            (wanted - workers).min((shares.heavy - ROBOTS_RULES) / REQUEST)
        };
        let large_bodies = (share(requests).saturating_sub(workers * REQUEST) / large_body)
            .min(files / 8 / SPOOL_FILES)
            .clamp(1, workers);
        let parked_bodies = (files / 8 / SPOOL_FILES).min(wanted);
        let lookups = (share(4) / LOOKUP).min(files / 4 / LOOKUP_FILES).clamp(1, MAX_LOOKUPS);
        let in_use = wanted + (large_bodies + parked_bodies) * SPOOL_FILES + lookups * LOOKUP_FILES;
        let idle_connections = files.saturating_sub(in_use);
        let threads = (cores as u64).min(workers).min(memory / (32 * MIB)).clamp(1, 32);
        let widest_window = (memory / 32).clamp(CREDIT_WINDOW.into(), WIDEST_WINDOW);
        let credit = credit_marks(memory, shares.heavy, threads, widest_window);
        let active_on_credit = credit.overdrawn / REQUEST_ON_CREDIT;
        let host_index_bytes = share(1).max(crate::visited::MIN_MEMORY);
        Self {
            threads: threads as usize,
            compute_threads: if extracts {
                (cores as u64).min(workers).div_ceil(threads).max(1) as usize
            } else {
                1
            },
            sockets: sockets as usize,
            credit,
            requests_on_credit: (2 * active_on_credit).min(wanted) as usize,
            active_on_credit: active_on_credit as usize,
            lookups: lookups as usize,
            workers: workers as usize,
            extra_workers: extra_workers as usize,
            network: Limits {
                large_bodies: large_bodies as usize,
                parked_bodies: parked_bodies as usize,
                idle_connections: (idle_connections * 7 / 8 / threads) as usize,
                idle_bytes: share(5) / threads,
                widest_window: widest_window as u32,
                cookie_bytes: share(1) as usize,
            },
            link_cache_bytes: (share(3) / threads).min(3 * MIB) as usize,
            heavy_bytes: shares.heavy,
            visited_bytes: share(visited),
            deferred_bytes: share(8).min(1 << 30) as usize,
            hosts: (share(6) / HOST) as usize,
            host_index_bytes,
            robots_bytes: share(1) as usize,
            seed_scope_bytes: share(3).saturating_sub(host_index_bytes),
            pending_changes: (share(3) / PENDING_CHANGE).min(128 << 10) as usize,
        }
    }
}

/// Credit is overdrawn short of the limit by all that can grow between two looks at memory: heavy
/// work, and a round of sockets on each thread. A low limit leaves too little to be of use.
fn credit_marks(memory: u64, heavy: u64, threads: u64, widest_window: u64) -> CreditMarks {
    let widest = WIDEST_WINDOWS as u64 * widest_window.min(READ_AT_ONCE);
    let round = widest + SOCKETS_A_ROUND as u64 * (REQUEST + u64::from(CREDIT_WINDOW) / 2);
    match memory.saturating_sub(FIXED + memory / 16 + heavy + threads * round) {
        overdrawn if overdrawn < memory * 2 / 5 => CreditMarks::default(),
        overdrawn => CreditMarks { closed: overdrawn * 4 / 5, overdrawn },
    }
}

/// What a crawl may use of the machine.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub memory: u64,
    pub cores: usize,
    pub open_files: u64,
}

impl Resources {
    /// All of `memory_limit`, and the cores and descriptors that the process may have.
    pub fn of(options: &Options) -> Self {
        let open_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20);
        grow_descriptor_table(open_files.min(USEFUL_FILES));
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self { memory: options.memory_limit, cores, open_files }
    }
}

/// Raises the process's soft limit on open files as far as a crawl has use for, if the hard limit
/// allows. A crawl keeps within the limit that it finds, with fewer connections if that is low.
pub fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(USEFUL_FILES).min(USEFUL_FILES);
    if current.is_some_and(|current| current < wanted) {
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Linux doubles the table as it fills, and each time a process with threads stops for tens of
/// milliseconds. Opening one high descriptor grows it at once.
fn grow_descriptor_table(files: u64) {
    _ = fcntl_dupfd_cloexec(std::io::stderr(), files.saturating_sub(1) as i32);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::Content;

    #[test]
    fn a_gibibyte_has_room_for_thousands_of_requests_and_lookups() {
        for content in [Content::None, Content::Markdown] {
            let mut options = Options { memory_limit: 1024 * MIB, ..Options::new("") };
            (options.output.content, options.output.warc) = (content, true);
            let resources = Resources { memory: 1024 * MIB, cores: 8, open_files: USEFUL_FILES };
            let budget = Budget::new(&options, resources);
            assert!(budget.workers >= 256 && budget.requests_on_credit >= 2048, "{budget:?}");
            assert!(budget.lookups >= 2000, "{budget:?}");
        }
    }

    #[test]
    fn extraction_has_every_core_at_the_least_limit() {
        let mut options = Options::new("");
        options.output.main = true;
        let budget =
            Budget::new(&options, Resources { memory: 64 * MIB, cores: 6, open_files: 1024 });
        assert_eq!((budget.threads, budget.compute_threads), (2, 3));
    }

    #[test]
    fn the_shares_fit_the_limits() {
        for (limit, files) in [(64 * MIB, 256), (128 * MIB, 1024), (1024 * MIB, 20_000)] {
            for content in [Content::None, Content::Markdown] {
                let mut options = Options { memory_limit: limit, ..Options::new("") };
                (options.fetch.workers, options.output.content) = (100_000, content);
                let b = Budget::new(
                    &options,
                    Resources { memory: limit, cores: 64, open_files: files },
                );
                let (threads, large) = (b.threads as u64, b.network.large_bodies as u64);
                let fetching = b.workers as u64 * REQUEST + large * LARGE_BODY + b.heavy_bytes;
                let per_thread = b.network.idle_bytes + b.link_cache_bytes as u64;
                let sets = b.visited_bytes + b.host_index_bytes + b.seed_scope_bytes;
                let tables = b.hosts as u64 * HOST + b.pending_changes as u64 * PENDING_CHANGE;
                let caches = (b.robots_bytes + b.network.cookie_bytes + b.deferred_bytes) as u64
                    + b.lookups as u64 * LOOKUP;
                let all = FIXED + fetching + threads * per_thread + sets + tables + caches;
                assert!(all <= limit - limit / 8, "{all} of {limit}");
                assert!(
                    b.heavy_bytes >= Coding::LARGEST_WINDOW.max(b.extra_workers as u64 * REQUEST)
                );
                let sockets = b.sockets as u64
                    + b.lookups as u64 * LOOKUP_FILES
                    + threads * b.network.idle_connections as u64;
                let spools = (large + b.network.parked_bodies as u64) * SPOOL_FILES;
                assert!(OWN_FILES + sockets + spools <= files);
                assert!(b.sockets >= (b.workers + b.extra_workers).max(b.requests_on_credit));
                assert!(b.host_index_bytes >= crate::visited::MIN_MEMORY);
            }
        }
    }
}

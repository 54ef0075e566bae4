//! Divides `memory_limit` and the open-file limit among everything that could grow.

use std::num::NonZeroUsize;

use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::options::Options;
use crate::fetch::{Coding, Limits};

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
/// The crawl's own files, the visited sets' runs, the runtimes and the resolver.
const OWN_FILES: u64 = 96;
/// Temporary files that one large body can have open.
const SPOOL_FILES: u64 = 3;

/// More open files than this make no crawl faster.
const USEFUL_FILES: u64 = 10_240;
/// The most that a spool keeps in memory.
pub const SPOOL: usize = 256 << 10;

/// Each part's share. Together they leave an eighth of the limit for the allocator's waste.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub threads: usize,
    /// Requests in flight.
    pub workers: usize,
    /// More of them, paid from `heavy_bytes` while nothing else needs it.
    pub extra_workers: usize,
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
        let wanted = (options.fetch.workers as u64).min(files / 2).max(1);
        let for_workers = share(requests) * if extracts { 5 } else { 4 } / 6;
        let for_workers = for_workers.min(share(requests).saturating_sub(large_body));
        let workers = (for_workers / REQUEST).clamp(1, wanted);
        let extra_workers = if extracts {
            0
        } else {
            (wanted - workers).min((shares.heavy - ROBOTS_RULES) / REQUEST)
        };
        let large_bodies = (share(requests).saturating_sub(workers * REQUEST) / large_body)
            .min(files / 4 / SPOOL_FILES)
            .clamp(1, workers);
        let idle_connections =
            files.saturating_sub(workers + extra_workers + large_bodies * SPOOL_FILES);
        let threads = (cores as u64).min(workers).min(memory / (32 * MIB)).clamp(1, 32);
        let host_index_bytes = share(1).max(crate::visited::MIN_MEMORY);
        Self {
            threads: threads as usize,
            workers: workers as usize,
            extra_workers: extra_workers as usize,
            network: Limits {
                large_bodies: large_bodies as usize,
                idle_connections: (idle_connections * 3 / 4 / threads) as usize,
                idle_bytes: share(7) / threads,
                cookie_bytes: share(1) as usize,
            },
            link_cache_bytes: (share(3) / threads).min(3 * MIB) as usize,
            heavy_bytes: shares.heavy,
            visited_bytes: share(visited),
            deferred_bytes: share(8).min(1 << 30) as usize,
            hosts: (share(8) / HOST) as usize,
            host_index_bytes,
            robots_bytes: share(1) as usize,
            seed_scope_bytes: share(3).saturating_sub(host_index_bytes),
            pending_changes: (share(3) / PENDING_CHANGE).min(128 << 10) as usize,
        }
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
    fn a_gibibyte_has_room_for_the_default_workers() {
        for content in [Content::None, Content::Markdown] {
            let mut options = Options { memory_limit: 1024 * MIB, ..Options::new("") };
            (options.output.content, options.output.warc) = (content, true);
            assert_eq!(
                Budget::new(
                    &options,
                    Resources { memory: options.memory_limit, cores: 8, open_files: 10_240 }
                )
                .workers,
                options.fetch.workers
            );
        }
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
                let caches = (b.robots_bytes + b.network.cookie_bytes + b.deferred_bytes) as u64;
                let all = FIXED + fetching + threads * per_thread + sets + tables + caches;
                assert!(all <= limit - limit / 8, "{all} of {limit}");
                assert!(
                    b.heavy_bytes >= Coding::LARGEST_WINDOW.max(b.extra_workers as u64 * REQUEST)
                );
                let sockets = (b.workers + b.extra_workers) as u64
                    + threads * b.network.idle_connections as u64;
                assert!(OWN_FILES + sockets + large * SPOOL_FILES <= files);
                assert!(b.host_index_bytes >= crate::visited::MIN_MEMORY);
            }
        }
    }
}

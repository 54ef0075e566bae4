//! The process's memory, as the system and the allocator see it.

mod allocator;
mod cgroup;
mod credit;

use std::path::Path;

use bytesize::ByteSize;

pub use allocator::Trimmer;
pub use credit::{Credit, CreditLevel, CreditMarks};

/// The least memory limit that a crawl or a set operation accepts.
pub const MIN_MEMORY_LIMIT: u64 = 64 << 20;
/// The default limit where no cgroup calls for less.
const USUAL_LIMIT: u64 = 1 << 30;

/// `limit`, or three quarters of the cgroup's limit if that is lower. The last quarter is for what
/// the kernel charges beside resident memory, such as socket buffers and files not yet written.
pub fn within_cgroup(limit: u64) -> u64 {
    cgroup::limit(Path::new("/")).map_or(limit, |cgroup| limit.min(cgroup / 4 * 3))
}

/// The memory limit where the user sets none. It may be below [`MIN_MEMORY_LIMIT`].
pub fn default_limit() -> u64 {
    within_cgroup(USUAL_LIMIT)
}

/// Where `limit` comes from, if it is the default and a cgroup has lowered it.
pub fn origin(limit: u64) -> Option<String> {
    let cgroup = cgroup::limit(Path::new("/"))?;
    (limit < USUAL_LIMIT && limit == default_limit())
        .then(|| format!("three quarters of the cgroup's {}", ByteSize(cgroup)))
}

/// Refuses a limit that is too low. The error continues a sentence that names the setting.
pub fn check_limit(limit: u64) -> Result<u64, String> {
    match origin(limit) {
        _ if limit >= MIN_MEMORY_LIMIT => Ok(limit),
        None => Err("must be at least 64 MiB".to_owned()),
        Some(origin) => Err(format!(
            "must be at least 64 MiB, but defaults to {}, {origin}; give the container 86 MiB \
             or more, or set the limit",
            ByteSize(limit)
        )),
    }
}

/// The process's resident bytes. `None` on a system without Linux's `/proc`.
pub fn resident() -> Option<u64> {
    let sizes = std::fs::read_to_string("/proc/self/statm").ok()?;
    let pages: u64 = sizes.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as u64)
}

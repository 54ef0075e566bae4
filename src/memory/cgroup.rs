//! The memory limit that Linux's control groups, version 1 or 2, put on the process.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// Version 1 writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 62;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    One,
    Two,
}

/// The lowest limit on the process's group and its ancestors. `root` stands for `/`.
pub fn limit(root: &Path) -> Option<u64> {
    let (groups, mounts) = (read(root, "proc/self/cgroup")?, read(root, "proc/self/mountinfo")?);
    let limit_under = |mount: Mount| {
        let group = groups.lines().find_map(|line| group(line, mount.version))?;
        let below = Path::new(group).strip_prefix(&mount.group).ok()?;
        // A group outside the process's cgroup namespace is not under this mount.
        if below.starts_with("..") {
            return None;
        }
        let top = root.join(mount.point.strip_prefix("/").ok()?);
        below.ancestors().filter_map(|group| limit_of(&top.join(group), mount.version)).min()
    };
    mounts.lines().filter_map(Mount::parse).filter_map(limit_under).min()
}

fn read(dir: &Path, name: &str) -> Option<String> {
    fs::read(dir.join(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The path in a line of `/proc/self/cgroup`, if the line is about memory in this version.
fn group(line: &str, version: Version) -> Option<&str> {
    let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
    let is_wanted = match version {
        Version::One => has_memory(controllers),
        Version::Two => controllers.is_empty(),
    };
    is_wanted.then_some(path)
}

fn has_memory(controllers: &str) -> bool {
    controllers.split(',').any(|name| name == "memory")
}

fn limit_of(group: &Path, version: Version) -> Option<u64> {
    let number = |name, key| {
        let text = read(group, name)?;
        text.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<u64>().ok())
    };
    let limits = match version {
        // The second covers ancestors that a container cannot see.
        Version::One => [
            number("memory.limit_in_bytes", ""),
            number("memory.stat", "hierarchical_memory_limit "),
        ],
        // Past `memory.high` a process is not killed, but it is slowed to a halt.
        Version::Two => [number("memory.max", ""), number("memory.high", "")],
    };
    limits.into_iter().flatten().filter(|&limit| limit < UNLIMITED).min()
}

/// A mounted hierarchy that may have the memory controller.
struct Mount {
    version: Version,
    /// The group that appears at `point`.
    group: PathBuf,
    point: PathBuf,
}

impl Mount {
    /// Reads a line of `/proc/self/mountinfo`.
    fn parse(line: &str) -> Option<Self> {
        let (place, source) = line.split_once(" - ")?;
        let version = match source.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => Version::Two,
            ["cgroup", _, options] if has_memory(options) => Version::One,
            _ => return None,
        };
        let mut paths = place.split(' ').skip(3).map(unescape);
        Some(Self { version, group: paths.next()?, point: paths.next()? })
    }
}

/// The kernel writes white space and backslashes as a backslash and three octal digits.
fn unescape(field: &str) -> PathBuf {
    let mut pieces = field.split('\\');
    let mut path = Vec::from(pieces.next().unwrap_or_default());
    for (code, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.extend(u8::from_str_radix(code, 8));
        path.extend(rest.bytes());
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2: &str = "30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";
    const V1: &str = "40 36 0:36 / /cg1 rw - cgroup cgroup rw,cpu,memory";

    fn limit_in(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let mounts = format!("1 0 8:1 / / rw - ext4 /dev/sda rw\n{mounts}");
        let own = [("proc/self/cgroup", groups), ("proc/self/mountinfo", &mounts)];
        for (name, text) in own.iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        limit(root.path())
    }

    #[test]
    fn the_lowest_limit_of_the_group_and_its_ancestors_counts() {
        let files = [
            ("cg/a/memory.max", "500"),
            ("cg/a/b/memory.max", "max"),
            ("cg/a/b/c:d/memory.max", "700"),
            ("cg/a/low/memory.max", "300"),
            ("cg/a/slowed/memory.high", "200"),
            ("cg/free/memory.max", "max"),
        ];
        for (group, limit) in [
            ("/a/b/c:d", Some(500)),
            ("/a/low", Some(300)),
            ("/a/slowed", Some(200)),
            ("/free", None),
            ("/", None),
        ] {
            assert_eq!(limit_in(&format!("0::{group}"), V2, &files), limit, "{group}");
        }
    }

    #[test]
    fn version_1_counts_beside_an_empty_version_2() {
        let files = [
            ("cg1/memory.limit_in_bytes", "9223372036854771712"),
            ("cg1/a/memory.limit_in_bytes", "500"),
            ("cg1/a/b/memory.limit_in_bytes", "9223372036854771712"),
            ("cg1/other/memory.limit_in_bytes", "100"),
        ];
        let mounts = format!("{V2}\n{V1}");
        let groups = |group| format!("5:pids:/other\n4:cpu,memory:{group}\n0::/other");
        assert_eq!(limit_in(&groups("/a/b"), &mounts, &files), Some(500));
        assert_eq!(limit_in(&groups("/"), &mounts, &files), None);
    }

    #[test]
    fn a_container_sees_its_own_group_at_the_mount_point() {
        assert_eq!(limit_in("0::/", V2, &[("cg/memory.max", "500")]), Some(500));
        assert_eq!(limit_in("0::/../out", V2, &[("cg/memory.max", "500")]), None);
        let mount = r"40 36 0:36 /pod/a\134b /my\040cg ro - cgroup cgroup rw,memory";
        let own = ("my cg/memory.limit_in_bytes", "500");
        let above = ("my cg/memory.stat", "rss 7\nhierarchical_memory_limit 400");
        assert_eq!(limit_in(r"4:memory:/pod/a\b", mount, &[own]), Some(500));
        assert_eq!(limit_in(r"4:memory:/pod/a\b", mount, &[own, above]), Some(400));
    }

    #[test]
    fn a_system_without_cgroups_has_no_limit() {
        assert_eq!(limit(tempfile::tempdir().unwrap().path()), None);
        assert_eq!(limit_in("0::/a", "", &[]), None);
    }
}

//! Hints about reads to come. They change no result, and only Linux takes them.

use std::fs::File;
use std::io::Read;

#[cfg(target_os = "linux")]
use rustix::fs::{Advice, fadvise};

/// Starts reading `len` bytes at `offset` into the page cache.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn will_read(file: &File, offset: u64, len: u64) {
    #[cfg(target_os = "linux")]
    if let Some(len) = std::num::NonZero::new(len) {
        let _ = fadvise(file, offset, Some(len), Advice::WillNeed);
    }
}

/// Reads `file` once, from start to end.
#[cfg(not(target_os = "linux"))]
pub fn read_once(file: File) -> Box<dyn Read + Send> {
    Box::new(file)
}

/// Reads `file` once, from start to end. One that would take a quarter of the machine's memory is
/// kept out of the page cache, where it would push out what is read again.
#[cfg(target_os = "linux")]
pub fn read_once(file: File) -> Box<dyn Read + Send> {
    /// The most that the cache holds in one piece. A piece that is read in part is read twice.
    const FOLIO_BYTES: usize = 2 << 20;
    let _ = fadvise(&file, 0, None, Advice::Sequential);
    let system = rustix::system::sysinfo();
    let memory = u128::from(system.totalram) * u128::from(system.mem_unit);
    if file.metadata().is_ok_and(|file| u128::from(file.len()) > memory / 4) {
        Box::new(std::io::BufReader::with_capacity(FOLIO_BYTES, Uncached(file)))
    } else {
        Box::new(file)
    }
}

/// Drops the pages that its reads bring in, where the kernel (6.14) and the file system can.
#[cfg(target_os = "linux")]
struct Uncached(File);

#[cfg(target_os = "linux")]
impl Read for Uncached {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        use rustix::io::{ReadWriteFlags, preadv2};
        const RWF_DONTCACHE: ReadWriteFlags = ReadWriteFlags::from_bits_retain(0x80);
        const AT_CURSOR: u64 = u64::MAX;
        preadv2(&self.0, &mut [std::io::IoSliceMut::new(buffer)], AT_CURSOR, RWF_DONTCACHE)
            .or_else(|_| self.0.read(buffer))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn sparing_the_cache_changes_no_byte_whether_or_not_the_file_allows_it() {
        let bytes: Vec<u8> = (0..100_000_u32).flat_map(u32::to_le_bytes).collect();
        let on_disk = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&on_disk, bytes).unwrap();
        for path in [on_disk.path(), "/proc/version".as_ref()] {
            let mut read = Vec::new();
            Uncached(File::open(path).unwrap()).read_to_end(&mut read).unwrap();
            assert!(read == std::fs::read(path).unwrap());
        }
    }
}

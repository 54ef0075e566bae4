//! Hints about reads to come. They change no result, and only Linux takes them.

use std::fs::File;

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

/// Doubles how far the system reads ahead.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn will_read_in_order(file: &File) {
    #[cfg(target_os = "linux")]
    let _ = fadvise(file, 0, None, Advice::Sequential);
}

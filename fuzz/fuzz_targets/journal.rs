//! The input is tried as a journal file, and as the payloads of well-framed records. Reading
//! either gives values or an error, and every path of referrers ends.
#![no_main]
#![allow(dead_code, unused_imports, reason = "the crate's private modules are included whole")]

#[path = "../../src/link/mod.rs"]
mod link;
#[path = "../../src/store/mod.rs"]
mod store;

use std::path::Path;
use std::sync::LazyLock;

use store::{Access, Error, Log, LogReader, Register, RegisterMark, Unsynced};
use tempfile::TempDir;

static DIR: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

fn read(dir: &Path, journal_bytes: u64) -> Result<(), Error> {
    let mark = RegisterMark { journal_bytes, ..RegisterMark::default() };
    let mut register = Register::open(dir, mark, Access::Read)?;
    register.verify(|| true).expect("what replays is sound");
    for number in 0..register.len() {
        let slot = register.slot(number)?;
        let mut next = register.entry(slot).ok().and_then(|entry| entry.referrer);
        while let Some(offset) = next {
            next = register.referrer(offset).ok().and_then(|(_, referrer)| referrer);
            assert!(next < Some(offset));
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (dir, path) = (DIR.path(), DIR.path().join("journal"));
    std::fs::write(&path, input).unwrap();
    _ = read(dir, input.len() as u64);

    let mut log = Log::open(path, 0, Access::Write).unwrap();
    let mut rest = input;
    while let Some((&length, tail)) = rest.split_first() {
        let payload;
        (payload, rest) = tail.split_at(tail.len().min(length.into()));
        let offset = log.append(|out| out.extend(payload)).unwrap();
        assert_eq!(LogReader::random().read(&log, offset).unwrap(), payload);
    }
    _ = read(dir, log.mark(&mut Unsynced::default()).unwrap());
});

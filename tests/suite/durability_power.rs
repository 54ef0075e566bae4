//! Power losses: after each run, only what was synced is left.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::cli_support::Folder;
use crate::durability_kills::{CrashTest, Machine, crash_test};

struct Unpowered<'a> {
    folder: &'a Folder,
    /// Syncs of what has this name do nothing.
    unsynced: &'a str,
}

impl<'a> Unpowered<'a> {
    fn new(folder: &'a Folder) -> Self {
        let built = Command::new("rustc")
            .args(["--edition=2024", "--crate-type=cdylib", "tests/fixtures/power_loss.rs", "-o"])
            .arg(folder.path("power_loss.so"))
            .status();
        assert!(built.unwrap().success());
        Self { folder, unsynced: "" }
    }

    fn restore(&self, id: &str, path: &Path) {
        let bytes = fs::read(self.folder.path("synced").join(id)).unwrap_or_default();
        if id.starts_with('f') {
            return fs::write(path, bytes).unwrap();
        }
        fs::create_dir(path).unwrap();
        for (id, name) in
            str::from_utf8(&bytes).unwrap().lines().filter_map(|it| it.split_once(' '))
        {
            self.restore(id, &path.join(name));
        }
    }
}

impl Machine for Unpowered<'_> {
    fn prepare(&self, command: &mut Command) {
        fs::create_dir(self.folder.path("synced")).unwrap();
        let paths = [("LD_PRELOAD", "power_loss.so"), ("DISK", "disk"), ("SYNCED", "synced")];
        command.envs(paths.map(|(key, name)| (key, self.folder.path(name))));
        command.env("UNSYNCED", self.unsynced);
    }

    fn restart(&self) {
        // Without a root, the program was killed before it began.
        if let Ok(root) = fs::read_to_string(self.folder.path("synced/root")) {
            fs::remove_dir_all(self.folder.path("disk")).unwrap();
            self.restore(&root, &self.folder.path("disk"));
        }
        fs::remove_dir_all(self.folder.path("synced")).unwrap();
    }
}

#[test]
#[ignore = "needs rustc and LD_PRELOAD"]
fn power_losses_at_random_moments_lose_and_repeat_no_record() {
    let (test, kills) = crash_test();
    test.kill(&Unpowered::new(&test.folder), kills);
}

#[test]
#[ignore = "needs rustc and LD_PRELOAD"]
fn a_missing_sync_would_be_noticed() {
    let test = CrashTest::new(false);
    let machine = Unpowered::new(&test.folder);
    for unsynced in ["", "journal", "pages.jsonl", "state", "out"] {
        test.start_anew();
        let run = || {
            test.web.reset();
            test.run(&Unpowered { unsynced, ..machine }, "--max-pages 30", Duration::MAX).0
        };
        assert!(run().success());
        let survived = run().success() && test.web.tally().page_requests == 0;
        assert_eq!(survived, unsynced.is_empty(), "{unsynced}");
    }
}

//! The servers, and their own counts of what was fetched.

use std::collections::{HashMap, HashSet};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, thread};

use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
use url::Url;

pub const NGINX: &str = "127.0.0.1:8080";

pub enum Site {
    Practice(PracticeWeb),
    Files(Nginx),
}

pub struct Nginx {
    process: Child,
    log: PathBuf,
    /// Every page that any contender has fetched.
    known: HashSet<String>,
}

/// Pages, as the server counted them.
#[derive(Clone, Copy, Debug)]
pub struct Coverage {
    pub fetched: u64,
    pub missed: u64,
    pub repeated: u64,
}

impl Site {
    /// Starts a practice web, and writes `seeds.txt` and `ca.pem` into `dir`.
    pub fn practice(options: PracticeOptions, dir: &Path) -> Self {
        let web = PracticeWeb::start(options).expect("cannot start the practice web");
        write_inputs(&web.seeds(), web.ca_pem(), dir);
        Self::Practice(web)
    }

    /// Serves `root` with nginx, and writes `seeds.txt` into `dir`.
    pub fn files(root: &Path, dir: &Path) -> Self {
        assert!(root.is_dir(), "{} is not installed", root.display());
        load_into_cache(root);
        let nginx = Nginx::start(root, dir, "", "$status $request_uri");
        fs::write(dir.join("seeds.txt"), format!("http://{NGINX}/\n")).unwrap();
        Self::Files(nginx)
    }

    /// What was fetched since the last call.
    pub fn take_coverage(&mut self) -> Coverage {
        match self {
            Self::Practice(web) => {
                let tally = web.tally();
                web.reset();
                Coverage {
                    fetched: tally.once + tally.repeated,
                    missed: tally.never,
                    repeated: tally.repeated,
                }
            }
            Self::Files(nginx) => nginx.take_coverage(),
        }
    }
}

/// Writes the files that a contender finds above its directory.
pub fn write_inputs(seeds: &[Url], ca_pem: Option<String>, dir: &Path) {
    for (file, prefix) in [("seeds.txt", ""), ("curl.txt", "url = ")] {
        let lines: String = seeds.iter().map(|seed| format!("{prefix}{seed}\n")).collect();
        fs::write(dir.join(file), lines).unwrap();
    }
    fs::write(dir.join("ca.pem"), ca_pem.unwrap_or_default()).unwrap();
}

/// Spares the first contender the wait for the disk.
fn load_into_cache(path: &Path) {
    match fs::read_dir(path) {
        Ok(files) => files.for_each(|file| load_into_cache(&file.unwrap().path())),
        Err(_) => _ = fs::read(path),
    }
}

impl Nginx {
    /// Serves `root` on [`NGINX`], with `listen` after that address in its configuration.
    pub fn start(root: &Path, dir: &Path, listen: &str, log_format: &str) -> Self {
        let (here, root) = (dir.display(), root.display());
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {here};"))
            .concat();
        let config = format!(
            "daemon off; master_process off; user root; pid {here}/pid; error_log {here}/errors;
             events {{ worker_connections 4096; }}
             http {{ include /etc/nginx/mime.types; sendfile on; tcp_nopush on; {temp_paths}
               keepalive_requests 1000000; log_format page '{log_format}';
               server {{ listen {NGINX} {listen}; root {root};
                 access_log {here}/access page buffer=256k flush=100ms; }} }}"
        );
        fs::write(dir.join("nginx.conf"), config).unwrap();
        let process = Command::new("nginx").arg("-c").arg(dir.join("nginx.conf")).spawn();
        let mut nginx = Self {
            process: process.expect("cannot run nginx"),
            log: dir.join("access"),
            known: HashSet::new(),
        };
        while TcpStream::connect(NGINX).is_err() {
            assert!(nginx.process.try_wait().unwrap().is_none(), "nginx did not start");
            thread::sleep(Duration::from_millis(10));
        }
        nginx
    }

    /// The lines logged since the last call.
    pub fn take_log(&self) -> String {
        thread::sleep(Duration::from_millis(250));
        let log = fs::read_to_string(&self.log).unwrap();
        fs::write(&self.log, "").unwrap();
        log
    }

    fn take_coverage(&mut self) -> Coverage {
        let log = self.take_log();
        let mut counts = HashMap::<&str, u64>::new();
        for page in log.lines().filter_map(|line| line.strip_prefix("200 ")) {
            if page.ends_with(".html") {
                *counts.entry(page).or_default() += 1;
            }
        }
        self.known.extend(counts.keys().map(|&page| page.to_owned()));
        Coverage {
            fetched: counts.len() as u64,
            missed: (self.known.len() - counts.len()) as u64,
            repeated: counts.values().filter(|&&count| count > 1).count() as u64,
        }
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

//! nginx serving a folder, in a network of its own that has only loopback. Real pages link to the
//! internet, and nothing that runs there can follow them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Child, Command};

use crate::cli_support::{BINARY, Folder, Ran, kill};
use crate::mock::wait_until;

/// Any port is free in a new network.
pub const ORIGIN: &str = "http://127.0.0.1:8080";

pub struct Nginx {
    process: Child,
    pub folder: Folder,
}

/// The statuses that each path was answered with, without robots.txt.
pub type Requests = BTreeMap<String, Vec<u16>>;

impl Nginx {
    pub fn serve(root: impl AsRef<Path>) -> Self {
        let (root, folder) = (root.as_ref(), Folder::new());
        assert!(root.join("index.html").exists(), "{} is not installed", root.display());
        let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path scratch;"))
            .concat();
        let config = format!(
            "daemon off; master_process off; user root; pid nginx.pid; events {{}}
             http {{
                 types {{ text/html html; text/css css; }} default_type application/octet-stream;
                 log_format short '$status $request_uri'; access_log access.log short; {scratch}
                 server {{ listen 127.0.0.1:8080; root {root:?}; log_not_found off; }}
             }}"
        );
        folder.write("nginx.conf", config);
        let start = r#"ip link set lo up && exec nginx -e stderr -p "$PWD" -c nginx.conf"#;
        let mut process = Command::new("unshare")
            .args(["--map-root-user", "--net", "sh", "-c", start])
            .current_dir(folder.path(""))
            .spawn()
            .unwrap();
        // nginx writes this file once it listens.
        wait_until(|| {
            assert_eq!(process.try_wait().unwrap(), None, "nginx did not start");
            folder.path("nginx.pid").exists()
        });
        Self { process, folder }
    }

    /// Starts a program in the server's network and folder. `line` is split at spaces.
    pub fn spawn(&self, program: &str, line: &str) -> Child {
        self.folder
            .program("nsenter")
            .args(["--user", "--net", "--preserve-credentials", "--target"])
            .args([&self.process.id().to_string(), program])
            .args(line.split_whitespace())
            .spawn()
            .unwrap()
    }

    pub fn start_crawl(&self, flags: &str) -> Child {
        self.spawn(BINARY, &format!("crawl {ORIGIN}/index.html {flags}"))
    }

    /// Crawls from `/index.html`, and checks by the log that nothing was asked for twice.
    pub fn crawl(&self, flags: &str) -> Requests {
        Ran::from(self.start_crawl(flags)).exits(0);
        let requests = self.take_log();
        let repeated: Vec<_> = requests.iter().filter(|(_, answers)| answers.len() > 1).collect();
        assert!(repeated.is_empty(), "{repeated:?}");
        requests
    }

    /// Mirrors from `/index.html` with wget or wget2.
    pub fn mirror(&self, program: &str) -> Requests {
        let line = format!("--recursive --level inf --quiet -P mirror {ORIGIN}/index.html");
        // They exit 8 if any link is broken.
        let ran = Ran::from(self.spawn(program, &line));
        assert!(matches!(ran.code, Some(0 | 8)), "{ran:?}");
        self.take_log()
    }

    fn take_log(&self) -> Requests {
        // nginx logs a request after answering it, and before it takes the next.
        self.spawn("wget", &format!("--quiet -O - {ORIGIN}/robots.txt"))
            .wait_with_output()
            .unwrap();
        let log = std::fs::read_to_string(self.folder.path("access.log")).unwrap();
        self.folder.write("access.log", "");
        let mut requests = Requests::new();
        for (status, path) in log.lines().map(|line| line.split_once(' ').unwrap()) {
            requests.entry(path.to_owned()).or_default().push(status.parse().unwrap());
        }
        requests.remove("/robots.txt");
        requests
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        kill(&mut self.process);
    }
}

/// The paths that were answered with `status`.
pub fn answered(requests: &Requests, status: u16) -> BTreeSet<String> {
    let matching = requests.iter().filter(|(_, answers)| answers.contains(&status));
    matching.map(|(path, _)| path.clone()).collect()
}

/// The HTML files that were served, whatever query or escapes they were asked for with.
pub fn pages(requests: &Requests) -> BTreeSet<String> {
    let file = |target: String| {
        let path = target.split('?').next().unwrap();
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        if path.ends_with('/') { format!("{path}index.html") } else { path.into_owned() }
    };
    answered(requests, 200).into_iter().map(file).filter(|path| path.ends_with(".html")).collect()
}

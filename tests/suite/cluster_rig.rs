//! Real `nats-server` processes and crawler nodes on loopback. The benchmark uses this too.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use super::cli_support::{Folder, Ran, kill, peak_memory, send_signal};
use super::mock::{free_ports, get, wait_until};

/// A process that ends with the test, and logs to a file.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// Resident bytes, where the system tells.
    pub peak_memory: u64,
}

impl Process {
    fn start(command: &mut Command, log: PathBuf) -> Self {
        let command =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, log, peak_memory: 0 }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        send_signal(&self.child, signal);
    }

    pub fn kill(&mut self) {
        kill(&mut self.child);
    }

    pub fn has_ended(&mut self) -> bool {
        self.peak_memory = self.peak_memory.max(peak_memory(&self.child).unwrap_or(0));
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the end, and checks the exit code.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> Ran {
        wait_until(|| self.has_ended());
        let ended_with = self.child.wait().unwrap().code();
        Ran { code: ended_with, stdout: String::new(), stderr: self.log() }.exits(code)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains("[INF]")).collect();
            eprintln!("--- {}\n{}", self.log.display(), lines.join("\n"));
        }
    }
}

pub struct Server {
    pub process: Process,
    pub port: u16,
    monitor: u16,
}

impl Server {
    /// A page of the server's own figures, if it answers 200.
    pub fn figures(&self, page: &str) -> Option<Value> {
        let url = format!("http://127.0.0.1:{}/{page}", self.monitor).parse().unwrap();
        let (head, body) = get(&url, "").ok()?;
        serde_json::from_slice(&body).ok().filter(|_| head.split(' ').nth(1) == Some("200"))
    }
}

/// NATS servers, and a folder with a `crawl.toml` for them.
pub struct Rig {
    pub servers: Vec<Server>,
    folder: Folder,
}

impl Rig {
    pub fn without_servers() -> Self {
        Self { servers: Vec::new(), folder: Folder::new() }
    }

    pub fn with_one_server() -> Self {
        let mut rig = Self::without_servers();
        rig.restart_server("", "");
        rig
    }

    pub fn with_three_servers() -> Self {
        let (mut rig, ports) = (Self::without_servers(), free_ports::<9>());
        let routes: Vec<_> = ports[6..].iter().map(|it| format!("nats://127.0.0.1:{it}")).collect();
        for index in 0..3 {
            let listen = ports[6 + index];
            let cluster = format!(
                "cluster {{ name: rig, listen: \"127.0.0.1:{listen}\", routes: {routes:?} }}"
            );
            rig.launch([ports[index], ports[3 + index]], "", &cluster);
        }
        rig.await_servers();
        rig
    }

    /// Starts the one server, on the port and storage that it had before if it ran before.
    /// `jetstream` and `more` are lines of its configuration.
    pub fn restart_server(&mut self, jetstream: &str, more: &str) {
        let ports = self.servers.pop().map_or_else(free_ports, |old| [old.port, old.monitor]);
        self.launch(ports, jetstream, more);
        self.await_servers();
    }

    fn launch(&mut self, [port, monitor]: [u16; 2], jetstream: &str, more: &str) {
        let name = format!("nats{}", self.servers.len());
        let (store, file) = (self.path(&name), self.path(&format!("{name}.conf")));
        let config = format!(
            "server_name: {name}\nlisten: \"127.0.0.1:{port}\"\nhttp: \"127.0.0.1:{monitor}\"\n\
             jetstream {{\nstore_dir: {store:?}\n{jetstream}\n}}\n{more}\n"
        );
        fs::write(&file, config).unwrap();
        let log = self.path(&format!("{name}.log"));
        let process = Process::start(Command::new("nats-server").arg("-c").arg(file), log);
        self.servers.push(Server { process, port, monitor });
    }

    fn await_servers(&mut self) {
        for server in &mut self.servers {
            wait_until(|| {
                assert!(!server.process.has_ended(), "nats-server has ended");
                server.figures("healthz").is_some()
            });
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path(name)
    }

    /// Writes `crawl.toml`: `settings`, then a `[cluster]` table that ends with `cluster`.
    pub fn configure(&self, settings: &str, cluster: &str) {
        let urls: Vec<_> =
            self.servers.iter().map(|it| format!("nats://127.0.0.1:{}", it.port)).collect();
        let url = if cluster.contains("url =") { String::new() } else { format!("url = {urls:?}") };
        let text = format!("{settings}\n[cluster]\nname = \"test\"\n{url}\n{cluster}\n");
        fs::write(self.path("crawl.toml"), text).unwrap();
    }

    /// Starts a node. `line` is its directory, and any further arguments.
    pub fn node(&self, line: &str) -> Process {
        let log = self.path(&format!("{}.log", line.split(' ').next().unwrap()));
        Process::start(&mut self.folder.command(&format!("crawl -c crawl.toml -o {line}")), log)
    }

    pub fn run(&self, line: &str) -> Ran {
        self.folder.run(line)
    }

    pub fn stats(&self) -> Value {
        self.folder.stats("-c crawl.toml")
    }
}

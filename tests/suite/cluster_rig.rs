//! Real `nats-server` processes and crawler nodes on loopback. The benchmark uses this too.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// Waits for a condition, for far longer than a loaded machine needs.
#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn free_ports<const COUNT: usize>() -> [u16; COUNT] {
    let listeners = [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.each_ref().map(|listener| listener.local_addr().unwrap().port())
}

/// A process that ends with the test, and logs to a file.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// Resident bytes, where the system tells.
    pub peak_memory: u64,
}

impl Process {
    fn start(command: &mut Command, log: PathBuf) -> Self {
        let command = command.stdin(Stdio::null()).stderr(File::create(&log).unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, log, peak_memory: 0 }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    pub fn has_ended(&mut self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()));
        let peak =
            |text: String| text.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok();
        self.peak_memory = self.peak_memory.max(status.ok().and_then(peak).unwrap_or(0_u64) << 10);
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the end, checks the exit code and returns the log.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> String {
        wait_for("a node to end", || self.has_ended());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.log());
        self.log()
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
        let (mut stream, mut reply) =
            (TcpStream::connect(("127.0.0.1", self.monitor)).ok()?, String::new());
        write!(stream, "GET /{page} HTTP/1.0\r\n\r\n").ok()?;
        stream.read_to_string(&mut reply).ok()?;
        let (head, body) = reply.split_once("\r\n\r\n")?;
        serde_json::from_str(body).ok().filter(|_| head.split(' ').nth(1) == Some("200"))
    }
}

/// NATS servers, and a folder with a `crawl.toml` for them.
pub struct Rig {
    pub servers: Vec<Server>,
    folder: TempDir,
}

impl Rig {
    pub fn without_servers() -> Self {
        Self { servers: Vec::new(), folder: tempfile::tempdir().unwrap() }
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
            wait_for("nats-server", || {
                assert!(!server.process.has_ended(), "nats-server has ended");
                server.figures("healthz").is_some()
            });
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes `crawl.toml`: `settings`, then a `[cluster]` table that ends with `cluster`.
    pub fn configure(&self, settings: &str, cluster: &str) {
        let urls: Vec<_> =
            self.servers.iter().map(|it| format!("nats://127.0.0.1:{}", it.port)).collect();
        let url = if cluster.contains("url =") { String::new() } else { format!("url = {urls:?}") };
        let text = format!("{settings}\n[cluster]\nname = \"trial\"\n{url}\n{cluster}\n");
        fs::write(self.path("crawl.toml"), text).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bloomcrawl"));
        command.env("no_proxy", "*").args(line.split_whitespace()).current_dir(self.folder.path());
        command
    }

    /// Starts a node. `line` is its directory, and any further arguments.
    pub fn node(&self, line: &str) -> Process {
        let log = self.path(&format!("{}.log", line.split(' ').next().unwrap()));
        Process::start(&mut self.command(&format!("crawl -c crawl.toml -o {line}")), log)
    }

    /// Runs a command, checks its exit code, and returns its stdout and stderr.
    #[track_caller]
    pub fn run(&self, line: &str, code: i32) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(status.code(), Some(code), "{line}: {stderr}");
        (stdout, stderr)
    }

    pub fn stats(&self) -> Value {
        serde_json::from_str(&self.run("stats -c crawl.toml --json", 0).0).unwrap()
    }
}

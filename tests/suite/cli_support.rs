//! Runs the binary as a user does, in a folder of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use bloomcrawl::practice::{PracticeOptions, PracticeWeb};
use serde_json::Value;

pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Starts the binary with all three streams piped. `line` is split at spaces.
    pub fn spawn(&self, line: &str) -> Child {
        Command::new(env!("CARGO_BIN_EXE_bloomcrawl"))
            .args(line.split(' '))
            .env("no_proxy", "*")
            .current_dir(self.0.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::from(self.spawn(line))
    }

    pub fn stats(&self, directory: &str) -> Value {
        serde_json::from_str(&self.run(&format!("stats {directory} --json")).exits(0).stdout)
            .unwrap()
    }
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {self:#?}");
        self
    }
}

/// Reads a running command's log up to `marker`, and returns the rest of that line.
pub fn await_log(child: &mut Child, marker: &str) -> String {
    let mut lines = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines();
    lines.find_map(|line| Some(line.unwrap().split_once(marker)?.1.to_owned())).expect(marker)
}

pub fn small_web(pages: u64) -> PracticeWeb {
    PracticeWeb::start(PracticeOptions { pages, page_bytes: 0, ..Default::default() }).unwrap()
}

/// A server that has no robots.txt and answers any other path with `respond`'s status line,
/// headers and body. Returns its `host:port` and the heads of the requests that it gets.
pub fn scripted_site(
    respond: impl Fn(&str) -> (String, String) + Send + 'static,
) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(Read::by_ref(&mut stream)).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (head, body) = match request.split(' ').nth(1) {
                Some("/robots.txt") | None => ("404 Not Found".to_owned(), String::new()),
                Some(path) => respond(path),
            };
            let _ = sender.send(request);
            let _ = write!(
                stream,
                "HTTP/1.1 {head}\r\nContent-Type: text/html\r\nContent-Length: {}\r\n\
                 Connection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (address, requests)
}

/// Every page links one level deeper, for ever.
pub fn endless_site() -> (String, mpsc::Receiver<String>) {
    scripted_site(|_| ("200 OK".to_owned(), "<a href=more/>more</a>".to_owned()))
}

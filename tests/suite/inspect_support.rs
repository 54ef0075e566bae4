//! A small site that a test can edit between crawls, and readers for the commands' JSON.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::cli_support::Folder;

/// Answers 404 to any path that it was not given.
pub struct Site {
    /// `http://127.0.0.1:PORT`
    pub origin: String,
    responses: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
}

impl Site {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let site = Self { origin, responses: Arc::default() };
        let responses = Arc::clone(&site.responses);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
                let found = responses.lock().unwrap().get(path).cloned();
                _ = stream.write_all(&found.unwrap_or_else(|| response("404 Not Found", "")));
            }
        });
        site
    }

    /// Serves these very bytes.
    pub fn raw(&self, path: &str, response: impl Into<Vec<u8>>) -> &Self {
        self.responses.lock().unwrap().insert(path.to_owned(), response.into());
        self
    }

    pub fn html(&self, path: &str, body: &str) -> &Self {
        self.raw(path, response("200 OK", body))
    }

    /// A page that links to each of the words in `targets`.
    pub fn links(&self, path: &str, targets: &str) -> &Self {
        let link = |target| format!("<a href='{target}'>x</a>");
        self.html(path, &targets.split_whitespace().map(link).collect::<String>())
    }

    pub fn status(&self, path: &str, status: u16) -> &Self {
        self.raw(path, response(&format!("{status} Status"), ""))
    }

    pub fn redirect(&self, path: &str, target: &str) -> &Self {
        self.raw(path, response(&format!("301 Moved\r\nLocation: {target}"), ""))
    }

    /// Crawls the site from its root into `directory`, trying nothing twice.
    pub fn crawl(&self, folder: &Folder, directory: &str, flags: &str) {
        let line = format!("crawl {} -o {directory} --set fetch.retries=0 {flags}", self.origin);
        folder.run(line.trim_end()).exits(0);
    }

    /// What a command prints, with this site's URLs shortened to their paths.
    pub fn ask(&self, folder: &Folder, line: &str) -> String {
        folder.run(&line.replace('@', &self.origin)).exits(0).stdout.replace(&self.origin, "")
    }
}

fn response(head: &str, body: &str) -> Vec<u8> {
    let length = body.len();
    let headers =
        format!("Content-Type: text/html\r\nContent-Length: {length}\r\nConnection: close");
    format!("HTTP/1.1 {head}\r\n{headers}\r\n\r\n{body}").into()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).to_owned()
}

/// From `broken --json`: each URL's referrers, as `PAGE` or `PAGE via LINK`.
pub fn referrers(json: &str) -> BTreeMap<String, Vec<String>> {
    let words = |referrer: &Value| match referrer.get("via") {
        Some(via) => format!("{} via {}", text(&referrer["url"]), text(via)),
        None => text(&referrer["url"]),
    };
    let listed = |url: &Value| url["referrers"].as_array().unwrap().iter().map(words).collect();
    let all: Value = serde_json::from_str(json).unwrap();
    all["broken"].as_array().unwrap().iter().map(|url| (text(&url["url"]), listed(url))).collect()
}

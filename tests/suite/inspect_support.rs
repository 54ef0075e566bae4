//! A small site that a test can edit between crawls, and readers for the commands' JSON.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::cli_support::Folder;
use crate::mock::{Mock, Reply, html, links, redirect, reply, verbatim};

type Page = Box<dyn Fn() -> Reply + Send>;

/// Answers 404 to any path that it was not given.
pub struct Site {
    /// `http://127.0.0.1:PORT`
    pub origin: String,
    pages: Arc<Mutex<BTreeMap<String, Page>>>,
    _server: Mock,
}

impl Site {
    pub fn start() -> Self {
        let pages = Arc::<Mutex<BTreeMap<String, Page>>>::default();
        let served = Arc::clone(&pages);
        let server = Mock::new(move |path, _| {
            served.lock().unwrap().get(path).map_or_else(|| reply(404, ""), |page| page())
        });
        Self { origin: format!("http://{}", server.address()), pages, _server: server }
    }

    fn serve(&self, path: &str, page: impl Fn() -> Reply + Send + 'static) -> &Self {
        self.pages.lock().unwrap().insert(path.to_owned(), Box::new(page));
        self
    }

    /// Serves these very bytes.
    pub fn raw(&self, path: &str, response: impl Into<Vec<u8>>) -> &Self {
        let response = response.into();
        self.serve(path, move || verbatim(response.clone()))
    }

    pub fn html(&self, path: &str, body: &str) -> &Self {
        let body = body.to_owned();
        self.serve(path, move || html(&body))
    }

    /// A page that links to each of the words in `targets`.
    pub fn links(&self, path: &str, targets: &str) -> &Self {
        let targets = targets.to_owned();
        self.serve(path, move || links(targets.split_whitespace()))
    }

    pub fn status(&self, path: &str, status: u16) -> &Self {
        self.serve(path, move || reply(status, ""))
    }

    pub fn redirect(&self, path: &str, target: &str) -> &Self {
        let target = target.to_owned();
        self.serve(path, move || redirect(&target))
    }

    /// Crawls the site from its root into `directory`, trying nothing twice.
    pub fn crawl(&self, folder: &Folder, directory: &str, flags: &str) {
        let line = format!("crawl {} -o {directory} --set fetch.retries=0 {flags}", self.origin);
        folder.run(&line).exits(0);
    }

    /// What a command prints, with this site's URLs shortened to their paths.
    pub fn ask(&self, folder: &Folder, line: &str) -> String {
        folder.run(&line.replace('@', &self.origin)).exits(0).stdout.replace(&self.origin, "")
    }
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

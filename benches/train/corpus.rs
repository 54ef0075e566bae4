//! A set of saved pages: `html/ID.html`, and `truth.jsonl` with a line for each.

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::path::Path;

use bloomcrawl::parse::HtmlScanner;
use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Truth {
    pub id: String,
    pub url: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// The whole main text, if the set has that.
    pub text: Option<String>,
    /// Phrases that must appear, and that must not.
    pub with: Option<Vec<String>>,
    pub without: Option<Vec<String>>,
}

pub fn read(set: &Path) -> Result<Vec<Truth>, Box<dyn Error>> {
    let path = set.join("truth.jsonl");
    let lines =
        fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

pub fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty());
    words.map(str::to_lowercase).collect()
}

pub fn flat(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Truth {
    /// A page that is valid UTF-8 is taken as that, since saving it lost its headers.
    pub fn html(&self, set: &Path) -> std::io::Result<(Vec<u8>, &'static Encoding)> {
        let html = fs::read(set.join(format!("html/{}.html", self.id)))?;
        if str::from_utf8(&html).is_ok() {
            return Ok((html, UTF_8));
        }
        let mut scanner = HtmlScanner::new(None, false);
        scanner.push(&html, &mut |_, _| {});
        let encoding = scanner.finish(&mut |_, _| {}).encoding;
        Ok((html, encoding))
    }

    /// The name that its host is registered under, so that one site's subdomains stay together.
    pub fn site(&self) -> String {
        // One set has names such as `hard::example.com-page.html`.
        let host = match self.url.split_once("::") {
            Some((_, name)) => name.split(['.', '_']).find(|it| it.len() > 3).unwrap_or(name),
            None => self.url.split('/').nth(2).unwrap_or(&self.url),
        };
        let domain = psl::domain_str(host).unwrap_or(host);
        domain.split('.').next().unwrap_or(domain).to_lowercase()
    }
}

/// Adds up a set's score as its makers do.
#[derive(Default)]
pub struct Score {
    pages: usize,
    /// Sums of the precision, recall and F1 of the pages' words.
    by_words: [f64; 3],
    /// Phrases that were rightly found, wrongly found, and wanted.
    by_phrases: [usize; 3],
}

impl Score {
    pub fn add(&mut self, truth: &Truth, text: &str) {
        self.pages += 1;
        let Some(wanted) = &truth.text else {
            let text = flat(text);
            let found = |list: &Option<Vec<String>>| {
                list.iter().flatten().filter(|it| text.contains(&flat(it))).count()
            };
            let counts =
                [found(&truth.with), found(&truth.without), truth.with.iter().flatten().count()];
            return self.by_phrases.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        };
        let (got, wanted) = (words(text), words(wanted));
        let mut left: HashMap<&str, i64> = HashMap::new();
        wanted.iter().for_each(|word| *left.entry(word).or_default() += 1);
        let take = |word: &&String| {
            left.get_mut(word.as_str()).is_some_and(|n| std::mem::replace(n, *n - 1) > 0)
        };
        let both = got.iter().filter(take).count();
        let measures = match got.is_empty() && wanted.is_empty() {
            true => [1.0; 3],
            false => measures(both, got.len(), wanted.len()),
        };
        self.by_words.iter_mut().zip(measures).for_each(|(sum, value)| *sum += value);
    }
}

fn measures(both: usize, got: usize, wanted: usize) -> [f64; 3] {
    let ratio = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    [ratio(both, got), ratio(both, wanted), ratio(2 * both, got + wanted)]
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [precision, recall, f1] = match self.by_phrases {
            [_, _, 0] => self.by_words.map(|sum| sum / self.pages as f64),
            [good, bad, wanted] => measures(good, good + bad, wanted),
        };
        write!(
            f,
            "{:5} pages  precision {precision:.3}  recall {recall:.3}  F1 {f1:.4}",
            self.pages
        )
    }
}

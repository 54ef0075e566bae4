//! robots.txt, by RFC 9309.

mod blocks;
mod file;
mod pattern;
mod rules;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use blocks::BlockIndex;
use rules::RuleIndex;

/// How much of a robots.txt is read. The RFC asks for at least 500 KiB.
pub const MAX_ROBOTS_BYTES: usize = 512 * 1024;

/// What one robots.txt asks of one crawler. The default allows everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Robots {
    rules: RuleIndex,
    crawl_delay: Option<Duration>,
    sitemaps: Vec<String>,
}

/// A `Disallow` line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule<'a> {
    /// Counted from 1.
    pub line: u32,
    /// Percent-encoded as it is for matching.
    pub pattern: &'a str,
}

impl Robots {
    /// Keeps the groups that name `agent_token` or, if none does, those for `*`.
    pub fn parse(body: &[u8], agent_token: &str) -> Self {
        file::parse(body, agent_token)
    }

    /// The rule that bars a URL, if the most specific rule that matches it is a `Disallow`.
    pub fn disallowed_by(&self, path_and_query: &str) -> Option<Rule<'_>> {
        if self.rules.is_empty() || path_and_query == "/robots.txt" {
            return None;
        }
        self.rules.disallowed_by(pattern::normal_path(path_and_query).as_bytes())
    }

    /// The rules in a form that can be checked on disk.
    pub(crate) fn blocks(&self) -> (BlockIndex, Vec<u8>) {
        BlockIndex::new(&self.rules)
    }

    pub fn crawl_delay(&self) -> Option<Duration> {
        self.crawl_delay
    }

    /// The sitemaps that the file names, unresolved, each once.
    pub fn take_sitemaps(&mut self) -> Vec<String> {
        std::mem::take(&mut self.sitemaps)
    }

    pub fn heap_bytes(&self) -> usize {
        self.rules.heap_bytes()
            + self.sitemaps.capacity() * size_of::<String>()
            + self.sitemaps.iter().map(String::capacity).sum::<usize>()
    }
}

/// The name by which robots.txt addresses a crawler: `FooBot` for `FooBot/1.0` and for
/// `Mozilla/5.0 (compatible; FooBot/1.0)`.
pub fn agent_token(user_agent: &str) -> &str {
    let product = user_agent.split_once("compatible;").map_or(user_agent, |(_, rest)| rest);
    let product = product.trim_ascii_start();
    &product[..token_len(product.as_bytes())]
}

/// The RFC leaves digits out of a token, but crawlers such as MJ12bot are addressed with them.
fn token_len(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)).count()
}

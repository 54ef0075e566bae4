//! Reads the lines and groups of a robots.txt.

use std::borrow::Cow;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};

use super::rules::{Line, RuleIndex};
use super::{MAX_ROBOTS_BYTES, Robots, token_len};

#[derive(Clone, Copy)]
enum Key {
    UserAgent,
    Allow,
    Disallow,
    CrawlDelay,
    Sitemap,
}

/// The RFC's keys, two extensions, and common misspellings whose meaning is plain.
const KEYS: [(&str, Key); 12] = [
    ("disallow", Key::Disallow),
    ("allow", Key::Allow),
    ("user-agent", Key::UserAgent),
    ("sitemap", Key::Sitemap),
    ("crawl-delay", Key::CrawlDelay),
    ("useragent", Key::UserAgent),
    ("user agent", Key::UserAgent),
    ("dissallow", Key::Disallow),
    ("dissalow", Key::Disallow),
    ("disalow", Key::Disallow),
    ("site-map", Key::Sitemap),
    ("crawl delay", Key::CrawlDelay),
];

/// The merged groups for one user-agent value.
#[derive(Default)]
struct Groups<'a> {
    found: bool,
    /// The group being read is one of them.
    current: bool,
    lines: Vec<Line<'a>>,
    crawl_delay: Option<Duration>,
}

pub fn parse(body: &[u8], agent_token: &str) -> Robots {
    let text = readable(body);
    let mut groups = [Groups::default(), Groups::default()];
    let mut group_has_rules = false;
    let mut sitemaps = Vec::new();
    let mut seen_sitemaps = foldhash::HashSet::default();
    for (line, number) in lines(&text).zip(1..) {
        let Some((key, value)) = record(line) else { continue };
        match key {
            Key::UserAgent => {
                let token = &value[..token_len(value)];
                let named = !token.is_empty() && token.eq_ignore_ascii_case(agent_token.as_bytes());
                let any = value.split(u8::is_ascii_whitespace).next() == Some(b"*");
                for (groups, matches) in groups.iter_mut().zip([named, any]) {
                    groups.current = matches || groups.current && !group_has_rules;
                    groups.found |= matches;
                }
                group_has_rules = false;
            }
            Key::Allow | Key::Disallow => {
                group_has_rules = true;
                let allow = matches!(key, Key::Allow);
                for groups in groups.iter_mut().filter(|groups| groups.current) {
                    groups.lines.push(Line { number, allow, pattern: value });
                }
            }
            Key::CrawlDelay => {
                for groups in groups.iter_mut().filter(|groups| groups.current) {
                    groups.crawl_delay = groups.crawl_delay.max(seconds(value));
                }
            }
            Key::Sitemap if !value.is_empty() && seen_sitemaps.insert(value) => {
                sitemaps.push(String::from_utf8_lossy(value).into_owned());
            }
            Key::Sitemap => {}
        }
    }
    let [named, any] = groups;
    let Groups { lines, crawl_delay, .. } = if named.found { named } else { any };
    Robots { rules: RuleIndex::new(&lines), crawl_delay, sitemaps }
}

/// The part of the body that is read, without a byte order mark or a line that the limit cuts.
fn readable(body: &[u8]) -> Cow<'_, [u8]> {
    let mut head = body;
    if body.len() > MAX_ROBOTS_BYTES {
        head = &body[..memchr::memrchr2(b'\n', b'\r', &body[..=MAX_ROBOTS_BYTES]).unwrap_or(0)];
    }
    match Encoding::for_bom(head) {
        Some((utf16, _)) if utf16 != UTF_8 => utf16.decode(head).0.into_owned().into_bytes().into(),
        _ => {
            let mark = head.iter().zip(b"\xef\xbb\xbf").take_while(|(a, b)| a == b).count();
            head[mark..].into()
        }
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
        .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'))
}

/// A missing colon is forgiven where one word follows the key.
fn record(line: &[u8]) -> Option<(Key, &[u8])> {
    let line = line[..memchr::memchr(b'#', line).unwrap_or(line.len())].trim_ascii();
    KEYS.iter().find_map(|&(name, key)| {
        let (start, rest) = line.split_at_checked(name.len())?;
        if !start.eq_ignore_ascii_case(name.as_bytes()) {
            return None;
        }
        let value = rest.trim_ascii_start();
        let one_word = value.len() < rest.len() && !value.iter().any(u8::is_ascii_whitespace);
        let value = value.strip_prefix(b":").or(one_word.then_some(value))?;
        Some((key, value.trim_ascii_start()))
    })
}

fn seconds(value: &[u8]) -> Option<Duration> {
    let number = str::from_utf8(value).ok()?.split([' ', 's']).next()?;
    Duration::try_from_secs_f64(number.replace(',', ".").parse().ok()?).ok()
}

//! The `[hosts."name"]` tables.

use std::collections::BTreeMap;

use reqwest::header::{HeaderName, HeaderValue};
use url::Url;

use super::Setting;
use super::value::{Checked, expand, nearest};
use crate::crawl::HostOptions;
use crate::fetch::Secret;
use crate::seeds::{has_login, parse_url};

const KEYS: [&str; 4] = ["delay", "host_concurrency", "headers", "verify_tls"];
pub(super) const MAX_CONCURRENCY: u64 = 100_000;

/// Gives a host's key one spelling, and joins a name that was split for lack of quotes.
pub(super) fn normalize_key(mut key: Vec<String>) -> Vec<String> {
    if key.len() < 2 || key[0] != "hosts" {
        return key;
    }
    if let Some(extra) = key[2..].iter().position(|part| KEYS.contains(&part.as_str())) {
        let rest: Vec<String> = key.drain(2..2 + extra).collect();
        key[1] = [&key[1..2], &rest].concat().join(".");
    }
    if let Some(host) = normalize_host(&key[1]) {
        key[1] = host;
    }
    if let Some(header) = key.get_mut(3) {
        header.make_ascii_lowercase();
    }
    key
}

/// `host` or `host:port` as a parsed URL spells them, and so without a default port.
fn normalize_host(name: &str) -> Option<String> {
    let bare = name.strip_prefix("https://").or(name.strip_prefix("http://")).unwrap_or(name);
    let url: Url = parse_url(&format!("http://{bare}")).ok()?;
    let host = url.host_str().filter(|_| url.path() == "/" && !has_login(&url))?;
    Some(match url.port() {
        None | Some(443) => host.to_owned(),
        Some(port) => format!("{host}:{port}"),
    })
}

/// Applies the setting `hosts.HOST.KEY...`.
pub(super) fn apply(
    hosts: &mut BTreeMap<String, HostOptions>,
    host: &str,
    key: &[&str],
    setting: &Setting,
) -> Checked<()> {
    if normalize_host(host).is_none() {
        return Err("expected a host or host:port, with no path or wildcard".to_owned());
    }
    let options = hosts.entry(host.to_owned()).or_default();
    match *key {
        [] | ["headers"] if setting.value.is_table() => {}
        ["delay"] => (options.delay, options.auto_delay) = setting.delay()?,
        ["verify_tls"] => options.verify_tls = Some(setting.flag()?),
        ["host_concurrency"] => {
            options.host_concurrency = Some(setting.count(1..=MAX_CONCURRENCY)?)
        }
        ["headers", name] if !setting.value.is_array() && !setting.value.is_table() => {
            HeaderName::try_from(name).map_err(|_| "not a valid header name")?;
            let value = header_value(&expand(&setting.scalar())?)?;
            options.headers.retain(|(earlier, _)| earlier != name);
            options.headers.push((name.to_owned(), Secret::new(value)));
        }
        [] => return Err(r#"expected a table such as [hosts."example.com"]"#.to_owned()),
        ["headers", ..] => return Err(r#"expected a table such as { Name = "value" }"#.to_owned()),
        [wrong, ..] => {
            let name = nearest(wrong, &KEYS).unwrap_or_default();
            return Err(format!("unknown key; did you mean {name}?"));
        }
    }
    Ok(())
}

pub(super) fn header_value(text: &str) -> Checked<String> {
    let text = text.trim();
    HeaderValue::try_from(text).map_err(|_| "a header cannot hold control characters")?;
    Ok(text.to_owned())
}

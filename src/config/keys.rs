//! Every key, with its range and the option that it sets.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use ipnet::IpNet;
use regex::Regex;
use url::Url;

use super::hosts::{self, MAX_CONCURRENCY, header_value};
use super::value::{
    Checked, HUGE, expand, nearest, parse_memory_limit, parse_rate, parse_url_count,
};
use super::{Config, Setting};
use crate::fetch::Secret;
use crate::parse::{Content, Extractor, Field};
use crate::seeds::Source;

type Apply = fn(&mut Config, &Setting) -> Checked<()>;

/// Builds [`KEYS`] from rows of `"key" => field.of.config = value`.
macro_rules! keys {
    ($setting:ident; $($key:literal => $($field:ident).+ = $value:expr,)*) => {
        &[$(($key, |config, $setting| {
            config.$($field).+ = $value;
            Ok(())
        })),*]
    };
}

pub(super) const KEYS: &[(&str, Apply)] = keys! { s;
    "seeds" => seeds = s.list(|text| seed(text, s))?,
    "seed_column" => seed_column = Some(s.scalar().parse()?),
    "directory" => directory = Some(directory(s)?),
    "memory_limit" => options.memory_limit = parse_memory_limit(&s.scalar())?,

    "scope.stay_in" => options.scope.stay_in = s.choice()?,
    "scope.include" => options.scope.include = s.list(regex)?,
    "scope.exclude" => options.scope.exclude = s.list(regex)?,
    "scope.ignore_params" => options.scope.ignore_params = s.list(|name| Ok(name.to_owned()))?,
    "scope.check_external" => options.scope.check_external = s.flag()?,
    "scope.assets" => options.scope.assets = Some(s.flag()?),
    "scope.sitemaps" => options.scope.sitemaps = s.flag()?,
    "scope.max_depth" => options.scope.max_depth = Some(s.count(0..=1_000_000)?),
    "scope.max_pages" => options.scope.max_pages = Some(s.count(1..=HUGE)?),
    "scope.max_pages_per_host" => options.scope.max_pages_per_host = Some(s.count(1..=HUGE)?),
    "scope.max_time" => options.scope.max_time = Some(s.positive_duration()?),
    "scope.max_url_length" => options.scope.max_url_length = s.count(16..=65_000)?,
    "scope.max_path_depth" => options.scope.max_path_depth = s.count(1..=65_000)?,
    "scope.max_repeated_segments" => options.scope.max_repeated_segments = s.count(1..=65_000)?,
    "scope.max_redirects" => options.scope.max_redirects = s.count(0..=200)?,

    "politeness.delay" => options.politeness.delay = Some(s.duration()?),
    "politeness.host_concurrency" =>
        options.politeness.host_concurrency = s.count(1..=MAX_CONCURRENCY)?,
    "politeness.address_concurrency" =>
        options.politeness.address_concurrency = s.count(1..=MAX_CONCURRENCY)?,
    "politeness.robots" => options.politeness.robots = s.flag()?,
    "politeness.nofollow" => options.politeness.nofollow = s.flag()?,
    "politeness.max_rate" => options.politeness.max_rate = Some(s.number(0.0001..=1e8)?),
    "politeness.max_bandwidth" =>
        options.politeness.max_bandwidth = NonZeroU32::new(s.size(1000..=u32::MAX.into())? as u32),

    "fetch.workers" => options.fetch.workers = s.count(1..=MAX_CONCURRENCY)?,
    "fetch.idle_timeout" => options.fetch.idle_timeout = s.positive_duration()?,
    "fetch.timeout" => options.fetch.timeout = s.positive_duration()?,
    "fetch.retries" => options.fetch.retries = s.count(0..=100)?,
    "fetch.max_body" => options.fetch.max_body = s.size(1..=HUGE)?,
    "fetch.max_outage" => options.fetch.max_outage = s.duration()?,
    "fetch.user_agent" => options.fetch.user_agent = header_value(s.text()?)?,
    "fetch.allow_networks" => options.fetch.allow_networks = s.list(network)?,
    "fetch.proxy" => options.fetch.proxy = Some(proxy(&expand(s.text()?)?)?),
    "fetch.proxy_from_env" => options.fetch.proxy_from_env = s.flag()?,
    "fetch.ca_file" => options.fetch.ca_file = Some(s.path()?),

    "visited.expected_urls" => options.visited.expected_urls = parse_url_count(&s.scalar())?,
    "visited.false_positive_rate" => options.visited.false_positive_rate = parse_rate(&s.scalar())?,
    "visited.shards" => options.visited.shards = s.count(1..=256)?,

    "output.content" => options.output.content = s.choice()?,
    "output.save_links" => options.output.save_links = s.flag()?,
    "output.warc" => options.output.warc = s.flag()?,
    "output.compress" => options.output.compress = s.flag()?,
    "output.rotate_size" => options.output.rotate_size = s.size(1000..=HUGE)?,

    "cluster.url" => cluster.urls = s.list(nats_servers)?.concat(),
    "cluster.name" => cluster.name = s.text()?.to_owned(),
    "cluster.partitions" => cluster.partitions = s.count(1..=1024)?,
    "cluster.node_partitions" => cluster.node_partitions = Some(s.count(1..=1024)?),
    "cluster.replicas" => cluster.replicas = Some(s.count(1..=5)?),
    "cluster.lease" => cluster.lease = s.positive_duration()?,
    "cluster.credentials_file" => cluster.credentials_file = Some(s.path()?),
    "cluster.ca_file" => cluster.ca_file = Some(s.path()?),
    "cluster.cert_file" => cluster.cert_file = Some(s.path()?),
    "cluster.key_file" => cluster.key_file = Some(s.path()?),
};

pub(super) fn apply(config: &mut Config, setting: &Setting) -> Checked<()> {
    let parts: Vec<&str> = setting.key.iter().map(String::as_str).collect();
    match parts[..] {
        ["hosts", host, ref key @ ..] => {
            hosts::apply(&mut config.options.hosts, host, key, setting)
        }
        ["extract", name] => {
            let fields = &mut config.options.output.extract;
            fields.retain(|earlier| earlier.name != name);
            fields.push(field(name, setting)?);
            Ok(())
        }
        _ => {
            let name = parts.join(".");
            match KEYS.iter().find(|&&(key, _)| key == name) {
                Some((_, apply)) => apply(config, setting),
                None => check_table(&name, setting),
            }
        }
    }
}

/// Checks a setting's key and not its value.
pub(super) fn check_name(setting: &Setting) -> Checked<()> {
    let name = setting.name();
    let is_free_form = name.starts_with("hosts.") || name.starts_with("extract.");
    if is_free_form || KEYS.iter().any(|&(key, _)| key == name) {
        return Ok(());
    }
    check_table(&name, setting)
}

/// A name that is no key is fine only as a known table with nothing in it.
fn check_table(name: &str, setting: &Setting) -> Checked<()> {
    let mut names: Vec<&str> = KEYS.iter().map(|&(key, _)| key).collect();
    let tables = names.iter().filter_map(|key| Some(key.split_once('.')?.0));
    let tables: Vec<&str> = tables.chain(["extract", "hosts"]).collect();
    let (first, rest) = name.split_once('.').unwrap_or((name, ""));
    match (tables.contains(&first), setting.value.is_table()) {
        (true, true) if rest.is_empty() => return Ok(()),
        (true, false) if rest.is_empty() => return Err(format!("expected a table, as [{name}]")),
        (false, is_table) if is_table || !rest.is_empty() => {
            let table = nearest(first, &tables).unwrap_or_default();
            names =
                if is_table || ["extract", "hosts"].contains(&table) { vec![table] } else { names };
        }
        _ => {}
    }
    Err(format!("unknown key; did you mean {}?", nearest(name, &names).unwrap_or_default()))
}

fn seed(text: &str, setting: &Setting) -> Checked<Source> {
    Source::parse(&expand(text)?, setting.base()).map_err(|problem| problem.to_string())
}

fn directory(setting: &Setting) -> Checked<PathBuf> {
    if setting.text()? == "-" { Err(super::NOT_A_DIRECTORY.to_owned()) } else { setting.path() }
}

fn regex(pattern: &str) -> Checked<Regex> {
    Regex::new(pattern).map_err(|error| {
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("'{pattern}' is not a regular expression: {cause}")
    })
}

fn network(text: &str) -> Checked<IpNet> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| format!("{text:?} is not an address or a range such as \"10.0.0.0/8\""))
}

fn proxy(text: &str) -> Checked<Secret> {
    match Url::parse(text) {
        Ok(url)
            if url.has_host() && ["http", "https", "socks5", "socks5h"].contains(&url.scheme()) =>
        {
            Ok(Secret::new(text))
        }
        _ => Err("expected an http://, https://, socks5:// or socks5h:// URL".to_owned()),
    }
}

/// Servers as NATS's own tools take them: with commas between, and `nats://` optional.
fn nats_servers(text: &str) -> Checked<Vec<Secret>> {
    let server = |text: &str| {
        let text = expand(text.trim())?;
        let text = if text.contains("://") { text } else { format!("nats://{text}") };
        let is_server = |url: Url| {
            url.has_host() && url.path().len() <= 1 && ["nats", "tls"].contains(&url.scheme())
        };
        let server = Url::parse(&text).is_ok_and(is_server).then(|| Secret::new(text));
        server.ok_or_else(|| "expected a nats:// or tls:// URL, with any / , # or ? in its password percent-encoded".to_owned())
    };
    text.split(',').map(server).collect()
}

fn field(name: &str, setting: &Setting) -> Checked<Field> {
    let selectors = setting.list(|selector| Ok(selector.to_owned())).unwrap_or_default();
    let [selector] = <[String; 1]>::try_from(selectors)
        .map_err(|_| r#"expected "selector" for the first match or ["selector"] for all"#)?;
    let field = Field { name: name.to_owned(), selector, all: setting.value.is_array() };
    Extractor::new(Content::None, std::slice::from_ref(&field))
        .map_err(|error| error.to_string())?;
    Ok(field)
}

//! The table of settings: how each key is read, and what a resume and a cluster do when it changes.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::InCluster::{Agreed, Own, Refused, Same};
use self::OnResume::{Fixed, Free, OnlyOff, Rejudge, WhenRaised};
use self::Pending::{FindSitemaps, RedoTooLarge, RedoTruncated};
use super::apply::{directory, name_server, nats_servers, network, proxy, regex, seed, selector};
use super::compare::{Comparable, delay, routes, sorted};
use super::hosts::{MAX_CONCURRENCY, header_value};
use super::value::{Checked, HUGE, expand, parse_memory_limit, parse_rate, parse_url_count};
use super::{ClusterOptions, Config, Setting};
use crate::crawl::Options;
use crate::parse::agent_token;

/// What a resume does when a setting differs from the run before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnResume {
    Free,
    /// It is refused, since the pages already fetched would not match.
    Fixed,
    /// Every URL is judged again.
    Rejudge,
    /// As `Rejudge` when it is turned off, and as `Fixed` when it is turned on.
    OnlyOff,
    /// A higher value, or turning it on, makes work.
    WhenRaised(Pending),
}

/// Work that a changed setting has left for the start of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pending {
    Rejudge,
    FindSitemaps,
    RedoTooLarge,
    RedoTruncated,
}

/// What the nodes of a cluster must do about a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InCluster {
    /// Each has its own.
    Own,
    /// All have the same for the life of the crawl.
    Same,
    /// All have the same while any runs.
    Agreed,
    /// None may set it, since no one node could make it true of the whole crawl. With what does hold.
    Refused(&'static str),
}

/// The options that keys set.
#[derive(Clone, Copy)]
pub struct InForce<'a> {
    pub options: &'a Options,
    pub cluster: &'a ClusterOptions,
}

pub struct Key {
    pub name: &'static str,
    pub on_resume: OnResume,
    pub in_cluster: InCluster,
    pub(super) apply: fn(&mut Config, &Setting) -> Checked<()>,
    /// What is stored and compared. It holds no secret.
    pub value: fn(InForce<'_>) -> Value,
    /// For the template: its default, or another value if the note says "unset".
    pub(super) example: &'static str,
    pub(super) note: &'static str,
}

/// Builds keys from rows of `"name": resume, cluster, field = value, example, note;`. A row may end
/// with `compared as` and what stands for its value, in place of the field itself. `field & field`
/// sets two from a pair.
macro_rules! keys {
    (@value $field:expr) => { Comparable::value(&$field) };
    (@value $field:expr, $compared:expr) => { $compared };
    ($setting:ident, $it:ident; $(
        $name:literal: $on_resume:expr, $in_cluster:expr, $($field:ident).+
        $(& $($other:ident).+)? = $value:expr, $example:literal, $note:literal $(, compared as $compared:expr)?;
    )*) => {
        &[$(Key {
            name: $name,
            on_resume: $on_resume,
            in_cluster: $in_cluster,
            #[allow(unused_parens, reason = "they hold one field or two")]
            apply: |config, $setting| {
                (config.$($field).+ $(, config.$($other).+)?) = $value;
                Ok(())
            },
            #[allow(unused_variables, reason = "some keys have no value to compare")]
            value: |$it| keys!(@value $it.$($field).+ $(, $compared)?),
            example: $example,
            note: $note,
        }),*]
    };
}

pub const KEYS: &[Key] = keys! { s, it;
    "seeds": Free, Own,
        seeds = s.list(|text| seed(text, s))?,
        r#"["seeds.txt"]"#, "URLs, and files of URLs",
        compared as Value::Null;
    "seed_column": Free, Own,
        seed_column = Some(s.scalar().parse()?),
        r#""url""#, "unset: the one column of a table of seeds that holds URLs",
        compared as Value::Null;
    "directory": Free, Own,
        directory = Some(directory(s)?),
        r#""crawls/docs""#, "unset: crawls/ and the first seed's host",
        compared as Value::Null;
    "memory_limit": WhenRaised(RedoTooLarge), Own,
        options.memory_limit = parse_memory_limit(&s.scalar())?,
        r#""1 GiB""#, "peak resident memory; at least 64 MiB; unset, at most 3/4 of a container's";

    "scope.stay_in": Rejudge, Same,
        options.scope.stay_in = s.choice()?,
        r#""host""#, r#""path", "host", "domain" or "any""#;
    "scope.include": Rejudge, Same,
        options.scope.include = s.list(regex)?,
        "[]", "regular expressions over the URL, such as ['/docs/']";
    "scope.exclude": Rejudge, Same,
        options.scope.exclude = s.list(regex)?,
        "[]", r#"such as ['\.pdf$']"#;
    "scope.ignore_params": Fixed, Same,
        options.scope.ignore_params = s.list(|name| Ok(name.to_owned()))?,
        r#"["utm_*", "gclid", "fbclid"]"#, "left out of a URL's identity",
        compared as json!(sorted(&it.options.scope.ignore_params, String::clone));
    "scope.check_external": Rejudge, Same,
        options.scope.check_external = s.flag()?,
        "false", "fetch links that leave the scope, for their status only";
    "scope.assets": OnlyOff, Same,
        options.scope.assets = Some(s.flag()?),
        "true", "images, scripts, styles, fonts and media; unset: on with WARC",
        compared as json!(it.options.assets());
    "scope.sitemaps": WhenRaised(FindSitemaps), Same,
        options.scope.sitemaps = s.flag()?,
        "false", "also the sitemaps that robots.txt names, else /sitemap.xml";
    "scope.max_depth": Rejudge, Refused("scope.max_pages_per_host does"),
        options.scope.max_depth = Some(s.count(0..=1_000_000)?),
        "3", "unset; seeds are depth 0";
    "scope.max_pages": Free, Refused("scope.max_pages_per_host does"),
        options.scope.max_pages = Some(s.count(1..=HUGE)?),
        "1000", "unset";
    "scope.max_pages_per_host": Rejudge, Same,
        options.scope.max_pages_per_host = Some(s.count(1..=HUGE)?),
        "1000", "unset";
    "scope.max_time": Free, Refused("a signal stops a node and loses nothing"),
        options.scope.max_time = Some(s.positive_duration()?),
        r#""1h""#, "unset; for each run";
    "scope.max_url_length": Rejudge, Same,
        options.scope.max_url_length = s.count(16..=65_000)?,
        "8192", "this and the next three end crawler traps";
    "scope.max_path_depth": Rejudge, Same,
        options.scope.max_path_depth = s.count(1..=65_000)?,
        "64", "";
    "scope.max_repeated_segments": Rejudge, Same,
        options.scope.max_repeated_segments = s.count(1..=65_000)?,
        "8", "";
    "scope.max_redirects": Rejudge, Same,
        options.scope.max_redirects = s.count(0..=200)?,
        "20", "";

    "politeness.delay": Free, Agreed,
        options.politeness.delay & options.politeness.auto_delay = s.delay()?,
        r#""1s""#, r#"between requests to a host, or "auto"; unset: 1s, and none for loopback"#,
        compared as delay(it.options.politeness.delay, it.options.politeness.auto_delay);
    "politeness.host_concurrency": Free, Agreed,
        options.politeness.host_concurrency = s.count(1..=MAX_CONCURRENCY)?,
        "1", "requests in flight to a host";
    "politeness.address_concurrency": Free, Own,
        options.politeness.address_concurrency = s.count(1..=MAX_CONCURRENCY)?,
        "8", "connections to an address that several hosts share";
    "politeness.robots": Rejudge, Same,
        options.politeness.robots = s.flag()?,
        "true", "obey robots.txt";
    "politeness.nofollow": Rejudge, Same,
        options.politeness.nofollow = s.flag()?,
        "true", "obey page-wide nofollow in meta tags and headers";
    "politeness.max_rate": Free, Refused("politeness.delay does"),
        options.politeness.max_rate = Some(s.number(0.0001..=1e8)?),
        "500", "unset; requests a second, whole crawl";
    "politeness.max_bandwidth": Free, Refused("politeness.delay does"),
        options.politeness.max_bandwidth = NonZeroU32::new(s.size(1000..=u32::MAX.into())? as u32),
        r#""20 MB""#, "unset; bytes a second, whole crawl";

    "fetch.workers": Free, Own,
        options.fetch.workers = s.count(1..=MAX_CONCURRENCY)?,
        "4096", "a ceiling; memory, descriptors and congestion may allow fewer";
    "fetch.idle_timeout": Free, Own,
        options.fetch.idle_timeout = s.positive_duration()?,
        r#""30s""#, "no byte arrives";
    "fetch.timeout": Free, Own,
        options.fetch.timeout = s.positive_duration()?,
        r#""10m""#, "whole request; this value, and no other, grows while a body keeps coming";
    "fetch.retries": Free, Agreed,
        options.fetch.retries = s.count(0..=100)?,
        "3", "";
    "fetch.max_body": WhenRaised(RedoTruncated), Agreed,
        options.fetch.max_body = s.size(1..=HUGE)?,
        r#""1 GiB""#, "after decompression";
    "fetch.max_outage": Free, Own,
        options.fetch.max_outage = s.duration()?,
        r#""1h""#, "how long to wait for a lost network, name server or proxy";
    "fetch.user_agent": Rejudge, Same,
        options.fetch.user_agent = header_value(s.text()?)?,
        r#""mybot/1.0 (+https://example.com/bot)""#, "unset: bloomcrawl and its version",
        compared as json!(agent_token(&it.options.fetch.user_agent));
    "fetch.allow_networks": Rejudge, Same,
        options.fetch.allow_networks = s.list(network)?,
        "[]", r#"private ranges that links may enter, such as ["10.0.0.0/8"]"#;
    "fetch.proxy": Rejudge, Same,
        options.fetch.proxy = Some(proxy(&expand(s.text()?)?)?),
        r#""socks5h://localhost:1080""#, "unset",
        compared as json!(routes(it.options));
    "fetch.proxy_from_env": Free, Own,
        options.fetch.proxy_from_env = s.flag()?,
        "true", "without proxy, obey http_proxy, https_proxy, all_proxy and no_proxy";
    "fetch.name_servers": Free, Own,
        options.fetch.name_servers = s.list(name_server)?,
        "[]", r#"in place of the system's, such as ["192.0.2.53", "[::1]:5353"]"#,
        compared as Value::Null;
    "fetch.ca_file": Free, Own,
        options.fetch.ca_file = Some(s.path()?),
        r#""ca.pem""#, "unset; more certificates to trust",
        compared as Value::Null;

    "visited.expected_urls": Free, Own,
        options.visited.expected_urls = parse_url_count(&s.scalar())?,
        "10_000_000", "discovered URLs; passing it costs only time";
    "visited.false_positive_rate": Free, Own,
        options.visited.false_positive_rate = parse_rate(&s.scalar())?,
        "0.001", "a false positive costs a lookup, never a page";
    "visited.shards": Free, Own,
        options.visited.shards = s.count(1..=256)?,
        "16", "";

    "output.content": Fixed, Same,
        options.output.content = s.choice()?,
        r#""none""#, r#"or "html", "text" or "markdown", into pages.jsonl"#;
    "output.main": Fixed, Same,
        options.output.main = s.flag()?,
        "false", "the content is the page's main part, without menus and the like";
    "output.select": Fixed, Same,
        options.output.select = Some(selector(s.text()?)?),
        r#""article""#, "unset; a CSS selector for the content, where you know better";
    "output.drop": Fixed, Same,
        options.output.drop = s.list(selector)?,
        "[]", r#"CSS selectors for what to leave out of it, such as [".advert"]"#;
    "output.only": Fixed, Same,
        options.output.only = s.list(regex)?,
        "[]", "extract only from these URLs, such as ['/product/']";
    "output.metadata": Fixed, Same,
        options.output.metadata = s.flag()?,
        "false", "description, author, date, OpenGraph, JSON-LD and microdata";
    "output.save_links": Fixed, Same,
        options.output.save_links = s.flag()?,
        "false", "keep every link, not only each URL's first referrer";
    "output.warc": Fixed, Same,
        options.output.warc = s.flag()?,
        "false", "";
    "output.compress": Fixed, Same,
        options.output.compress = s.flag()?,
        "false", "write pages/NNNNN.jsonl.zst in place of pages.jsonl";
    "output.rotate_size": Free, Own,
        options.output.rotate_size = s.size(1000..=HUGE)?,
        r#""1 GB""#, "of each WARC or compressed page file";

    "cluster.url": Free, Own,
        cluster.urls = s.list(nats_servers)?.concat(),
        r#""nats://127.0.0.1:4222""#, "unset; NATS servers with JetStream, one or a list",
        compared as Value::Null;
    "cluster.name": Free, Own,
        cluster.name = s.text()?.to_owned(),
        r#""news""#, "unset; tells this crawl from others on those servers",
        compared as Value::Null;
    "cluster.partitions": Free, Same,
        cluster.partitions = s.count(1..=1024)?,
        "32", "shares of the hosts; at least as many as there will be nodes";
    "cluster.node_partitions": Free, Agreed,
        cluster.node_partitions = Some(s.count(1..=1024)?),
        "16", "unset: all; the most on one node, which divides its memory by this",
        compared as json!(it.cluster.most_held());
    "cluster.replicas": Free, Own,
        cluster.replicas = Some(s.count(1..=5)?),
        "3", "unset: 3 on a NATS cluster, else 1",
        compared as Value::Null;
    "cluster.lease": Free, Agreed,
        cluster.lease = s.positive_duration()?,
        r#""30s""#, "how long a silent node keeps its partitions";
    "cluster.credentials_file": Free, Own,
        cluster.credentials_file = Some(s.path()?),
        r#""my.creds""#, "unset",
        compared as Value::Null;
    "cluster.ca_file": Free, Own,
        cluster.ca_file = Some(s.path()?),
        r#""nats-ca.pem""#, "unset; certificates to trust for NATS",
        compared as Value::Null;
    "cluster.cert_file": Free, Own,
        cluster.cert_file = Some(s.path()?),
        r#""node.pem""#, "unset; with key_file, for servers that ask for a certificate",
        compared as Value::Null;
    "cluster.key_file": Free, Own,
        cluster.key_file = Some(s.path()?),
        r#""node-key.pem""#, "unset",
        compared as Value::Null;
};

/// The tables whose keys are the user's own words, each as one setting.
pub const TABLES: &[Key] = &[
    table("extract", Fixed, Same, |it| {
        json!(sorted(&it.options.output.extract, |field| field.name.clone()))
    }),
    table("items", Fixed, Same, |it| {
        json!(sorted(&it.options.output.items, |item| item.name.clone()))
    }),
    table("hosts", Free, Agreed, |it| it.options.hosts.value()),
];

const fn table(
    name: &'static str,
    on_resume: OnResume,
    in_cluster: InCluster,
    value: fn(InForce<'_>) -> Value,
) -> Key {
    Key { name, on_resume, in_cluster, apply: |_, _| Ok(()), value, example: "", note: "" }
}

/// Every setting, with its value.
pub fn values(in_force: InForce<'_>) -> impl Iterator<Item = (&'static Key, Value)> {
    KEYS.iter().chain(TABLES).map(move |key| (key, (key.value)(in_force)))
}

pub(super) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// Whether a file may have this name at its top level.
pub(super) fn is_table_or_key(name: &str) -> bool {
    KEYS.iter().chain(TABLES).any(|key| key.name.split('.').next() == Some(name))
}

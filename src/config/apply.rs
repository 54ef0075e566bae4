//! Sets the option that a setting names, and reads the values that only one key takes.

use std::net::IpAddr;
use std::net::SocketAddr;
use std::path::PathBuf;

use ipnet::IpNet;
use regex::Regex;
use url::Url;

use super::value::{Checked, expand, nearest};
use super::{Config, Setting, hosts, keys};
use crate::fetch::Secret;
use crate::parse::{Field, Item, check_field, is_selector};
use crate::seeds::Source;

/// The tables whose keys are the user's own words.
const FREE_TABLES: [&str; 3] = ["extract", "items", "hosts"];

pub(super) fn apply(config: &mut Config, setting: &Setting) -> Checked<()> {
    let parts: Vec<&str> = setting.key.iter().map(String::as_str).collect();
    match parts[..] {
        ["hosts", host, ref key @ ..] => {
            hosts::apply(&mut config.options.hosts, host, key, setting)
        }
        ["extract", name] => {
            let fields = &mut config.options.output.extract;
            fields.retain(|earlier| earlier.name != name);
            fields.push(field(name, setting, false)?);
            Ok(())
        }
        ["items", name, ref key @ ..] => {
            let items = &mut config.options.output.items;
            let index = items.iter().position(|item| item.name == name).unwrap_or_else(|| {
                items.push(Item { name: name.to_owned(), ..Item::default() });
                items.len() - 1
            });
            apply_to_item(&mut items[index], key, setting)
        }
        _ => {
            let name = parts.join(".");
            match keys::find(&name) {
                Some(key) => (key.apply)(config, setting),
                None => check_table(&name, setting),
            }
        }
    }
}

/// A field that is set again keeps its place among the columns.
fn apply_to_item(item: &mut Item, key: &[&str], setting: &Setting) -> Checked<()> {
    match key {
        [] if setting.value.is_table() => {}
        ["each"] => item.each = selector(setting.text()?)?,
        [name] => {
            let field = field(name, setting, true)?;
            match item.fields.iter_mut().find(|earlier| earlier.name == *name) {
                Some(earlier) => *earlier = field,
                None => item.fields.push(field),
            }
        }
        _ => {
            return Err(
                "expected a table [items.NAME], with `each` and a selector for each field".into()
            );
        }
    }
    Ok(())
}

/// Checks a setting's key and not its value.
pub(super) fn check_name(setting: &Setting) -> Checked<()> {
    let name = setting.name();
    let is_free_form = name.split_once('.').is_some_and(|(table, _)| FREE_TABLES.contains(&table));
    if is_free_form || keys::find(&name).is_some() {
        return Ok(());
    }
    check_table(&name, setting)
}

/// A name that is no key is fine only as a known table with nothing in it.
fn check_table(name: &str, setting: &Setting) -> Checked<()> {
    let mut names: Vec<&str> = keys::KEYS.iter().map(|key| key.name).collect();
    let tables = names.iter().filter_map(|key| Some(key.split_once('.')?.0));
    let tables: Vec<&str> = tables.chain(FREE_TABLES).collect();
    let (first, rest) = name.split_once('.').unwrap_or((name, ""));
    match (tables.contains(&first), setting.value.is_table()) {
        (true, true) if rest.is_empty() => return Ok(()),
        (true, false) if rest.is_empty() => return Err(format!("expected a table, as [{name}]")),
        (false, is_table) if is_table || !rest.is_empty() => {
            let table = nearest(first, &tables).unwrap_or_default();
            names = if is_table || FREE_TABLES.contains(&table) { vec![table] } else { names };
        }
        _ => {}
    }
    Err(format!("unknown key; did you mean {}?", nearest(name, &names).unwrap_or_default()))
}

pub(super) fn seed(text: &str, setting: &Setting) -> Checked<Source> {
    Source::parse(&expand(text)?, setting.base()).map_err(|problem| problem.to_string())
}

pub(super) fn directory(setting: &Setting) -> Checked<PathBuf> {
    if setting.text()? == "-" { Err(super::NOT_A_DIRECTORY.to_owned()) } else { setting.path() }
}

pub(super) fn regex(pattern: &str) -> Checked<Regex> {
    Regex::new(pattern).map_err(|error| {
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("'{pattern}' is not a regular expression: {cause}")
    })
}

pub(super) fn network(text: &str) -> Checked<IpNet> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| format!("{text:?} is not an address or a range such as \"10.0.0.0/8\""))
}

pub(super) fn proxy(text: &str) -> Checked<Secret> {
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
pub(super) fn nats_servers(text: &str) -> Checked<Vec<Secret>> {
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

pub(super) fn selector(text: &str) -> Checked<String> {
    is_selector(text)
        .then(|| text.to_owned())
        .ok_or_else(|| format!("`{text}` is not a valid CSS selector"))
}

fn field(name: &str, setting: &Setting, is_in_item: bool) -> Checked<Field> {
    let selectors = setting.list(|selector| Ok(selector.to_owned())).unwrap_or_default();
    let [selector] = <[String; 1]>::try_from(selectors)
        .map_err(|_| r#"expected "selector" for the first match or ["selector"] for all"#)?;
    let field = Field { name: name.to_owned(), selector, all: setting.value.is_array() };
    check_field(&field, is_in_item).map_err(|error| error.to_string())?;
    Ok(field)
}

/// An address, with its port if that is not 53.
pub(super) fn name_server(text: &str) -> Checked<SocketAddr> {
    let text = text.trim();
    let address = text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, 53)));
    address
        .map_err(|_| r#"expected an IP address, such as "192.0.2.53" or "[::1]:5353""#.to_owned())
}

//! What a page declares about itself: meta tags, OpenGraph, JSON-LD and microdata.

mod json_ld;
mod microdata;

use serde::{Deserialize, Serialize};
use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::fields::{MAP_BYTES, VALUE_BYTES};
use super::tree::{Attr, Node, Tag};
use super::urls::Urls;
use super::write::{push_collapsed, text};
use super::{Budget, Limit};

/// The prefixes of the OpenGraph protocol's properties. A page may declare more.
const OPENGRAPH: [&str; 7] = ["og", "article", "book", "profile", "product", "music", "video"];
/// The names of meta tags for each value, from the most trusted.
const DESCRIPTION: [&str; 4] =
    ["description", "og:description", "twitter:description", "dc.description"];
const AUTHOR: [&str; 6] = [
    "author",
    "citation_author",
    "dc.creator",
    "dcterms.creator",
    "parsely-author",
    "article:author",
];
const PUBLISHED: [&str; 10] = [
    "article:published_time",
    "citation_publication_date",
    "citation_date",
    "dcterms.issued",
    "dc.date.issued",
    "pubdate",
    "parsely-pub-date",
    "dcterms.date",
    "dc.date",
    "date",
];
/// A longer text is not a name or a date.
const MAX_SHORT_BYTES: usize = 200;

/// A record's `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Metadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Several are joined by `; `.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// As the page writes it, which is mostly ISO 8601.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published: Option<String>,
    /// By property, such as `og:title`. One that is given more than once has a list.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub opengraph: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub json_ld: Vec<Value>,
    /// Each item has `properties`, and may have `type` and `id`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub microdata: Vec<Value>,
}

pub fn of(root: Node<'_>, urls: &Urls<'_>, budget: &Budget) -> Result<Metadata, Limit> {
    let mut metadata =
        Metadata { microdata: microdata::items(root, urls, budget)?, ..Metadata::default() };
    let mut tags = Vec::new();
    let declarations =
        [root].into_iter().chain(root.children().take(1)).filter_map(|it| it.attr_named("prefix"));
    let declared =
        declarations.flat_map(str::split_ascii_whitespace).filter(|it| it.ends_with(':'));
    let namespaces = root.attrs().filter_map(|(name, _)| name.strip_prefix("xmlns:"));
    let declared = declared.map(|prefix| &prefix[..prefix.len() - 1]).chain(namespaces);
    let prefixes: Vec<&str> = OPENGRAPH.into_iter().chain(declared.take(16)).collect();
    for node in root.descendants() {
        match node.tag() {
            Tag::Script => metadata.json_ld.extend(json_ld::objects(node, budget)?),
            Tag::Meta => {
                let Some(content) = node.attr_named("content") else { continue };
                for name in ["property", "name"].into_iter().filter_map(|it| node.attr_named(it)) {
                    budget.spend(VALUE_BYTES)?;
                    tags.push((name.trim_ascii(), content));
                }
                let name =
                    node.attr_named("property").or(node.attr_named("name")).unwrap_or_default();
                let spelled_out =
                    name.strip_prefix("http://ogp.me/ns#").map(|it| format!("og:{it}"));
                let name = spelled_out.as_deref().unwrap_or(name);
                if name.split_once(':').is_some_and(|(prefix, _)| prefixes.contains(&prefix)) {
                    budget.spend(content.len())?;
                    add(&mut metadata.opengraph, name, content.into(), budget)?;
                }
            }
            _ => {}
        }
    }
    let tagged = |names: &[&str], is_usable: fn(&str) -> bool| {
        let values = |name: &str| {
            let named = tags.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name));
            named.filter_map(|(_, value)| collapsed(value)).find(|value| is_usable(value))
        };
        names.iter().find_map(|name| values(name))
    };
    let description = tagged(&DESCRIPTION, |_| true).or_else(|| {
        metadata.declared("description").find_map(|(value, _)| collapsed(value.as_str()?))
    });
    let author = (metadata.declared("author").find_map(|(value, graph)| names(value, graph)))
        .or_else(|| tagged(&AUTHOR, is_name))
        .or_else(|| linked_author(root, budget));
    let published = (metadata.declared("datePublished"))
        .find_map(|(value, _)| collapsed(first(value).as_str()?).filter(|it| is_date(it)))
        .or_else(|| tagged(&PUBLISHED, is_date))
        .or_else(|| marked_time(root));
    budget.spend(description.as_ref().map_or(0, String::len))?;
    Ok(Metadata { description, author, published, ..metadata })
}

impl Metadata {
    /// The values of a property of the page's outermost things, each with the graph that it is in.
    fn declared<'a>(&'a self, property: &'a str) -> impl Iterator<Item = (&'a Value, &'a [Value])> {
        let graphs = self.json_ld.iter().map(|object| match object["@graph"].as_array() {
            Some(graph) => (&graph[..], &graph[..]),
            None => (std::slice::from_ref(object), &self.json_ld[..]),
        });
        let things = graphs.flat_map(|(things, graph)| things.iter().map(move |it| (it, graph)));
        let items = self.microdata.iter().map(|item| (item, &[][..]));
        let is_aside = |thing: &Value| {
            let kind = first(thing.get("@type").unwrap_or(&thing["type"])).as_str();
            let kind = kind.unwrap_or_default().rsplit('/').next();
            matches!(kind, Some("Comment" | "Review" | "WebSite" | "Organization" | "ImageObject"))
        };
        things.chain(items).filter(move |(thing, _)| !is_aside(thing)).filter_map(
            move |(thing, graph)| {
                Some((thing.get("properties").unwrap_or(thing).get(property)?, graph))
            },
        )
    }
}

/// Sets a property, or makes it a list if it is set already.
fn add(
    map: &mut Map<String, Value>,
    name: &str,
    value: Value,
    budget: &Budget,
) -> Result<(), Limit> {
    budget.spend(name.len() + VALUE_BYTES + MAP_BYTES / 5)?;
    match map.entry(name) {
        Entry::Vacant(entry) => _ = entry.insert(value),
        Entry::Occupied(mut entry) => match entry.get_mut() {
            Value::Array(values) => values.push(value),
            earlier => *earlier = vec![earlier.take(), value].into(),
        },
    }
    Ok(())
}

fn first(value: &Value) -> &Value {
    value.get(0).unwrap_or(value)
}

fn collapsed(text: &str) -> Option<String> {
    let mut words = String::new();
    push_collapsed(&mut words, text.trim());
    (!words.is_empty()).then_some(words)
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_SHORT_BYTES && !text.contains("://")
}

fn is_date(text: &str) -> bool {
    text.len() <= MAX_SHORT_BYTES && text.bytes().filter(u8::is_ascii_digit).count() >= 4
}

/// The names in an `author`: a text, a thing, a reference to one in `graph`, or a list of those.
fn names(author: &Value, graph: &[Value]) -> Option<String> {
    const MAX_AUTHORS: usize = 32;
    const MAX_SEARCHED: usize = 64;
    let name = |one: &Value| {
        let is_meant = |thing: &&Value| one.get("@id").is_some_and(|id| thing["@id"] == *id);
        let referred =
            || graph.iter().take(MAX_SEARCHED).filter(is_meant).find_map(|it| it.get("name"));
        let own = one.get("properties").unwrap_or(one).get("name");
        let name = first(own.or_else(referred).unwrap_or(one)).as_str().filter(|it| is_name(it))?;
        collapsed(&htmlize::unescape(name))
    };
    let all = author.as_array().map_or(std::slice::from_ref(author), Vec::as_slice);
    let mut names: Vec<String> = all.iter().take(MAX_AUTHORS).filter_map(name).collect();
    names.dedup();
    (!names.is_empty()).then(|| names.join("; "))
}

fn linked_author(root: Node<'_>, budget: &Budget) -> Option<String> {
    let is_author = |rel: &str| rel.split_ascii_whitespace().any(|word| word == "author");
    let links =
        root.shown().filter(|it| it.tag() == Tag::A && it.attr(Attr::Rel).is_some_and(is_author));
    links.take(4).find_map(|link| collapsed(&text::of(link, budget).ok()?).filter(|it| is_name(it)))
}

/// The first `time` that says that it is the date of publication.
fn marked_time(root: Node<'_>) -> Option<String> {
    let is_marked = |time: &Node| {
        time.attr_named("pubdate").is_some()
            || time.attr(Attr::Itemprop) == Some("datePublished")
            || time.classes().any(|class| class.contains("publish") || class == "entry-date")
    };
    let times = root.shown().filter(|it| it.tag() == Tag::Time).filter(is_marked);
    times.filter_map(|time| collapsed(time.attr_named("datetime")?)).find(|it| is_date(it))
}

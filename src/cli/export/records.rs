//! Tables that are made from whole records: chosen keys, and items.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::de::{Deserialize, Deserializer, Visitor, value};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Format;
use super::csv::{self, Cells};
use crate::cli::exit::Failure;
use crate::cli::stored::write_json_line;
use crate::fetch::ErrorCode;
use crate::inspect::{StoredCrawl, UrlState};
use crate::output::Page;

/// A record, with what every listing says of a URL.
#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    page: Page,
    state: UrlState,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

/// The records in `state`, or in any.
fn for_each(
    crawl: &StoredCrawl,
    state: Option<UrlState>,
    mut take: impl FnMut(Listed) -> io::Result<()>,
) -> Result<(), Failure> {
    Ok(crawl.for_each_page(|page| {
        let own = if page.has_failed() { UrlState::Failed } else { UrlState::Fetched };
        let reason = page.error.map(ErrorCode::name);
        if state.is_none_or(|state| state == own) {
            take(Listed { page, state: own, reason })
        } else {
            Ok(())
        }
    })?)
}

pub fn write_whole(
    out: &mut impl Write,
    crawl: &StoredCrawl,
    state: UrlState,
) -> Result<(), Failure> {
    for_each(crawl, Some(state), |listed| write_json_line(out, &listed))
}

/// Rows under fixed names, as CSV or as JSON lines.
struct Table<'a, W> {
    out: &'a mut W,
    names: Vec<String>,
    format: Format,
}

impl<'a, W: Write> Table<'a, W> {
    fn begin(out: &'a mut W, names: Vec<String>, format: Format) -> io::Result<Self> {
        if format == Format::Csv {
            csv::write_line(out, names.iter().map(Cow::from), Cells::Verbatim)?;
        }
        Ok(Self { out, names, format })
    }

    fn write(&mut self, values: &[Option<&Value>]) -> io::Result<()> {
        struct Object<'a>(&'a [String], &'a [Option<&'a Value>]);
        impl Serialize for Object<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().zip(self.1))
            }
        }
        match self.format {
            Format::Csv => {
                csv::write_line(self.out, values.iter().map(|it| csv::cell(*it)), Cells::Verbatim)
            }
            _ => write_json_line(self.out, &Object(&self.names, values)),
        }
    }
}

/// A key may lead into a value, as `metadata.author` does. `all` stands for every key.
pub fn write_keys(
    out: &mut impl Write,
    crawl: &StoredCrawl,
    state: Option<UrlState>,
    keys: &[String],
    format: Format,
) -> Result<(), Failure> {
    let mut names = Vec::new();
    let fields: Vec<String> = crawl.field_names().map(|name| format!("fields.{name}")).collect();
    for key in keys.iter().map(|key| key.trim()) {
        let first = key.split('.').next().unwrap_or_default();
        if key == "all" {
            let own = record_keys().iter().filter(|key| **key != "fields" || fields.is_empty());
            names.extend(own.map(|key| key.to_string()).chain(fields.iter().cloned()));
        } else if record_keys().contains(&first) || matches!(key, "state" | "reason") {
            names.push(key.to_owned());
        } else {
            let known = record_keys().iter().copied().chain(fields.iter().map(String::as_str));
            let known = known.collect::<Vec<_>>().join(", ");
            return Err(Failure::Usage(format!("a record has no key {key:?}; it has {known}")));
        }
    }
    let mut table = Table::begin(out, names.clone(), format)?;
    for_each(crawl, state, |listed| {
        let record = serde_json::to_value(listed)?;
        table.write(&names.iter().map(|name| look_up(&record, name)).collect::<Vec<_>>())
    })
}

/// A name of the user's own may hold dots.
fn look_up<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    value.get(path).or_else(|| {
        let (first, rest) = path.split_once('.')?;
        look_up(value.get(first)?, rest)
    })
}

pub fn write_items(
    out: &mut impl Write,
    crawl: &StoredCrawl,
    name: &str,
    format: Format,
) -> Result<(), Failure> {
    let items = crawl.items();
    let Some(item) = items.iter().find(|item| item.name == name) else {
        let names: Vec<&str> = items.iter().map(|item| &*item.name).collect();
        return Err(Failure::Usage(match &names[..] {
            [] => {
                "this crawl has no items; an [items.NAME] table in its configuration asks for them"
                    .into()
            }
            _ => format!("this crawl has no items named {name:?}; it has {}", names.join(", ")),
        }));
    };
    let fields = || item.fields.iter().map(|field| &field.name);
    let page_column = if fields().any(|name| name == "url") { "page_url" } else { "url" };
    let mut table = Table::begin(
        out,
        [page_column.into()].into_iter().chain(fields().cloned()).collect(),
        format,
    )?;
    for_each(crawl, None, |Listed { page, .. }| {
        let url = Value::from(page.url);
        let rows = page.items.as_ref().and_then(|items| items.get(name)?.as_array());
        rows.into_iter().flatten().try_for_each(|row| {
            table.write(
                &[Some(&url)]
                    .into_iter()
                    .chain(fields().map(|name| row.get(name)))
                    .collect::<Vec<_>>(),
            )
        })
    })
}

/// The names of `Page`'s fields, which it tells a deserializer.
fn record_keys() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);
    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, value::Error> {
            Err(serde::de::Error::custom("only the names are wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, value::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }
    let mut keys: &[&str] = &[];
    _ = Page::deserialize(Probe(&mut keys));
    keys
}

//! One key and its value, from a file or a flag.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::de::{DeTable, DeValue};
use toml::{Spanned, Value};

use super::{Error, hosts};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// One key and its value, not yet checked.
#[derive(Clone)]
pub struct Setting {
    pub(super) key: Vec<String>,
    pub(super) value: Value,
    base: PathBuf,
    is_reset: bool,
    place: String,
}

impl Setting {
    /// Reads `KEY=VALUE` from the flag named `place`. A value that is not TOML is a string, and
    /// an inline table gives a setting for each of its keys.
    pub fn parse(assignment: &str, place: &str, base: &Path) -> Result<Vec<Self>, Error> {
        let Some((key, text)) = assignment.split_once('=') else {
            let problem = "expected KEY=VALUE, as in politeness.delay=2s".to_owned();
            return Err(Error { place: place.to_owned(), problem });
        };
        let (mut settings, key) = (Vec::new(), split_key(key));
        let mut add = |key, value, _| settings.push(Self::new(key, value, place.to_owned(), base));
        match DeValue::parse(text.trim()) {
            Ok(value) => flatten(key, value, &mut add),
            Err(_) => add(key, Value::from(text), 0),
        }
        settings.iter_mut().for_each(|setting| setting.is_reset = text.is_empty());
        Ok(settings)
    }

    fn new(key: Vec<String>, value: Value, place: String, base: &Path) -> Self {
        Self {
            key: hosts::normalize_key(key),
            value,
            base: base.to_owned(),
            is_reset: false,
            place,
        }
    }

    /// The key, spelled as in TOML.
    pub fn name(&self) -> String {
        let is_bare = |part: &str| {
            !part.is_empty()
                && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
        };
        let spell =
            |part: &String| if is_bare(part) { part.clone() } else { format!("\"{part}\"") };
        self.key.iter().map(spell).collect::<Vec<_>>().join(".")
    }

    /// Whether this is `--set KEY=`, which cancels the key's earlier settings.
    pub fn is_reset(&self) -> bool {
        self.is_reset
    }

    /// Whether extraction from files has a use for it.
    pub fn bears_on_extraction(&self) -> bool {
        let is_table =
            |table: &String| matches!(&**table, "output" | "extract" | "items" | "memory_limit");
        let is_known = |table: &String| super::keys::is_table_or_key(table);
        // An unknown table may be a misspelling of one that does.
        self.key.first().is_some_and(|it| is_table(it) || !is_known(it))
            || self.name() == "fetch.user_agent"
    }

    /// What relative paths in the value start from.
    pub fn base(&self) -> &Path {
        &self.base
    }

    /// The value in TOML, or `None` if it may hold a secret.
    pub fn public_value(&self) -> Option<String> {
        if self.is_reset {
            return Some(String::new());
        }
        let text = self.value.to_string();
        let is_secret = match &self.key[..] {
            [table, _, headers, ..] if table == "hosts" => headers == "headers",
            [.., last] => matches!(last.as_str(), "proxy" | "seeds" | "url") && text.contains('@'),
            [] => false,
        };
        (!is_secret).then_some(text)
    }

    pub(super) fn error(&self, problem: String) -> Error {
        Error { place: self.place.clone(), problem: format!("{}: {problem}", self.name()) }
    }
}

/// The settings in a configuration file, in the order written.
pub fn read_file(path: &Path) -> Result<Vec<Setting>, Error> {
    let error = |problem| Error { place: path.display().to_string(), problem };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| error(format!("cannot read the configuration: {cause}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(error(format!("larger than {limit} MiB; put long lists of seeds in a file")));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => parse_file(&text, path),
        (text, _, true) => {
            let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
            let problem = "not UTF-8; save the file as UTF-8".to_owned();
            Err(Error { place: format!("{}:{line}", path.display()), problem })
        }
    }
}

/// The settings in `text`, taken as the contents of the file at `path`.
pub fn parse_file(text: &str, path: &Path) -> Result<Vec<Setting>, Error> {
    let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let line_index = |offset: usize| line_ends.partition_point(|&end| end < offset);
    let place = |offset| format!("{}:{}", path.display(), line_index(offset) + 1);
    // The parser's own report quotes the line, which may hold a secret.
    let table = DeTable::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.lines().nth(line_index(offset)).unwrap_or_default();
        let is_pasted = line.contains(['\u{a0}', '“', '”', '‘', '’']);
        let hint =
            if is_pasted { "; retype the line's no-break spaces or curly quotes" } else { "" };
        Error {
            place: place(offset),
            problem: format!("not valid TOML: {}{hint}", error.message()),
        }
    })?;
    let mut leaves = Vec::new();
    let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    flatten(Vec::new(), root, &mut |key, value, offset| leaves.push((key, value, offset)));
    leaves.sort_by_key(|&(_, _, offset)| offset);
    let base = path.parent().unwrap_or(path);
    let settings = leaves.into_iter().filter(|(key, ..)| !key.is_empty());
    Ok(settings.map(|(key, value, offset)| Setting::new(key, value, place(offset), base)).collect())
}

/// Hands each leaf to `add` with its offset. An empty table is a leaf, so its name is checked.
fn flatten(
    key: Vec<String>,
    value: Spanned<DeValue<'_>>,
    add: &mut impl FnMut(Vec<String>, Value, usize),
) {
    let span = value.span();
    match value.into_inner() {
        DeValue::Table(table) if !table.is_empty() => {
            for (name, value) in table {
                flatten([&key[..], &[name.into_inner().into_owned()]].concat(), value, add);
            }
        }
        leaf => {
            let value = Value::deserialize(Spanned::new(span.clone(), leaf).into_deserializer());
            // Only a number too large for its type fails here, and no key takes infinity.
            add(key, value.unwrap_or(Value::Float(f64::INFINITY)), span.start);
        }
    }
}

/// Splits at the dots that are outside quotes.
fn split_key(key: &str) -> Vec<String> {
    let mut quoted = false;
    let parts = key.split(|character| {
        quoted ^= matches!(character, '"' | '\'');
        character == '.' && !quoted
    });
    parts.map(|part| part.trim().trim_matches(['"', '\'']).to_owned()).collect()
}

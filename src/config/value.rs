//! The kinds of value that settings take. An error says what was expected, not what was found,
//! unless the value cannot be a secret.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};
use serde::de::DeserializeOwned;
use strum::VariantNames;
use toml::Value;

use super::Setting;
use crate::crawl::MIN_MEMORY_LIMIT;

pub(super) type Checked<T> = Result<T, String>;

/// The largest count or size that any key takes.
pub(super) const HUGE: u64 = 1 << 50;
const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 3600);

impl Setting {
    pub(super) fn flag(&self) -> Checked<bool> {
        self.value.as_bool().ok_or_else(|| "expected true or false, without quotes".to_owned())
    }

    pub(super) fn text(&self) -> Checked<&str> {
        let text = self.value.as_str().filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| "expected some text in quotes".to_owned())
    }

    /// A list of strings, each read by `parse`. A lone string is a list of one.
    pub(super) fn list<T>(&self, parse: impl Fn(&str) -> Checked<T>) -> Checked<Vec<T>> {
        let lone = std::slice::from_ref(&self.value);
        let items = self.value.as_array().map_or(lone, Vec::as_slice).iter();
        items
            .map(|item| item.as_str().filter(|text| !text.is_empty()))
            .map(|text| parse(text.ok_or("expected a list of strings, none of them empty")?))
            .collect()
    }

    pub(super) fn path(&self) -> Checked<PathBuf> {
        let text = self.text()?;
        Ok(match text.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.base().join(text),
        })
    }

    pub(super) fn choice<T: DeserializeOwned + VariantNames>(&self) -> Checked<T> {
        let name = self.value.as_str().unwrap_or_default().to_ascii_lowercase();
        serde_json::from_value(name.into()).map_err(|_| {
            let names: Vec<_> = T::VARIANTS.iter().map(|name| format!("{name:?}")).collect();
            let hint = self.value.as_str().and_then(|text| nearest(text, &names));
            let hint = hint.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            format!("expected one of {}{hint}", names.join(", "))
        })
    }

    pub(super) fn count<T: TryFrom<u64>>(&self, range: RangeInclusive<u64>) -> Checked<T> {
        parse_count(&self.scalar(), range)
    }

    pub(super) fn number(&self, range: RangeInclusive<f64>) -> Checked<f64> {
        parse_number(&self.scalar(), range)
    }

    pub(super) fn size(&self, range: RangeInclusive<u64>) -> Checked<u64> {
        parse_size(&self.scalar(), range)
    }

    /// A bare number is refused, since it could mean seconds or milliseconds.
    pub(super) fn duration(&self) -> Checked<Duration> {
        let text = self.scalar();
        if text.parse() == Ok(0.0) {
            return Ok(Duration::ZERO);
        }
        let span = text.trim().replace(char::is_whitespace, " ").parse::<Span>();
        let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let duration = signed.ok().and_then(|signed| Duration::try_from(signed).ok());
        duration.filter(|&duration| duration <= MAX_DURATION).ok_or_else(|| {
            r#"expected a time with its unit, such as "500ms", "2s" or "1h", of at most 366 days"#
                .to_owned()
        })
    }

    /// A time, or whether it is `"auto"`.
    pub(super) fn delay(&self) -> Checked<(Option<Duration>, bool)> {
        if self.scalar().trim().eq_ignore_ascii_case("auto") {
            return Ok((None, true));
        }
        Ok((Some(self.duration().map_err(|expected| expected + r#", or "auto""#)?), false))
    }

    pub(super) fn positive_duration(&self) -> Checked<Duration> {
        let duration = Some(self.duration()?).filter(|duration| !duration.is_zero());
        duration.ok_or_else(|| "expected a time above zero".to_owned())
    }

    /// A number reads the same with and without quotes.
    pub(super) fn scalar(&self) -> String {
        match &self.value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }
}

/// Reads a number of URLs to size the visited set for.
pub fn parse_url_count(text: &str) -> Checked<u64> {
    parse_count(text, 1..=1_000_000_000_000)
}

/// Reads a false-positive rate.
pub fn parse_rate(text: &str) -> Checked<f64> {
    parse_number(text, 0.000_000_001..=0.9)
}

/// Reads a crawl's memory limit, such as `512 MiB`.
pub fn parse_memory_limit(text: &str) -> Checked<u64> {
    parse_size(text, MIN_MEMORY_LIMIT..=HUGE)
}

/// Reads `5000000`, `5_000_000` or `5e6`.
fn parse_count<T: TryFrom<u64>>(text: &str, range: RangeInclusive<u64>) -> Checked<T> {
    let number = text.trim().replace('_', "").parse::<f64>().ok();
    let whole = number.filter(|n| n.fract() == 0.0 && *n >= 0.0).map(|number| number as u64);
    let count = whole.filter(|count| range.contains(count)).and_then(|count| count.try_into().ok());
    count.ok_or_else(|| match range.into_inner() {
        (least, HUGE) => format!("expected a whole number, {least} or more"),
        (least, most) => format!("expected a whole number from {least} to {most}"),
    })
}

fn parse_number(text: &str, range: RangeInclusive<f64>) -> Checked<f64> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
}

fn parse_size(text: &str, range: RangeInclusive<u64>) -> Checked<u64> {
    let ByteSize(bytes) = text
        .replace(char::is_whitespace, " ")
        .parse()
        .map_err(|_| r#"expected a size such as "20 MB" or "1 GiB""#)?;
    let (bound, side) = match range.into_inner() {
        (least, _) if bytes < least => (least, "least"),
        (_, most) if bytes > most => (most, "most"),
        _ => return Ok(bytes),
    };
    Err(format!("expected at {side} {}, not {}", ByteSize(bound), ByteSize(bytes)))
}

/// Replaces each `${NAME}` with that environment variable.
pub(super) fn expand(text: &str) -> Checked<String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').ok_or("a ${ has no closing }")?;
        let value = std::env::var(name).ok().filter(|value| !value.is_empty());
        expanded += &value.ok_or_else(|| format!("the environment variable {name} is not set"))?;
        expanded += rest;
    }
    Ok(expanded)
}

/// The name most like `wrong`. Of a dotted name, the last part alone may be the match.
pub(super) fn nearest<'a>(wrong: &str, names: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let wrong: String = wrong.to_lowercase().chars().take(100).collect();
    let last = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    let likeness = |name: &str| {
        2.0 * strsim::jaro_winkler(&last(&wrong), &last(name)) + strsim::jaro(&wrong, name) / 2.0
    };
    names.iter().map(AsRef::as_ref).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

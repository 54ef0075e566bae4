//! Values as a person reads them in a terminal.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// `text` with everything escaped that could move the cursor, restyle or reorder a terminal's
/// output. All text from servers and files passes through here on its way to a person.
///
/// The escapes are JSON's, so a line of JSON keeps its meaning.
pub(super) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    // A loop with no early exit takes many bytes at a time.
    let is_plain = text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte));
    if is_plain || !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if is_unsafe(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// Writes each line of `text` through [`printable`].
pub(super) fn write_lines(out: &mut impl Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))
}

/// Writes labels and their values in two columns.
pub(super) fn write_rows(out: &mut impl Write, rows: &[(&str, String)]) -> io::Result<()> {
    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    rows.iter().try_for_each(|(label, value)| {
        writeln!(out, "{}", printable(format!("{label:width$}  {value}").trim_end()))
    })
}

/// `1,234,567`
pub(super) fn number(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 page`, `1,200 pages`
pub(super) fn count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// `1.5 MiB`
pub(super) fn bytes(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// `0.0123%`, to three significant digits.
pub(super) fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".to_owned(),
        ..1e-7 => "under 0.0000001%".to_owned(),
        percent => format!("{}%", significant(percent)),
    }
}

/// `0.25`, `12.3`, `4,567`
pub(super) fn significant(value: f64) -> String {
    if value >= 99.95 || value <= 0.0 || value.is_nan() {
        return number(value.round() as u64);
    }
    let decimals = (2.0 - value.log10().floor()) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// `250ms`, `1.5s`, `3m 20s`, `2h 5m`
pub(super) fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{}s", significant(duration.as_secs_f64())),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", number(seconds / 86_400), seconds / 3600 % 24),
    }
}

/// `2027-01-31 14:05 UTC`, in the local time zone.
pub(super) fn date(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z").to_string()
}

/// A path from the working directory if it is below it.
pub(super) fn path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let below = path.strip_prefix(here).ok().filter(|rest| !rest.as_os_str().is_empty());
    below.unwrap_or(path).display().to_string()
}

/// `word` as one argument of a command that the user may paste into a shell.
pub(super) fn shell_word(word: &str) -> Cow<'_, str> {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.,/:=%+@".contains(&byte)) {
        Cow::Borrowed(word)
    } else {
        Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_as_in_json() {
        let text = "é\x1b[2J\r\n\u{9b}\u{202e}\x7f";
        assert_eq!(printable(text), r"é\u001b[2J\u000d\u000a\u009b\u202e\u007f");
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(serde_json::from_str::<String>(&printable(&json)).unwrap(), text);
    }

    #[test]
    fn numbers_keep_three_digits() {
        let shares = [0.0, 0.00001234, 0.001, 0.1, 0.5049, 0.9999, 1.0];
        assert_eq!(shares.map(percent), ["0%", "0.00123%", "0.1%", "10%", "50.5%", "100%", "100%"]);
        let times = [250, 1000, 1500, 200_000, 7_500_000].map(Duration::from_millis);
        assert_eq!(times.map(duration), ["250ms", "1s", "1.5s", "3m 20s", "2h 5m"]);
    }

    #[test]
    fn a_url_in_a_suggested_command_stays_one_word() {
        assert_eq!(shell_word("http://a/b"), "http://a/b");
        assert_eq!(shell_word("http://a/?$(x)&'"), r"'http://a/?$(x)&'\'''");
    }
}

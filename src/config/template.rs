use std::fmt::Write;

use super::keys::KEYS;

const HEAD: &str = r##"# Settings for `bloomcrawl crawl`. To change one, remove the "#" before it.
# A value shown is the default, unless its note says "unset". Paths are relative to this file.

"##;

const FREE_TABLES: &str = r#"
[extract]                       # name = CSS selector
#price = "span.price"           # unset; the text of the first match
#images = ["img@src"]           # unset; a list takes all matches, and @ takes an attribute

#[items.product]                # unset; a row for each match, under the record's items.product
#each = "li.product"            # unset; the other keys are as in [extract], within each match
#name = "h3"                    # unset
#link = "a@href"                # unset

#[hosts."docs.example.com"]     # unset; settings for one host
#delay = "250ms"                # unset
#host_concurrency = 4           # unset
#headers = { Authorization = "Bearer ${DOCS_TOKEN}" }   # unset; ${NAME} reads the environment
"#;

/// A `crawl.toml` with every key but `seeds` in a comment.
pub fn template() -> String {
    let (mut text, mut current) = (HEAD.to_owned(), "");
    for key in KEYS {
        let (table, name) = key.name.split_once('.').unwrap_or(("", key.name));
        if std::mem::replace(&mut current, table) != table {
            _ = writeln!(text, "\n[{table}]");
        }
        let line = format!("{}{name} = {}", if name == "seeds" { "" } else { "#" }, key.example);
        _ = if key.note.is_empty() {
            writeln!(text, "{line}")
        } else {
            writeln!(text, "{line:<30}  # {}", key.note)
        };
    }
    text + FREE_TABLES
}

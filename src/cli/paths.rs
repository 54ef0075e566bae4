//! Parsers for the path arguments that have no use for `-`, the name of a standard stream.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::config::NOT_A_DIRECTORY;

pub(super) fn directory() -> impl TypedValueParser<Value = PathBuf> {
    refuse_dash(NOT_A_DIRECTORY.to_owned())
}

/// The directory that a crawl writes.
pub(super) fn output_directory() -> impl TypedValueParser<Value = PathBuf> {
    let advice =
        "To print a crawl's records, add --stdout or run: bloomcrawl export DIR --format jsonl";
    refuse_dash(format!("{NOT_A_DIRECTORY}. {advice}")).try_map(move |path| {
        if path.exists() && !path.is_dir() {
            Err(format!("this is a file, and a crawl needs a directory of its own. {advice}"))
        } else {
            Ok(path)
        }
    })
}

pub(super) fn config_file() -> impl TypedValueParser<Value = PathBuf> {
    refuse_dash("the configuration cannot come from standard input; name a file".to_owned())
}

fn refuse_dash(message: String) -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new()
        .try_map(move |path| if path.as_os_str() == "-" { Err(message.clone()) } else { Ok(path) })
}

use std::fs::File;
use std::io::{self, Write};

use super::exit::{Exit, Failure, Outcome};
use crate::config;

const SEEDS: &str = "\
# Where the crawl starts: one URL or host a line. Lines like this one are comments.
# https://example.com/docs/
";

/// Writes whichever of the two files is missing.
pub(super) fn run() -> Outcome {
    let mut written = Vec::new();
    for (name, text) in [(config::FILE_NAME, &*config::template()), ("seeds.txt", SEEDS)] {
        match File::create_new(name).and_then(|mut file| file.write_all(text.as_bytes())) {
            Ok(()) => written.push(name),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                tracing::warn!("{name} is already there and was left as it is");
            }
            Err(error) => return Err(Failure::Failed(format!("cannot write {name}: {error}"))),
        }
    }
    if written.is_empty() {
        return Err(Failure::failed("nothing was written"));
    }
    let written = written.join(" and ");
    writeln!(
        io::stdout(),
        "Wrote {written}. Put your URLs in seeds.txt, then run: bloomcrawl crawl"
    )?;
    Ok(Exit::Done)
}

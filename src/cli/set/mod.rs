//! `set`: operations on lists. It needs no signal handler, since its temporary files have no name.

mod args;
mod input;
mod progress;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(super) use args::Args;

use super::exit::{Exit, Failure, Outcome};
use super::text::{count, printable};
use crate::sets::{self, BadKey, Error, Input, Operation, Options, Progress};

pub(super) fn run(args: Args) -> Outcome {
    let Args { operation, keys, field, keep_order, skip_invalid, memory_limit, temp_dir } = args;
    let memory_limit = super::memory_limit(memory_limit)?;
    if !temp_dir.is_dir() {
        let dir = temp_dir.display();
        return Err(Failure::usage(format!(
            "{dir} is not a directory; choose one with --temp-dir"
        )));
    }
    if keep_order && matches!(operation, args::Operation::Top { .. }) {
        return Err(Failure::usage("top orders keys by count, so it cannot take --keep-order"));
    }
    let mut out = progress::Stdout::new();
    let mut options =
        Options { keys, field, keep_order, skip_invalid, temp_dir, ..Options::new(memory_limit) };
    if out.is_terminal {
        options.show = escape;
    }

    let progress = Arc::new(Progress::default());
    let ticker = progress::show(Arc::clone(&progress))?;
    let outcome = perform(operation, &options, &progress, &mut out);
    drop(ticker);
    let skipped = progress.lines_skipped.load(Relaxed);
    if skipped > 0 {
        tracing::warn!(skipped, "passed over {} with no valid key", count(skipped, "line"));
    }
    outcome
}

fn perform(
    operation: args::Operation,
    options: &Options,
    progress: &Progress,
    out: &mut progress::Stdout,
) -> Outcome {
    use args::Operation as Asked;
    let mut opener = input::Opener::default();
    let operation = match operation {
        Asked::Uniq(inputs) => Operation::Uniq(opener.open_all(&inputs.paths)?),
        Asked::Dups(inputs) => Operation::Dups(opener.open_all(&inputs.paths)?),
        Asked::Once(inputs) => Operation::Once(opener.open_all(&inputs.paths)?),
        Asked::Count(inputs) => Operation::Count(opener.open_all(&inputs.paths)?),
        Asked::Top { n, inputs } => Operation::Top(n, opener.open_all(&inputs.paths)?),
        Asked::Intersect(pair) => {
            Operation::Intersect(opener.open(&pair.a)?, opener.open(&pair.b)?)
        }
        Asked::Subtract(pair) => Operation::Subtract(opener.open(&pair.a)?, opener.open(&pair.b)?),
        Asked::Contains { input, wanted } => {
            return contains(opener.open(&input)?, &wanted, options, progress, out);
        }
    };
    sets::run(operation, options, progress, out).map_err(explain)?;
    Ok(Exit::Done)
}

fn contains(
    input: Input,
    wanted: &[OsString],
    options: &Options,
    progress: &Progress,
    out: &mut impl Write,
) -> Outcome {
    let wanted: Vec<_> = wanted.iter().map(|key| key.as_bytes()).collect();
    let found = sets::contains(input, &wanted, options, progress).map_err(explain)?;
    let mut lines = Vec::new();
    for (key, _) in wanted.iter().zip(&found).filter(|(_, is_found)| **is_found) {
        (options.show)(&mut lines, key);
        lines.push(b'\n');
    }
    match out.write_all(&lines).map_err(Failure::from) {
        // The exit code is the answer, whether or not anyone reads the keys.
        Ok(()) | Err(Failure::ClosedPipe) if found.contains(&false) => Ok(Exit::Failed),
        written => written.map(|()| Exit::Done),
    }
}

/// Adds the option that would help.
fn explain(error: Error) -> Failure {
    let advice = match &error {
        Error::Write(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => {
            return Failure::ClosedPipe;
        }
        Error::InvalidQuery { .. } => return Failure::usage(error),
        Error::Invalid { cause: BadKey::NoField(_), .. } => {
            "; --skip-invalid passes over such lines"
        }
        Error::Invalid { .. } => {
            "; --field N takes one column, and --skip-invalid passes over such lines"
        }
        Error::Spill { .. } => "; choose another place with --temp-dir",
        _ => "",
    };
    Failure::failed(format!("{error}{advice}"))
}

/// A key as a terminal may get it.
fn escape(out: &mut Vec<u8>, key: &[u8]) {
    for chunk in key.utf8_chunks() {
        out.extend(printable(chunk.valid()).bytes());
        out.extend(chunk.invalid().escape_ascii());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_key_cannot_steer_a_terminal() {
        let mut out = Vec::new();
        super::escape(&mut out, b"caf\xc3\xa9\x1b[2J\x9b");
        assert_eq!(out, r"café\u001b[2J\x9b".as_bytes());
    }
}

use std::io::{self, Write};

use clap::CommandFactory;

use super::exit::{Exit, Outcome};

#[derive(clap::Args)]
pub(super) struct Args {
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &Args) -> Outcome {
    // The generator panics if a write fails, so it gets one that cannot.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "bloomcrawl", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Done)
}

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::config::parse_memory_limit;
use crate::sets::{Keys, default_temp_dir};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(subcommand)]
    pub(super) operation: Operation,
    /// What is compared
    #[arg(long, global = true, value_name = "KIND", default_value = "line")]
    pub(super) keys: Keys,
    /// Take the key from this whitespace-separated field of each line, counted from 1
    #[arg(long, global = true, value_name = "N")]
    pub(super) field: Option<NonZeroUsize>,
    /// Print keys in the order of their first appearance
    #[arg(long, global = true)]
    pub(super) keep_order: bool,
    /// Count and pass over lines that hold no valid key
    #[arg(long, global = true)]
    pub(super) skip_invalid: bool,
    /// Peak resident memory [default: 1GiB, or 3/4 of the cgroup's limit if lower]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_memory_limit)]
    pub(super) memory_limit: Option<u64>,
    /// Where to put what does not fit in memory
    #[arg(long, global = true, value_name = "DIR", default_value_os_t = default_temp_dir())]
    #[arg(value_parser = crate::cli::paths::directory())]
    pub(super) temp_dir: PathBuf,
}

#[derive(clap::Subcommand)]
pub(super) enum Operation {
    /// The distinct keys
    Uniq(Inputs),
    /// The keys that occur more than once
    Dups(Inputs),
    /// The keys that occur exactly once
    Once(Inputs),
    /// Each key after its count, most frequent first
    Count(Inputs),
    /// The most frequent keys, each after its count
    Top {
        /// How many
        #[arg(short, default_value_t = 10)]
        n: usize,
        #[command(flatten)]
        inputs: Inputs,
    },
    /// The distinct keys of A that are in B
    Intersect(Pair),
    /// The distinct keys of A that are not in B
    Subtract(Pair),
    /// The given keys that occur; exits with 1 if any does not
    Contains {
        /// A file (plain, gzip or zstd), a crawl directory, or - for standard input
        input: PathBuf,
        /// The keys to look for
        #[arg(required = true, value_name = "KEY", allow_negative_numbers = true)]
        wanted: Vec<OsString>,
    },
}

#[derive(clap::Args)]
pub(super) struct Inputs {
    /// Files (plain, gzip or zstd), crawl directories, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    pub paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct Pair {
    /// A file (plain, gzip or zstd), a crawl directory, or - for standard input
    pub a: PathBuf,
    /// Likewise
    pub b: PathBuf,
}

//! What the commands that read a stored crawl share.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::exit::Failure;
use super::text::printable;
use crate::cluster::{self, ClusterOptions};
use crate::crawl::{Stats, read_stats};
use crate::inspect::{self, StoredCrawl};
use crate::sets::default_temp_dir;

/// The crawl that a command is about.
#[derive(Clone, clap::Args)]
pub(super) struct Stored {
    /// The crawl's directory
    #[arg(value_name = "DIR", required_unless_present = "config")]
    #[arg(value_parser = super::paths::directory())]
    pub directory: Option<PathBuf>,
    /// In place of DIR: the configuration of a cluster crawl, to answer for all of it
    #[arg(short, long, value_name = "FILE")]
    #[arg(value_parser = super::paths::config_file())]
    config: Option<PathBuf>,
}

enum Place<'a> {
    Directory(&'a Path),
    Cluster(Box<ClusterOptions>),
}

impl Stored {
    fn place(&self) -> Result<Place<'_>, Failure> {
        match (&self.directory, &self.config) {
            (Some(directory), None) if cluster::is_node_directory(directory) => {
                Err(Failure::Usage(format!(
                    "{} is one node's part of a cluster crawl; give -c FILE in its place",
                    directory.display()
                )))
            }
            (Some(directory), None) => Ok(Place::Directory(directory)),
            (None, Some(file)) => Ok(Place::Cluster(Box::new(super::cluster::options_in(file)?))),
            _ => Err(Failure::usage("give either a directory or -c FILE")),
        }
    }

    /// With `-c`, what was taken for the directory is the command's own first operand.
    pub fn take_operand(&mut self) -> Option<String> {
        self.directory.take_if(|_| self.config.is_some()).map(|it| it.display().to_string())
    }

    pub fn open(&self) -> Result<StoredCrawl, Failure> {
        Ok(match self.place()? {
            Place::Directory(directory) => StoredCrawl::open(directory)?,
            Place::Cluster(options) => cluster::download(&options, &default_temp_dir())?,
        })
    }

    pub fn stats(&self) -> Result<Stats, Failure> {
        Ok(match self.place()? {
            Place::Directory(directory) => read_stats(directory)?,
            Place::Cluster(options) => cluster::read_stats(&options)?,
        })
    }
}

/// Where a command sorts what does not fit the crawl's memory limit.
#[derive(clap::Args)]
pub(super) struct Scratch {
    /// Where to sort what does not fit the crawl's memory limit
    #[arg(long, value_name = "DIR", default_value_os_t = default_temp_dir())]
    #[arg(value_parser = super::paths::directory())]
    pub temp_dir: PathBuf,
}

impl From<inspect::Error> for Failure {
    fn from(error: inspect::Error) -> Self {
        match error {
            inspect::Error::Crawl(error) => error.into(),
            inspect::Error::Sorting(error) => Self::failed(error),
            inspect::Error::Output(error) => error.into(),
        }
    }
}

/// Stdout for many lines. Flush it, or a failed last write goes unnoticed.
pub(super) fn buffered_stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// `value` as JSON on one line that is safe to show in a terminal.
pub(super) fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut json = Vec::with_capacity(1000);
    serde_json::to_writer(&mut json, value)?;
    out.write_all(printable(str::from_utf8(&json).map_err(io::Error::other)?).as_bytes())
}

pub(super) fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_json(out, value).and_then(|()| out.write_all(b"\n"))
}

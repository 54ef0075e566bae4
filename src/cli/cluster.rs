//! `cluster`, and how other commands find a cluster crawl from its configuration file.

use std::path::{Path, PathBuf};

use super::exit::{Exit, Failure, Outcome};
use super::text::{self, count};
use crate::cluster::{self, ClusterOptions};
use crate::config::{self, Config};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Remove a cluster crawl's streams, with all its records, from the NATS servers
    Delete {
        /// The configuration with the crawl's [cluster] table
        #[arg(short, long, value_name = "FILE", default_value = config::FILE_NAME)]
        #[arg(value_parser = super::paths::config_file())]
        config: PathBuf,
    },
}

pub(super) fn run(Command::Delete { config }: &Command) -> Outcome {
    let options = options_in(config)?;
    let streams = count(cluster::delete(&options)?.into(), "stream");
    tracing::info!("Deleted the cluster crawl \"{}\": {streams}", options.name);
    Ok(Exit::Done)
}

/// Only `[cluster]` is applied, so a reader needs none of the crawl's other secrets.
pub(super) fn options_in(file: &Path) -> Result<ClusterOptions, Failure> {
    let settings = config::read_file(file)?;
    let config = Config::new(settings.iter().filter(|it| it.name().starts_with("cluster.")))?;
    if !config.is_cluster() {
        let advice = "name the crawl's directory in place of -c";
        return Err(Failure::Usage(format!(
            "{} has no [cluster] table; {advice}",
            text::path(file)
        )));
    }
    Ok(config.cluster)
}

impl From<cluster::Error> for Failure {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Crawl(error) => error.into(),
            cluster::Error::OtherDirectory { .. } => Self::Usage(format!("{error} with -o")),
            _ if error.is_usage() => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

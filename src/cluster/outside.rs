//! A cluster crawl from outside: its figures, a copy of it, and its removal.

use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::broker::Broker;
use super::charter::{self, Charter};
use super::connection::block_on;
use super::log::{Commit, Log};
use super::roster::Roster;
use super::survey::Survey;
use super::{ClusterOptions, Error, home};
use crate::crawl::{Stats, Status};
use crate::inspect::StoredCrawl;
use crate::layout::CrawlDir;
use crate::store::{Access, Lock, OnPath, Register, create_dir};

fn no_crawl(broker: &Broker) -> Error {
    Error::NoCrawl { servers: broker.servers.clone(), name: broker.name.clone() }
}

async fn look(broker: &Broker) -> Result<(Survey, Status), Error> {
    let charter = Charter::read(broker).await?.ok_or_else(|| no_crawl(broker))?;
    let partitions = if charter.has_streams(broker).await? { charter.partitions } else { 0 };
    let survey = Survey::take(broker, partitions).await?;
    let is_running = Roster::read(broker, charter.lease).await?.has_running_nodes();
    let status = match survey.busy_partition(broker, None).await? {
        _ if survey.0.iter().all(Option::is_none) => {
            return Err(Error::Empty { name: broker.name.clone() });
        }
        None => survey.ending(),
        Some(_) if is_running => Status::Running,
        Some(_) => Status::Interrupted,
    };
    Ok((survey, status))
}

/// The statistics of the whole crawl, as of each partition's last commit.
pub fn read_stats(options: &ClusterOptions) -> Result<Stats, Error> {
    let (survey, status) = block_on(async { look(&Broker::connect(options).await?).await })?;
    Ok(survey.stats(status))
}

/// Copies each partition's journal and records, as of its last commit, to files below `temp_dir`
/// that last as long as the result.
pub fn download(options: &ClusterOptions, temp_dir: &Path) -> Result<StoredCrawl, Error> {
    let files = tempfile::Builder::new().prefix("bloomcrawl-").tempdir_in(temp_dir);
    let files = files.on("create a directory in", &temp_dir.into())?;
    let parts: Vec<(PathBuf, Option<Lock>)> = block_on(async {
        let broker = &Broker::connect(options).await?;
        let (survey, status) = look(broker).await?;
        let commits = (0..).zip(survey.0).filter_map(|(number, commit)| Some((number, commit?)));
        let copy = async |(partition, commit): (u32, Commit)| {
            let (dir, mut manifest) =
                (CrawlDir::named(files.path()).below(partition.to_string()), commit.manifest);
            let state = dir.state();
            create_dir(&state)?;
            Log { broker, partition }.replay(&dir, 1, commit.sequence).await?;
            manifest.register =
                Register::open(&state, manifest.register, Access::Write)?.as_opened();
            manifest.stats.status = status;
            home::install(&dir, manifest)?;
            // A directory is taken to be running while it is locked.
            let lock = (status == Status::Running).then(|| Lock::take(&state)).transpose()?;
            Ok::<_, Error>((dir.shown().to_owned(), lock))
        };
        stream::iter(commits).map(copy).buffered(4).try_collect().await
    })?;
    let mut crawl = StoredCrawl::open_parts(parts.iter().map(|(dir, _)| dir))?;
    crawl.temporary = Some(files);
    Ok(crawl)
}

/// Removes a crawl's streams and bucket, unless nodes are at work on it. Returns how many streams
/// it had. If it is cut short, call it again.
pub fn delete(options: &ClusterOptions) -> Result<u32, Error> {
    block_on(async {
        let broker = &Broker::connect(options).await?;
        let bucket = broker.key(charter::KEY).stream;
        let partitions = match Charter::read(broker).await? {
            None if !broker.exists(&bucket).await? => return Err(no_crawl(broker)),
            None => 0,
            Some(charter) if Roster::read(broker, charter.lease).await?.has_running_nodes() => {
                return Err(Error::Running { name: broker.name.clone() });
            }
            Some(charter) => charter.partitions,
        };
        // The first log goes last, so that no node takes a half-removed crawl for a half-made one.
        for partition in (0..partitions).rev() {
            broker.delete_stream(&broker.inbox(partition).stream).await?;
            broker.delete_stream(&broker.log(partition, "*").stream).await?;
        }
        broker.delete_stream(&bucket).await?;
        Ok(2 * partitions + 1)
    })
}

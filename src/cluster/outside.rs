//! A cluster crawl from outside: its figures, a copy of it, and its removal.

use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::broker::Broker;
use super::connection::block_on;
use super::log::{Commit, Log};
use super::membership::Membership;
use super::shared_config::{self, SharedConfig};
use super::snapshot::CommitSnapshot;
use super::{ClusterOptions, Error, node_dir};
use crate::crawl::{Stats, Status};
use crate::inspect::StoredCrawl;
use crate::layout::CrawlDir;
use crate::store::{Access, Lock, OnPath, create_dir};
use crate::urldb::UrlTable;

fn no_crawl(broker: &Broker) -> Error {
    Error::NoCrawl { servers: broker.servers.clone(), name: broker.name.clone() }
}

async fn look(broker: &Broker) -> Result<(CommitSnapshot, Status), Error> {
    let shared_config = SharedConfig::read(broker).await?.ok_or_else(|| no_crawl(broker))?;
    let partitions =
        if shared_config.has_streams(broker).await? { shared_config.partitions } else { 0 };
    let snapshot = CommitSnapshot::take(broker, partitions).await?;
    let is_running = Membership::read(broker, shared_config.lease).await?.has_running_nodes();
    let status = match snapshot.busy_partition(broker, None).await? {
        _ if snapshot.0.iter().all(Option::is_none) => {
            return Err(Error::Empty { name: broker.name.clone() });
        }
        None => snapshot.ending(),
        Some(_) if is_running => Status::Running,
        Some(_) => Status::Interrupted,
    };
    Ok((snapshot, status))
}

/// The statistics of the whole crawl, as of each partition's last commit.
pub fn read_stats(options: &ClusterOptions) -> Result<Stats, Error> {
    let (snapshot, status) = block_on(async { look(&Broker::connect(options).await?).await })?;
    Ok(snapshot.stats(status))
}

/// Copies each partition's journal and records, as of its last commit, to files below `temp_dir`
/// that last as long as the result.
pub fn download(options: &ClusterOptions, temp_dir: &Path) -> Result<StoredCrawl, Error> {
    let files = tempfile::Builder::new().prefix("bloomcrawl-").tempdir_in(temp_dir);
    let files = files.on("create a directory in", &temp_dir.into())?;
    let parts: Vec<(PathBuf, Option<Lock>)> = block_on(async {
        let broker = &Broker::connect(options).await?;
        let (snapshot, status) = look(broker).await?;
        let commits = (0..).zip(snapshot.0).filter_map(|(number, commit)| Some((number, commit?)));
        let copy = async |(partition, commit): (u32, Commit)| {
            let (dir, mut manifest) =
                (CrawlDir::named(files.path()).below(partition.to_string()), commit.manifest);
            let state = dir.state();
            create_dir(&state)?;
            Log { broker, partition }.replay(&dir, 1, commit.sequence).await?;
            manifest.urls.table =
                UrlTable::open(&state, manifest.urls.table, Access::Write)?.as_opened();
            manifest.stats.status = status;
            node_dir::install(&dir, manifest)?;
            // A directory is taken to be running while it is locked.
            let lock = (status == Status::Running).then(|| Lock::take(&state)).transpose()?;
            Ok::<_, Error>((dir.shown().to_owned(), lock))
        };
        stream::iter(commits).map(copy).buffered(4).try_collect().await
    })?;
    Ok(StoredCrawl::open_parts(parts.iter().map(|(dir, _)| dir))?.owning(files))
}

/// Removes a crawl's streams and bucket, unless nodes are at work on it. Returns how many streams
/// it had. If it is cut short, call it again.
pub fn delete(options: &ClusterOptions) -> Result<u32, Error> {
    block_on(async {
        let broker = &Broker::connect(options).await?;
        let bucket = broker.key(shared_config::KEY).stream;
        let partitions = match SharedConfig::read(broker).await? {
            None if !broker.exists(&bucket).await? => return Err(no_crawl(broker)),
            None => 0,
            Some(shared_config)
                if Membership::read(broker, shared_config.lease).await?.has_running_nodes() =>
            {
                return Err(Error::Running { name: broker.name.clone() });
            }
            Some(shared_config) => shared_config.partitions,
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

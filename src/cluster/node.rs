use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use tokio::sync::Semaphore;

use super::broker::Broker;
use super::coordinator::{Coordinator, until};
use super::membership::{END, Membership};
use super::node_dir::NodeDir;
use super::outbox::Outbox;
use super::partition_set::Command;
use super::runtime::NodeRuntime;
use super::seed_list::SeedList;
use super::session::Session;
use super::shared_config::{self, SharedConfig, random};
use super::snapshot::CommitSnapshot;
use super::{ClusterOptions, Error, connection, links};
use crate::crawl::{Handle, Options, Seeds, Status, Summary};
use crate::layout::CrawlDir;

/// One machine's part in a crawl that several share.
pub struct Node {
    runtime: NodeRuntime,
    cluster: ClusterOptions,
    node_dir: NodeDir,
    joined: Option<Box<dyn FnOnce() + Send>>,
}

impl Node {
    /// Checks the settings and takes the node's directory, `options.directory`.
    pub fn open(options: Options, cluster: ClusterOptions) -> Result<Self, Error> {
        cluster.check()?;
        shared_config::refuse_limits(&options, &cluster)?;
        let runtime = NodeRuntime::new(options, cluster.partitions, cluster.most_held())?;
        let node_dir = NodeDir::claim(&runtime.options().directory)?;
        Ok(Self { runtime, cluster, node_dir, joined: None })
    }

    /// Its figures are those of the partitions that this node holds.
    pub fn handle(&self) -> Handle {
        self.runtime.handle().clone()
    }

    pub(crate) fn dir(&self) -> &CrawlDir {
        self.node_dir.dir()
    }

    /// Calls `notify` once the crawl has accepted this node's seeds and settings.
    pub fn on_joined(&mut self, notify: impl FnOnce() + Send + 'static) {
        self.joined = Some(Box::new(notify));
    }

    /// Founds or joins the crawl, and works until all of it is over or [`Handle::stop`] is called.
    /// Every node must be given the same seeds. The summary's statistics are the whole crawl's.
    pub fn run(self, seeds: Seeds) -> Result<Summary, Error> {
        let (started, handle) = (Instant::now(), self.handle());
        let summary = |stats, already_finished| Summary {
            stats,
            pages: handle.progress().pages,
            elapsed: started.elapsed(),
            already_finished,
        };
        let unjoined = || summary(CommitSnapshot(Vec::new()).stats(Status::Interrupted), false);
        let Some(seeds) = self.runtime.read_seeds(self.node_dir.dir(), seeds)? else {
            return Ok(unjoined());
        };
        connection::block_on(async {
            let (most_held, (commands, orders)) = (self.cluster.most_held(), mpsc::channel());
            let (node, membership) = tokio::select! {
                joined = self.join(seeds, commands) => joined?,
                () = until(|| handle.is_stopping()) => return Ok(unjoined()),
            };
            let was_over = node.detector().is_over().await?;
            let is_over = was_over
                || Coordinator::new(Rc::clone(&node)).run(membership, most_held, orders).await?;
            if was_over {
                node.declare_end().await?;
            }
            let snapshot =
                CommitSnapshot::take(&node.broker, node.shared_config.partitions).await?;
            let status = if is_over { snapshot.ending() } else { Status::Interrupted };
            Ok(summary(snapshot.stats(status), was_over && status == Status::Finished))
        })
    }

    async fn join(
        self,
        seeds: SeedList,
        commands: mpsc::Sender<Command>,
    ) -> Result<(Rc<Session>, Membership), Error> {
        let Self { mut runtime, cluster, node_dir, joined } = self;
        let broker = Broker::connect(&cluster).await?;
        let scope = &runtime.options().scope;
        if links::longest_url(broker.message_limit(), scope.max_redirects + 1)
            <= scope.max_url_length
        {
            let cause = "URLs this long do not fit a message; raise the server's max_payload";
            return Err(Error::setting("scope.max_url_length", cause));
        }
        let replicas = cluster.replicas.unwrap_or(if broker.is_clustered() { 3 } else { 1 });
        let shared_config = SharedConfig::from_options(runtime.options(), &cluster, &seeds)?
            .create_or_join(&broker, replicas)
            .await?;
        node_dir.bind(shared_config.hash_seed)?;
        runtime.set_hash_seed(shared_config.hash_seed);
        joined.into_iter().for_each(|notify| notify());
        let membership = Membership::read(&broker, shared_config.lease).await?;
        let node = Session {
            id: format!("{:016x}", random()?),
            run: membership.revision(END),
            outbox: Arc::new(Outbox::new(shared_config.partitions, broker.message_limit())),
            runtime: Arc::new(runtime),
            seeds: Arc::new(seeds),
            restoring: Semaphore::new(4),
            committing: Semaphore::new(8),
            link_batches: Arc::new(Semaphore::new(48)),

            last_loss: Cell::new(None),

            broker,
            shared_config,
            node_dir,
            commands,
        };
        Ok((Rc::new(node), membership))
    }
}

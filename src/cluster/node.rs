use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::{sleep, timeout};

use super::broker::Broker;
use super::lease::renewal_interval;
use super::membership::{END, Membership, lease_key, node_key};
use super::node_dir::NodeDir;
use super::outbox::Outbox;
use super::owner::PartitionOwner;
use super::shared_config::{self, SharedConfig, random};
use super::snapshot::{CommitSnapshot, TerminationDetector, sum};
use super::{ClusterOptions, Error, connection, links, shares};
use crate::crawl::node::{Command, NodeRuntime, SeedList};
use crate::crawl::{self, Handle, Options, Seeds, Status, Summary};
use crate::layout::CrawlDir;

/// Between two looks at the membership, or for the end.
const TICK: Duration = Duration::from_millis(100);
/// How long a node that stops waits for its last commits.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(15);

/// One machine's part in a crawl that several share.
pub struct Node {
    runtime: NodeRuntime,
    cluster: ClusterOptions,
    node_dir: NodeDir,
    joined: Option<Box<dyn FnOnce() + Send>>,
}

/// What a node's tasks share.
pub(super) struct Shared {
    pub id: String,
    /// The revision of the `end` key when this node joined. The run is over when it changes.
    pub run: u64,
    pub broker: Broker,
    pub shared_config: SharedConfig,
    pub node_dir: NodeDir,
    pub runtime: Arc<NodeRuntime>,
    pub seeds: Arc<SeedList>,
    pub outbox: Arc<Outbox>,
    /// These bound the memory of messages on their way.
    pub restoring: Semaphore,
    pub committing: Semaphore,
    pub link_batches: Arc<Semaphore>,
    commands: mpsc::Sender<Command>,
    /// Each with whether it has been asked to leave.
    owners: RefCell<BTreeMap<u32, (Rc<PartitionOwner>, bool)>>,
    last_epoch: Cell<u32>,
    nodes: Cell<u32>,
    last_loss: Cell<Option<Instant>>,
    failure: RefCell<Option<Error>>,
}

impl Node {
    /// Checks the settings and takes the node's directory, `options.directory`.
    pub fn open(options: Options, cluster: ClusterOptions) -> Result<Self, Error> {
        cluster.check()?;
        shared_config::refuse_limits(&options)?;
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
            let was_over = node.detector().sees_the_end().await?;
            let is_over = was_over || node.take_part(membership, most_held, orders).await?;
            if was_over {
                node.declare_the_end().await?;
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
    ) -> Result<(Rc<Shared>, Membership), Error> {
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
        let shared_config = SharedConfig::from_options(&runtime, &cluster, &seeds)?
            .create_or_join(&broker, replicas)
            .await?;
        node_dir.bind(shared_config.hash_seed)?;
        runtime.set_hash_seed(shared_config.hash_seed);
        joined.into_iter().for_each(|notify| notify());
        let membership = Membership::read(&broker, shared_config.lease).await?;
        let node = Shared {
            id: format!("{:016x}", random()?),
            run: membership.revision(END),
            outbox: Arc::new(Outbox::new(shared_config.partitions, broker.message_limit())),
            runtime: Arc::new(runtime),
            seeds: Arc::new(seeds),
            restoring: Semaphore::new(4),
            committing: Semaphore::new(8),
            link_batches: Arc::new(Semaphore::new(48)),
            owners: RefCell::default(),
            last_epoch: Cell::new(0),
            nodes: Cell::new(0),
            last_loss: Cell::new(None),
            failure: RefCell::new(None),
            broker,
            shared_config,
            node_dir,
            commands,
        };
        Ok((Rc::new(node), membership))
    }
}

impl Shared {
    pub fn command(&self, command: Command) {
        // A loop that has ended drops the command, and with it whatever waits on it.
        _ = self.commands.send(command);
        self.runtime.handle().wake();
    }

    pub fn note_lost_lease(&self) {
        let before = self.last_loss.replace(Some(Instant::now()));
        if before.is_none_or(|before| before.elapsed() > self.shared_config.lease) {
            tracing::warn!("a lease was lost; its partition goes on from its last commit");
        }
    }

    /// Stops the node with the first error of any of its tasks.
    fn check<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| _ = self.failure.borrow_mut().get_or_insert(error)).ok()
    }

    fn detector(&self) -> TerminationDetector<'_> {
        TerminationDetector {
            broker: &self.broker,
            partitions: self.shared_config.partitions,
            run: self.run,
            suspect: 0,
        }
    }

    async fn declare_the_end(&self) -> Result<(), Error> {
        self.broker.swap(&self.broker.key(END), self.run, self.id.clone()).await.map(drop)
    }

    /// Crawls until something ends it, then commits and gives back all that it holds. Returns
    /// whether the whole crawl is over.
    async fn take_part(
        self: &Rc<Self>,
        membership: Membership,
        most_held: u32,
        orders: mpsc::Receiver<Command>,
    ) -> Result<bool, Error> {
        let (handle, runtime) = (self.runtime.handle(), Arc::clone(&self.runtime));
        let patience = self.runtime.options().fetch.max_outage.max(self.shared_config.lease);
        self.broker.patience.set(patience);
        let dir = self.node_dir.dir().clone();
        let engine = spawn_blocking(move || runtime.run(&dir, orders));
        let node = Rc::clone(self);
        spawn_local(async move {
            // However many nodes there are, an inbox gets about forty messages a second.
            let round = || TICK.max(Duration::from_millis(25) * node.nodes.get());
            node.check(node.outbox.deliver(&node.broker, round).await);
        });
        let must_stop =
            || handle.is_stopping() || engine.is_finished() || self.failure.borrow().is_some();
        let ended = tokio::select! {
            failed = self.stay_listed() => failed,
            over = self.hold_a_share(membership, most_held) => over.map(|()| true),
            over = self.look_for_the_end() => over.map(|()| true),
            () = until(must_stop) => Ok(false),
        };
        let is_over = self.check(ended) == Some(true);
        handle.stop();
        self.leave(is_over).await;
        self.outbox.close();
        engine.await.map_err(|_| crawl::Error::WorkerCrashed)??;
        self.failure.take().map_or(Ok(is_over), Err)
    }

    /// Waits a while for every partition's last commit, and for its lease to be given back.
    async fn leave(&self, is_over: bool) {
        self.broker.patience.set(LEAVE_TIMEOUT);
        self.owners.borrow().values().for_each(|(owner, _)| owner.leave.notify_one());
        let leaving = async {
            self.check(self.broker.put(&self.broker.key(&node_key(&self.id)), "").await);
            until(|| self.owners.borrow().is_empty()).await;
        };
        let limit = if self.failure.borrow().is_some() { LEAVE_TIMEOUT / 5 } else { LEAVE_TIMEOUT };
        if timeout(limit, leaving).await.is_err() && !is_over {
            let cause = "the last commits were not acknowledged".to_owned();
            self.check::<()>(Err(Error::Unavailable {
                servers: self.broker.servers.clone(),
                cause,
            }));
        }
    }

    /// Ends only by failing.
    async fn stay_listed(&self) -> Result<bool, Error> {
        let key = self.broker.key(&node_key(&self.id));
        loop {
            self.broker.put(&key, Timestamp::now().to_string()).await?;
            sleep(renewal_interval(self.shared_config.lease)).await;
        }
    }

    async fn look_for_the_end(&self) -> Result<(), Error> {
        let mut detector = self.detector();
        loop {
            sleep(TICK).await;
            let owners = self
                .owners
                .borrow()
                .values()
                .map(|(it, _)| it.latest.borrow().clone())
                .collect::<Vec<_>>();
            let stats = sum(owners.iter().flatten().map(|commit| &commit.manifest.stats));
            self.runtime.handle().set_stats(&stats);
            let is_at_rest = owners.iter().flatten().all(|it| it.is_at_rest(Some(self.run)));
            if is_at_rest && detector.sees_the_end().await? {
                return self.declare_the_end().await;
            }
        }
    }

    /// Takes and gives back partitions as nodes come and go, until another node has seen the end.
    async fn hold_a_share(
        self: &Rc<Self>,
        mut membership: Membership,
        most_held: u32,
    ) -> Result<(), Error> {
        // Nodes that were started together find each other before any takes more than its share.
        sleep(TICK).await;
        loop {
            sleep(TICK).await;
            membership.refresh(&self.broker).await?;
            if membership.revision(END) != self.run {
                return Ok(());
            }
            if membership.revision(shared_config::KEY) > self.shared_config.revision {
                return Err(Error::setting("cluster", "another node has changed the settings"));
            }
            self.rebalance(&membership, most_held);
            membership.tidy(&self.broker).await?;
        }
    }

    fn rebalance(self: &Rc<Self>, membership: &Membership, most_held: u32) {
        let Some(rank) = membership.nodes().position(|node| node == self.id) else { return };
        let (nodes, partitions) =
            (membership.nodes().count() as u32, self.shared_config.partitions);
        let share = shares::share(rank as u32, nodes, partitions);
        let wanted = share.len().min(most_held as usize);
        if self.nodes.replace(nodes) != nodes {
            tracing::info!(
                event = "share",
                nodes,
                partitions = wanted,
                "Nodes    {nodes}; this one takes {wanted} of the {partitions} partitions"
            );
            if nodes * most_held < partitions {
                let needed = partitions.div_ceil(most_held);
                tracing::warn!("with this cluster.node_partitions the crawl needs {needed} nodes");
            }
        }
        let mut owners = self.owners.borrow_mut();
        let staying = owners.values_mut().filter(|(_, is_leaving)| !is_leaving);
        for (owner, is_leaving) in staying.skip(wanted) {
            *is_leaving = true;
            owner.leave.notify_one();
        }
        let in_turn = (share.start..partitions).chain(0..share.start);
        let free = in_turn.filter(|it| membership.is_free(*it) && !owners.contains_key(it));
        for partition in free.take(wanted.saturating_sub(owners.len())).collect::<Vec<_>>() {
            self.last_epoch.update(|epoch| epoch + 1);
            let owner = Rc::new(PartitionOwner::new(partition, self.last_epoch.get()));
            owners.insert(partition, (Rc::clone(&owner), false));
            let (node, revision) = (Rc::clone(self), membership.revision(&lease_key(partition)));
            spawn_local(async move {
                node.check(owner.serve(&node, revision).await);
                node.owners.borrow_mut().remove(&partition);
            });
        }
    }
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(TICK / 5).await;
    }
}

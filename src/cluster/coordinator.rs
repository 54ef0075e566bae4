use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::{sleep, timeout};

use super::lease::renewal_interval;
use super::membership::{END, Membership, lease_key, node_key};
use super::owner::PartitionOwner;
use super::partition_set::Command;
use super::session::Session;
use super::snapshot::sum;
use super::{Error, shared_config, shares};
use crate::crawl;

/// Between two looks at the membership, or for the end.
const TICK: Duration = Duration::from_millis(100);
/// How long a node that stops waits for its last commits.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(15);

/// Decides which partitions a node owns, and when it stops.
pub struct Coordinator {
    session: Rc<Session>,
    /// Each with whether it has been asked to leave.
    owners: RefCell<BTreeMap<u32, (Rc<PartitionOwner>, bool)>>,
    last_epoch: Cell<u32>,
    nodes: Cell<u32>,
    failure: RefCell<Option<Error>>,
}

impl Coordinator {
    pub fn new(session: Rc<Session>) -> Rc<Self> {
        let (owners, last_epoch, nodes, failure) = Default::default();
        Rc::new(Self { session, owners, last_epoch, nodes, failure })
    }

    /// Stops the node with the first error of any of its tasks.
    fn check<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| _ = self.failure.borrow_mut().get_or_insert(error)).ok()
    }

    /// Crawls until something ends it, then commits and gives back all that it holds. Returns
    /// whether the whole crawl is over.
    pub async fn run(
        self: &Rc<Self>,
        membership: Membership,
        most_held: u32,
        orders: mpsc::Receiver<Command>,
    ) -> Result<bool, Error> {
        let (handle, runtime) = (self.session.runtime.handle(), Arc::clone(&self.session.runtime));
        let patience =
            self.session.runtime.options().fetch.max_outage.max(self.session.shared_config.lease);
        self.session.broker.patience.set(patience);
        let dir = self.session.node_dir.dir().clone();
        let engine = spawn_blocking(move || runtime.run(&dir, orders));
        let node = Rc::clone(self);
        spawn_local(async move {
            // However many nodes there are, an inbox gets about forty messages a second.
            let round = || TICK.max(Duration::from_millis(25) * node.nodes.get());
            node.check(node.session.outbox.deliver(&node.session.broker, round).await);
        });
        let must_stop =
            || handle.is_stopping() || engine.is_finished() || self.failure.borrow().is_some();
        let ended = tokio::select! {
            failed = self.send_heartbeats() => failed,
            over = self.keep_balanced(membership, most_held) => over.map(|()| true),
            over = self.await_end() => over.map(|()| true),
            () = until(must_stop) => Ok(false),
        };
        let is_over = self.check(ended) == Some(true);
        handle.stop();
        self.leave(is_over).await;
        self.session.outbox.close();
        engine.await.map_err(|_| crawl::Error::WorkerCrashed)??;
        self.failure.take().map_or(Ok(is_over), Err)
    }

    /// Waits a while for every partition's last commit, and for its lease to be given back.
    async fn leave(&self, is_over: bool) {
        self.session.broker.patience.set(LEAVE_TIMEOUT);
        self.owners.borrow().values().for_each(|(owner, _)| owner.leave.notify_one());
        let leaving = async {
            self.check(
                self.session
                    .broker
                    .put(&self.session.broker.key(&node_key(&self.session.id)), "")
                    .await,
            );
            until(|| self.owners.borrow().is_empty()).await;
        };
        let limit = if self.failure.borrow().is_some() { LEAVE_TIMEOUT / 5 } else { LEAVE_TIMEOUT };
        if timeout(limit, leaving).await.is_err() && !is_over {
            let cause = "the last commits were not acknowledged".to_owned();
            self.check::<()>(Err(Error::Unavailable {
                servers: self.session.broker.servers.clone(),
                cause,
            }));
        }
    }

    /// Ends only by failing.
    async fn send_heartbeats(&self) -> Result<bool, Error> {
        let key = self.session.broker.key(&node_key(&self.session.id));
        loop {
            self.session.broker.put(&key, Timestamp::now().to_string()).await?;
            sleep(renewal_interval(self.session.shared_config.lease)).await;
        }
    }

    async fn await_end(&self) -> Result<(), Error> {
        let mut detector = self.session.detector();
        loop {
            sleep(TICK).await;
            let owners = self
                .owners
                .borrow()
                .values()
                .map(|(it, _)| it.latest.borrow().clone())
                .collect::<Vec<_>>();
            let stats = sum(owners.iter().flatten().map(|commit| &commit.manifest.stats));
            self.session.runtime.handle().set_stats(&stats);
            let is_at_rest =
                owners.iter().flatten().all(|it| it.is_at_rest(Some(self.session.run)));
            if is_at_rest && detector.is_over().await? {
                return self.session.declare_end().await;
            }
        }
    }

    /// Takes and gives back partitions as nodes come and go, until another node has seen the end.
    async fn keep_balanced(
        self: &Rc<Self>,
        mut membership: Membership,
        most_held: u32,
    ) -> Result<(), Error> {
        // Nodes that were started together find each other before any takes more than its share.
        sleep(TICK).await;
        loop {
            sleep(TICK).await;
            membership.refresh(&self.session.broker).await?;
            if membership.revision(END) != self.session.run {
                return Ok(());
            }
            if membership.revision(shared_config::KEY) > self.session.shared_config.revision {
                return Err(Error::setting("cluster", "another node has changed the settings"));
            }
            self.rebalance(&membership, most_held);
            membership.tidy(&self.session.broker).await?;
        }
    }

    fn rebalance(self: &Rc<Self>, membership: &Membership, most_held: u32) {
        let Some(rank) = membership.nodes().position(|node| node == self.session.id) else {
            return;
        };
        let (nodes, partitions) =
            (membership.nodes().count() as u32, self.session.shared_config.partitions);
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
                node.check(owner.serve(&node.session, revision).await);
                node.owners.borrow_mut().remove(&partition);
            });
        }
    }
}

pub async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(TICK / 5).await;
    }
}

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
use super::charter::{self, Charter, random};
use super::home::Home;
use super::lease::renewal_interval;
use super::post::Post;
use super::roster::{END, Roster, lease_key, node_key};
use super::survey::{Lookout, Survey, sum};
use super::tenure::Tenure;
use super::{ClusterOptions, Error, connection, links, shares};
use crate::crawl::node::{Command, SeedList, Station};
use crate::crawl::{self, Handle, Options, Seeds, Status, Summary};
use crate::layout::CrawlDir;

/// Between two looks at the roster, or for the end.
const TICK: Duration = Duration::from_millis(100);
/// How long a node that stops waits for its last commits.
const FAREWELL: Duration = Duration::from_secs(15);

/// One machine's part in a crawl that several share.
pub struct Node {
    station: Station,
    cluster: ClusterOptions,
    home: Home,
    joined: Option<Box<dyn FnOnce() + Send>>,
}

/// What a node's tasks share.
pub(super) struct Shared {
    pub id: String,
    /// The revision of the `end` key when this node joined. The run is over when it changes.
    pub run: u64,
    pub broker: Broker,
    pub charter: Charter,
    pub home: Home,
    pub station: Arc<Station>,
    pub seeds: Arc<SeedList>,
    pub post: Arc<Post>,
    /// These bound the memory of messages on their way.
    pub restoring: Semaphore,
    pub committing: Semaphore,
    pub letters: Arc<Semaphore>,
    commands: mpsc::Sender<Command>,
    /// Each with whether it has been asked to leave.
    tenures: RefCell<BTreeMap<u32, (Rc<Tenure>, bool)>>,
    last_tag: Cell<u32>,
    nodes: Cell<u32>,
    last_loss: Cell<Option<Instant>>,
    failure: RefCell<Option<Error>>,
}

impl Node {
    /// Checks the settings and takes the node's directory, `options.directory`.
    pub fn open(options: Options, cluster: ClusterOptions) -> Result<Self, Error> {
        cluster.check()?;
        charter::refuse_limits(&options)?;
        let station = Station::new(options, cluster.partitions, cluster.most_held())?;
        let home = Home::claim(&station.options().directory)?;
        Ok(Self { station, cluster, home, joined: None })
    }

    /// Its figures are those of the partitions that this node holds.
    pub fn handle(&self) -> Handle {
        self.station.handle().clone()
    }

    pub(crate) fn dir(&self) -> &CrawlDir {
        self.home.dir()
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
        let unjoined = || summary(Survey(Vec::new()).stats(Status::Interrupted), false);
        let Some(seeds) = self.station.read_seeds(self.home.dir(), seeds)? else {
            return Ok(unjoined());
        };
        connection::block_on(async {
            let (most_held, (commands, orders)) = (self.cluster.most_held(), mpsc::channel());
            let (node, roster) = tokio::select! {
                joined = self.join(seeds, commands) => joined?,
                () = until(|| handle.is_stopping()) => return Ok(unjoined()),
            };
            let was_over = node.lookout().sees_the_end().await?;
            let is_over = was_over || node.take_part(roster, most_held, orders).await?;
            if was_over {
                node.declare_the_end().await?;
            }
            let survey = Survey::take(&node.broker, node.charter.partitions).await?;
            let status = if is_over { survey.ending() } else { Status::Interrupted };
            Ok(summary(survey.stats(status), was_over && status == Status::Finished))
        })
    }

    async fn join(
        self,
        seeds: SeedList,
        commands: mpsc::Sender<Command>,
    ) -> Result<(Rc<Shared>, Roster), Error> {
        let Self { mut station, cluster, home, joined } = self;
        let broker = Broker::connect(&cluster).await?;
        let scope = &station.options().scope;
        if links::longest_url(broker.message_limit(), scope.max_redirects + 1)
            <= scope.max_url_length
        {
            let cause = "URLs this long do not fit a message; raise the server's max_payload";
            return Err(Error::setting("scope.max_url_length", cause));
        }
        let replicas = cluster.replicas.unwrap_or(if broker.is_clustered() { 3 } else { 1 });
        let charter =
            Charter::propose(&station, &cluster, &seeds)?.ratify(&broker, replicas).await?;
        home.bind(charter.hash_seed)?;
        station.set_hash_seed(charter.hash_seed);
        joined.into_iter().for_each(|notify| notify());
        let roster = Roster::read(&broker, charter.lease).await?;
        let node = Shared {
            id: format!("{:016x}", random()?),
            run: roster.revision(END),
            post: Arc::new(Post::new(charter.partitions, broker.message_limit())),
            station: Arc::new(station),
            seeds: Arc::new(seeds),
            restoring: Semaphore::new(4),
            committing: Semaphore::new(8),
            letters: Arc::new(Semaphore::new(48)),
            tenures: RefCell::default(),
            last_tag: Cell::new(0),
            nodes: Cell::new(0),
            last_loss: Cell::new(None),
            failure: RefCell::new(None),
            broker,
            charter,
            home,
            commands,
        };
        Ok((Rc::new(node), roster))
    }
}

impl Shared {
    pub fn command(&self, command: Command) {
        // A loop that has ended drops the command, and with it whatever waits on it.
        _ = self.commands.send(command);
        self.station.handle().wake();
    }

    pub fn note_lost_lease(&self) {
        let before = self.last_loss.replace(Some(Instant::now()));
        if before.is_none_or(|before| before.elapsed() > self.charter.lease) {
            tracing::warn!("a lease was lost; its partition goes on from its last commit");
        }
    }

    /// Stops the node with the first error of any of its tasks.
    fn check<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| _ = self.failure.borrow_mut().get_or_insert(error)).ok()
    }

    fn lookout(&self) -> Lookout<'_> {
        Lookout {
            broker: &self.broker,
            partitions: self.charter.partitions,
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
        roster: Roster,
        most_held: u32,
        orders: mpsc::Receiver<Command>,
    ) -> Result<bool, Error> {
        let (handle, station) = (self.station.handle(), Arc::clone(&self.station));
        let patience = self.station.options().fetch.max_outage.max(self.charter.lease);
        self.broker.patience.set(patience);
        let dir = self.home.dir().clone();
        let engine = spawn_blocking(move || station.run(&dir, orders));
        let node = Rc::clone(self);
        spawn_local(async move {
            // However many nodes there are, an inbox gets about forty messages a second.
            let round = || TICK.max(Duration::from_millis(25) * node.nodes.get());
            node.check(node.post.deliver(&node.broker, round).await);
        });
        let must_stop =
            || handle.is_stopping() || engine.is_finished() || self.failure.borrow().is_some();
        let ended = tokio::select! {
            failed = self.stay_listed() => failed,
            over = self.hold_a_share(roster, most_held) => over.map(|()| true),
            over = self.look_for_the_end() => over.map(|()| true),
            () = until(must_stop) => Ok(false),
        };
        let is_over = self.check(ended) == Some(true);
        handle.stop();
        self.leave(is_over).await;
        self.post.close();
        engine.await.map_err(|_| crawl::Error::WorkerCrashed)??;
        self.failure.take().map_or(Ok(is_over), Err)
    }

    /// Waits a while for every partition's last commit, and for its lease to be given back.
    async fn leave(&self, is_over: bool) {
        self.broker.patience.set(FAREWELL);
        self.tenures.borrow().values().for_each(|(tenure, _)| tenure.leave.notify_one());
        let farewell = async {
            self.check(self.broker.put(&self.broker.key(&node_key(&self.id)), "").await);
            until(|| self.tenures.borrow().is_empty()).await;
        };
        let limit = if self.failure.borrow().is_some() { FAREWELL / 5 } else { FAREWELL };
        if timeout(limit, farewell).await.is_err() && !is_over {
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
            sleep(renewal_interval(self.charter.lease)).await;
        }
    }

    async fn look_for_the_end(&self) -> Result<(), Error> {
        let mut lookout = self.lookout();
        loop {
            sleep(TICK).await;
            let tenures = self
                .tenures
                .borrow()
                .values()
                .map(|(it, _)| it.latest.borrow().clone())
                .collect::<Vec<_>>();
            let stats = sum(tenures.iter().flatten().map(|commit| &commit.manifest.stats));
            self.station.handle().set_stats(&stats);
            let is_at_rest = tenures.iter().flatten().all(|it| it.is_at_rest(Some(self.run)));
            if is_at_rest && lookout.sees_the_end().await? {
                return self.declare_the_end().await;
            }
        }
    }

    /// Takes and gives back partitions as nodes come and go, until another node has seen the end.
    async fn hold_a_share(
        self: &Rc<Self>,
        mut roster: Roster,
        most_held: u32,
    ) -> Result<(), Error> {
        // Nodes that were started together find each other before any takes more than its share.
        sleep(TICK).await;
        loop {
            sleep(TICK).await;
            roster.refresh(&self.broker).await?;
            if roster.revision(END) != self.run {
                return Ok(());
            }
            if roster.revision(charter::KEY) > self.charter.revision {
                return Err(Error::setting("cluster", "another node has changed the settings"));
            }
            self.rebalance(&roster, most_held);
            roster.tidy(&self.broker).await?;
        }
    }

    fn rebalance(self: &Rc<Self>, roster: &Roster, most_held: u32) {
        let Some(rank) = roster.nodes().position(|node| node == self.id) else { return };
        let (nodes, partitions) = (roster.nodes().count() as u32, self.charter.partitions);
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
        let mut tenures = self.tenures.borrow_mut();
        let staying = tenures.values_mut().filter(|(_, is_leaving)| !is_leaving);
        for (tenure, is_leaving) in staying.skip(wanted) {
            *is_leaving = true;
            tenure.leave.notify_one();
        }
        let in_turn = (share.start..partitions).chain(0..share.start);
        let free = in_turn.filter(|it| roster.is_free(*it) && !tenures.contains_key(it));
        for partition in free.take(wanted.saturating_sub(tenures.len())).collect::<Vec<_>>() {
            self.last_tag.update(|tag| tag + 1);
            let tenure = Rc::new(Tenure::new(partition, self.last_tag.get()));
            tenures.insert(partition, (Rc::clone(&tenure), false));
            let (node, revision) = (Rc::clone(self), roster.revision(&lease_key(partition)));
            spawn_local(async move {
                node.check(tenure.serve(&node, revision).await);
                node.tenures.borrow_mut().remove(&partition);
            });
        }
    }
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(TICK / 5).await;
    }
}

use std::cell::Cell;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use tokio::sync::Semaphore;

use super::Error;
use super::broker::Broker;
use super::membership::END;
use super::node_dir::NodeDir;
use super::outbox::Outbox;
use super::partition_set::Command;
use super::runtime::NodeRuntime;
use super::seed_list::SeedList;
use super::shared_config::SharedConfig;
use super::snapshot::TerminationDetector;

/// What a node's tasks share, once it has joined a crawl.
pub struct Session {
    pub id: String,
    /// The revision of the `end` key when this node joined. The run is over when it changes.
    pub run: u64,
    pub broker: Broker,
    pub shared_config: SharedConfig,
    pub node_dir: NodeDir,
    pub runtime: Arc<NodeRuntime>,
    pub seeds: Arc<SeedList>,
    pub outbox: Arc<Outbox>,
    /// These three bound the memory of messages on their way.
    pub restoring: Semaphore,
    pub committing: Semaphore,
    pub link_batches: Arc<Semaphore>,
    pub commands: mpsc::Sender<Command>,
    pub last_loss: Cell<Option<Instant>>,
}

impl Session {
    pub fn command(&self, command: Command) {
        // A loop that has ended drops the command, and with it whatever waits on it.
        _ = self.commands.send(command);
        self.runtime.handle().wake();
    }

    /// Warns at most once in the length of a lease.
    pub fn note_lost_lease(&self) {
        let before = self.last_loss.replace(Some(Instant::now()));
        if before.is_none_or(|before| before.elapsed() > self.shared_config.lease) {
            tracing::warn!("a lease was lost; its partition goes on from its last commit");
        }
    }

    pub fn detector(&self) -> TerminationDetector<'_> {
        TerminationDetector {
            broker: &self.broker,
            partitions: self.shared_config.partitions,
            run: self.run,
            suspect: 0,
        }
    }

    /// Tells the other nodes that the run is over.
    pub async fn declare_end(&self) -> Result<(), Error> {
        self.broker.swap(&self.broker.key(END), self.run, self.id.clone()).await.map(drop)
    }
}

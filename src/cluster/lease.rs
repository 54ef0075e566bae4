use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::Error;
use super::broker::{Broker, Place};
use super::deadline::LeaseDeadline;
use super::membership::lease_key;

/// How often a node renews what it holds.
pub fn renewal_interval(lease: Duration) -> Duration {
    lease / 5
}

/// How long after asking for a lease its holder may act. Others wait the whole lease from a later
/// moment; the rest is for requests on their way and for clocks that run apart.
fn term(lease: Duration) -> Duration {
    lease - lease / 5
}

/// The right to fetch for one partition.
pub struct Lease<'a> {
    broker: &'a Broker,
    key: Place,
    holder: String,
    length: Duration,
    revision: u64,
    pub deadline: LeaseDeadline,
}

impl<'a> Lease<'a> {
    /// Takes a lease that was free or expired at `revision`, unless it has changed since.
    /// `holder` is never used twice.
    pub async fn take(
        broker: &'a Broker,
        partition: u32,
        revision: u64,
        holder: String,
        length: Duration,
    ) -> Result<Option<Self>, Error> {
        let key = broker.key(&lease_key(partition));
        let deadline = LeaseDeadline::until(Instant::now() + term(length));
        let taken = broker.swap(&key, revision, holder.clone()).await?;
        Ok(taken.map(|revision| Self { broker, key, holder, length, revision, deadline }))
    }

    /// Renews the lease until another node has it.
    pub async fn keep(&mut self) -> Result<(), Error> {
        loop {
            sleep(renewal_interval(self.length)).await;
            let asked = Instant::now();
            match self.broker.swap(&self.key, self.revision, self.holder.clone()).await? {
                Some(revision) => self.revision = revision,
                None => return Ok(()),
            }
            self.deadline.move_to(asked + term(self.length));
        }
    }

    /// Spares the next owner the wait. The deadline must have passed.
    pub async fn give_back(self) -> Result<(), Error> {
        // A renewal that was cut short may have been stored.
        let latest = self.broker.read(&self.key, None).await?;
        if let Some(own) = latest.filter(|latest| latest.payload == self.holder) {
            self.broker.swap(&self.key, own.sequence, "").await?;
        }
        Ok(())
    }
}

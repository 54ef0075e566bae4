use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::error::Error;
use super::options::{Seed, Seeds};

const BATCH: usize = 512;
const BATCH_BYTES: usize = 64 << 10;

/// Seeds in batches, read on a thread of their own so that a silent pipe cannot block a stop.
pub struct SeedFeed {
    batches: Receiver<io::Result<Vec<Seed>>>,
    /// Kept until it has been admitted, so that a rebuild in between loses none.
    pub current: Vec<Seed>,
    pub any_given: bool,
}

impl SeedFeed {
    pub fn start(mut seeds: Seeds) -> Result<Self, Error> {
        let (sender, batches) = sync_channel(2);
        let read = move || {
            loop {
                let batch = next_batch(&mut seeds);
                let is_last = batch.as_ref().map_or(true, Vec::is_empty);
                if sender.send(batch).is_err() || is_last {
                    return;
                }
            }
        };
        std::thread::Builder::new().name("seeds".into()).spawn(read).map_err(Error::Thread)?;
        Ok(Self { batches, current: Vec::new(), any_given: false })
    }

    /// Fills `current` if it is empty and a batch comes soon. Returns false at the end.
    pub fn advance(&mut self) -> Result<bool, Error> {
        if self.current.is_empty() {
            match self.batches.recv_timeout(Duration::from_millis(100)) {
                Ok(batch) => self.current = batch.map_err(Error::Seeds)?,
                Err(RecvTimeoutError::Timeout) => return Ok(true),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
        self.any_given |= !self.current.is_empty();
        Ok(!self.current.is_empty())
    }
}

fn next_batch(seeds: &mut Seeds) -> io::Result<Vec<Seed>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH && bytes < BATCH_BYTES {
        let Some(seed) = seeds.next().transpose()? else { break };
        bytes += seed.url.as_str().len();
        batch.push(seed);
    }
    Ok(batch)
}

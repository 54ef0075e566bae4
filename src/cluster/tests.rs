//! The two guards against a former owner, on a real server. Whole crawls seldom reach them, because a node's own
//! clock stops it first.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::broker::Broker;
use super::connection::block_on;
use super::deadline::LeaseDeadline;
use super::lease::Lease;
use super::log::{Commit, Log};
use super::membership::lease_key;
use super::uplink::InboxState;
use super::{ClusterOptions, Error};
use crate::fetch::Secret;
use crate::layout::{CrawlDir, Manifest};

const LONG: Duration = Duration::from_secs(600);

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn with_broker(test: impl AsyncFnOnce(&Broker) -> Result<(), Error>) {
    let store = tempfile::tempdir().unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = Command::new("nats-server");
    command.args(["-js", "-a", "127.0.0.1", "-p", &port, "-sd"]).arg(store.path());
    let _server = Server(command.stderr(Stdio::null()).spawn().unwrap());
    let urls = vec![Secret::new(format!("nats://127.0.0.1:{port}"))];
    let options = ClusterOptions { urls, name: "test".into(), ..ClusterOptions::default() };
    let deadline = Instant::now() + LONG / 10;
    let run = async {
        loop {
            match Broker::connect(&options).await {
                Err(_) if Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                broker => return test(&broker?).await,
            }
        }
    };
    block_on(run).unwrap();
}

#[test]
#[ignore = "needs nats-server"]
fn a_former_owner_cannot_commit_after_a_claim() {
    with_broker(async |broker| {
        broker.create_stream(broker.log(0, "*"), 1).await?;
        let (log, deadline) =
            (Log { broker, partition: 0 }, LeaseDeadline::until(Instant::now() + LONG));
        let commit = async |inbox, last| {
            let (inbox_state, manifest) =
                (InboxState { inbox, is_idle: false }, Manifest::default());
            let commit = Commit { run: 0, inbox_state, manifest, sequence: 0 };
            log.commit(&CrawlDir::named("unused".as_ref()), &commit.manifest, &commit, last).await
        };
        assert_eq!(log.claim("old", &deadline).await?, Some(1));
        // The second time is a repeat after a lost acknowledgement.
        assert_eq!([commit(7, 1).await?, commit(7, 1).await?], [Some(2); 2]);
        assert_eq!(log.claim("new", &deadline).await?, Some(3));
        assert_eq!(commit(8, 2).await?, None);
        assert_eq!(log.claim("old", &LeaseDeadline::until(Instant::now())).await?, None);
        assert_eq!(log.last_commit().await?.unwrap().inbox_state.inbox, 7);
        assert_eq!(commit(9, 3).await?, Some(4));
        Ok(())
    });
}

#[test]
#[ignore = "needs nats-server"]
fn a_lease_has_one_holder() {
    with_broker(async |broker| {
        broker.create_bucket(1).await?;
        let length = Duration::from_secs(1);
        let take = async |revision, holder: &str| {
            Lease::take(broker, 0, revision, holder.into(), length).await
        };
        let mut first = take(0, "first").await?.unwrap();
        assert!(take(0, "late").await?.is_none());
        assert!(take(1, "next").await?.is_some());
        first.keep().await?;
        first.give_back().await?;
        assert_eq!(broker.read(&broker.key(&lease_key(0)), None).await?.unwrap().payload, "next");
        Ok(())
    });
}

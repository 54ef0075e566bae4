//! Tells a lost network from servers that are down.

use std::io::ErrorKind::{AddrNotAvailable, ConnectionRefused, NetworkDown, NetworkUnreachable};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::probe::Probe;

/// The addresses that are remembered.
const PEERS: usize = 4;
/// An answer shows for this long that the network is there.
const ANSWER_LASTS: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, Default)]
struct Answers {
    /// Each at an address of its own, the latest last.
    peers: Vec<SocketAddr>,
    latest: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct RouteCheck {
    answers: Mutex<Answers>,
    probe: Probe<()>,
}

impl RouteCheck {
    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record_answer(&self, peer: SocketAddr, now: Instant) {
        let Answers { peers, latest } = &mut *self.answers();
        *latest = Some(now);
        if peers.last() != Some(&peer) {
            peers.retain(|known| known.ip() != peer.ip());
            peers.drain(..peers.len().saturating_sub(PEERS - 1));
            peers.push(peer);
        }
    }

    /// Whether this machine has no route to the last server that answered. After a failure that
    /// `is_silent`, also whether all of two or more addresses that answered have fallen silent.
    pub async fn is_lost(&self, is_silent: bool) -> bool {
        let (peers, latest) = {
            let answers = self.answers();
            (answers.peers.clone(), answers.latest)
        };
        if peers.last().is_some_and(|&peer| has_no_route(peer)) {
            return true;
        }
        let is_quiet = latest.is_some_and(|latest| latest.elapsed() > ANSWER_LASTS);
        is_silent && is_quiet && peers.len() > 1 && self.probe.run(reach_any(peers)).await.is_some()
    }
}

fn has_no_route(peer: SocketAddr) -> bool {
    let any: IpAddr =
        if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    // Connecting a UDP socket sends nothing.
    let connected = UdpSocket::bind((any, 0)).and_then(|socket| socket.connect(peer));
    connected
        .is_err_and(|e| matches!(e.kind(), NetworkUnreachable | NetworkDown | AddrNotAvailable))
}

/// `Some` if no peer takes or refuses a connection.
async fn reach_any(peers: Vec<SocketAddr>) -> Option<()> {
    let connect = |peer| timeout(CONNECT_TIMEOUT, TcpStream::connect(peer));
    let mut attempts: JoinSet<_> = peers.into_iter().map(connect).collect();
    while let Some(attempt) = attempts.join_next().await {
        if let Ok(Ok(answer)) = attempt
            && answer.err().is_none_or(|error| error.kind() == ConnectionRefused)
        {
            return None;
        }
    }
    Some(())
}

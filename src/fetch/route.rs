use std::io::ErrorKind::{AddrNotAvailable, NetworkDown, NetworkUnreachable};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::sync::{Mutex, PoisonError};

/// Tells whether this machine has lost its route to the last server that answered.
#[derive(Debug, Default)]
pub struct RouteCheck {
    last_peer: Mutex<Option<IpAddr>>,
}

impl RouteCheck {
    pub fn record_answer(&self, peer: IpAddr) {
        *self.last_peer.lock().unwrap_or_else(PoisonError::into_inner) = Some(peer);
    }

    pub fn is_lost(&self) -> bool {
        let Some(peer) = *self.last_peer.lock().unwrap_or_else(PoisonError::into_inner) else {
            return false;
        };
        let any: IpAddr = if peer.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        // Connecting a UDP socket sends nothing.
        let connected = UdpSocket::bind((any, 0)).and_then(|socket| socket.connect((peer, 80)));
        connected
            .is_err_and(|e| matches!(e.kind(), NetworkUnreachable | NetworkDown | AddrNotAvailable))
    }
}

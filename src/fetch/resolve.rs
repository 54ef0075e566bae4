use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;

/// Turns a host name into addresses. It may block; it is called on a bounded pool of threads.
pub type Resolver = Arc<dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync>;

/// Resolves as every other program on the machine does.
pub fn system_resolver() -> Resolver {
    Arc::new(|name| Ok((name, 0).to_socket_addrs()?.map(|found| found.ip()).collect()))
}

/// Whether this machine has a route to `address`. Connecting a UDP socket sends nothing.
pub fn has_route(address: IpAddr) -> bool {
    use io::ErrorKind::{AddrNotAvailable, NetworkDown, NetworkUnreachable};
    let any: IpAddr =
        if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let connected = UdpSocket::bind((any, 0)).and_then(|socket| socket.connect((address, 80)));
    !connected
        .is_err_and(|e| matches!(e.kind(), NetworkUnreachable | NetworkDown | AddrNotAvailable))
}

//! Gives each host an address that only this machine can reach.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener};

use socket2::{Domain, Socket, Type};

/// What fits in 127.0.0.0/8, with room to spare.
pub(super) const MAX_HOSTS: u64 = 16_000_000;

pub(super) enum Hosts {
    /// Consecutive addresses from 127.0.0.1, on one port.
    Addresses { count: u64, port: u16 },
    /// Ports of 127.0.0.1.
    Ports(Vec<u16>),
}

impl Hosts {
    pub fn count(&self) -> u64 {
        match self {
            Self::Addresses { count, .. } => *count,
            Self::Ports(ports) => ports.len() as u64,
        }
    }

    pub fn address(&self, host: u64) -> SocketAddrV4 {
        match self {
            Self::Addresses { port, .. } => {
                SocketAddrV4::new((Ipv4Addr::LOCALHOST.to_bits() + host as u32).into(), *port)
            }
            Self::Ports(ports) => SocketAddrV4::new(Ipv4Addr::LOCALHOST, ports[host as usize]),
        }
    }

    /// The host that a connection to `address` asks for.
    pub fn at(&self, address: SocketAddr) -> Option<u64> {
        let SocketAddr::V4(address) = address else { return None };
        match self {
            Self::Addresses { count, .. } => {
                let host = address.ip().to_bits().checked_sub(Ipv4Addr::LOCALHOST.to_bits())?;
                Some(u64::from(host)).filter(|host| host < count)
            }
            Self::Ports(ports) => {
                ports.iter().position(|&port| port == address.port()).map(|host| host as u64)
            }
        }
    }
}

/// Listens for `count` hosts, the first of them on 127.0.0.1 and `port`.
pub(super) fn bind(count: u64, port: u16) -> io::Result<(Hosts, Vec<TcpListener>)> {
    // Linux routes all of 127.0.0.0/8 to `lo`. Tying the socket to that device keeps the
    // wildcard address from accepting anything that comes from outside.
    #[cfg(target_os = "linux")]
    if count > 1 {
        let socket = socket()?;
        socket.bind_device(Some(b"lo"))?;
        let listener = listen(socket, Ipv4Addr::UNSPECIFIED, port)?;
        let port = listener.local_addr()?.port();
        return Ok((Hosts::Addresses { count, port }, vec![listener]));
    }
    let listeners = (0..count)
        .map(|host| listen(socket()?, Ipv4Addr::LOCALHOST, if host == 0 { port } else { 0 }))
        .collect::<io::Result<Vec<_>>>()?;
    let ports = listeners.iter().map(|listener| Ok(listener.local_addr()?.port()));
    Ok((Hosts::Ports(ports.collect::<io::Result<_>>()?), listeners))
}

fn socket() -> io::Result<Socket> {
    Socket::new(Domain::IPV4, Type::STREAM, None)
}

fn listen(socket: Socket, ip: Ipv4Addr, port: u16) -> io::Result<TcpListener> {
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    // Accepted connections inherit this.
    socket.set_tcp_nodelay(true)?;
    socket.bind(&SocketAddrV4::new(ip, port).into())?;
    socket.listen(8192)?;
    Ok(socket.into())
}

//! Gives each host an address that only this machine can reach.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use socket2::{Domain, Socket, Type};

use super::HostKind;
use super::network::NamedHosts;
use super::site::write_number;

/// What fits in 127.0.0.0/8, with room to spare.
pub(super) const MAX_HOSTS: u64 = 16_000_000;

pub(super) enum Hosts {
    /// Consecutive addresses from 127.0.0.1, on one port.
    Addresses {
        count: u64,
        port: u16,
    },
    /// Ports of 127.0.0.1.
    Ports(Vec<u16>),
    Named(Arc<NamedHosts>),
}

impl Hosts {
    pub fn count(&self) -> u64 {
        match self {
            Self::Addresses { count, .. } => *count,
            Self::Ports(ports) => ports.len() as u64,
            Self::Named(hosts) => hosts.count(),
        }
    }

    pub fn kind(&self, host: u64) -> HostKind {
        match self {
            Self::Named(hosts) => hosts.kind(host),
            _ => HostKind::Healthy,
        }
    }

    /// Writes the name or address that stands in the host's URLs.
    pub fn write_name(&self, host: u64, out: &mut Vec<u8>) {
        let offset = match self {
            Self::Addresses { .. } => host as u32,
            Self::Ports(_) => 0,
            Self::Named(_) => return out.extend(NamedHosts::name(host).bytes()),
        };
        for octet in (Ipv4Addr::LOCALHOST.to_bits() + offset).to_be_bytes() {
            write_number(octet.into(), out);
            out.push(b'.');
        }
        out.pop();
    }

    pub fn port(&self, host: u64) -> u16 {
        match self {
            Self::Addresses { port, .. } => *port,
            Self::Ports(ports) => ports[host as usize],
            Self::Named(hosts) => hosts.port(host),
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
            Self::Named(hosts) => hosts.at((*address.ip()).into()),
        }
    }
}

/// Listens for `count` hosts, the first of them on 127.0.0.1 and `port`.
pub(super) fn bind(count: u64, port: u16) -> io::Result<(Hosts, Vec<TcpListener>)> {
    if cfg!(target_os = "linux") && count > 1 {
        let listener = listen(socket_on_lo(Domain::IPV4)?, (Ipv4Addr::UNSPECIFIED, port).into())?;
        let port = listener.local_addr()?.port();
        return Ok((Hosts::Addresses { count, port }, vec![listener]));
    }
    let listeners = (0..count)
        .map(|host| {
            let address = (Ipv4Addr::LOCALHOST, if host == 0 { port } else { 0 });
            listen(Socket::new(Domain::IPV4, Type::STREAM, None)?, address.into())
        })
        .collect::<io::Result<Vec<_>>>()?;
    let ports = listeners.iter().map(|listener| Ok(listener.local_addr()?.port()));
    Ok((Hosts::Ports(ports.collect::<io::Result<_>>()?), listeners))
}

/// Linux routes all of 127.0.0.0/8 to `lo`. Tying a socket to that device keeps the wildcard
/// address from accepting anything that comes from outside.
#[cfg(target_os = "linux")]
pub(super) fn socket_on_lo(domain: Domain) -> io::Result<Socket> {
    let socket = Socket::new(domain, Type::STREAM, None)?;
    socket.bind_device(Some(b"lo"))?;
    Ok(socket)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn socket_on_lo(_: Domain) -> io::Result<Socket> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "an address for each host needs Linux"))
}

pub(super) fn listen(socket: Socket, address: SocketAddr) -> io::Result<TcpListener> {
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    // Accepted connections inherit this.
    socket.set_tcp_nodelay(true)?;
    socket.bind(&address.into())?;
    socket.listen(65_535)?;
    Ok(socket.into())
}

//! The names, addresses and sockets of a rough web.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::process::Command;

use socket2::{Domain, SockRef, Socket, Type};

use super::hosts::{listen, socket_on_lo};
use super::{HostKind, RoughOptions};

/// What fits below [`DROPPED`], with room to spare.
pub(super) const MAX_NAMED_HOSTS: u64 = 8_000_000;
/// Packets to an IPv4 address with this bit are dropped.
const DROPPED: u32 = 1 << 23;
const PUBLIC_V4: Ipv4Addr = Ipv4Addr::new(11, 1, 0, 1);
const PUBLIC_V6: Ipv6Addr = Ipv6Addr::new(0x2a00, 0xdead, 1, 0, 0, 0, 0, 0);
const DEAD_IPV6_ADDRESSES: u32 = 8;
/// About 20,000 queries, if `net.core.rmem_max` allows it.
const QUERY_BUFFER_BYTES: usize = 8 << 20;

/// The routes must hold [`PUBLIC_V4`] and [`PUBLIC_V6`].
const SET_UP_NAMESPACE: &str = r#"set -e
ip link set lo up
ip address add 11.0.0.1/8 dev lo
ip address add 2a00:dead::1/128 dev lo nodad
ip route add local 2a00:dead::/32 dev lo
echo 65535 > /proc/sys/net/core/somaxconn
ulimit -n "$(ulimit -Hn)"
cover() { file=$(mktemp); echo "$2" > "$file"; mount --bind "$file" "$1"; rm "$file"; }
cover /etc/resolv.conf 'nameserver 127.0.0.1'
cover /etc/nsswitch.conf 'hosts: files dns'
exec "$@""#;

/// Where a rough web lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Network {
    /// On 127.0.0.0/8 and free ports, with no privileges. A client must be told of
    /// [`RoughWeb::name_server`](super::RoughWeb::name_server). IPv6 has one loopback address, so
    /// the other dead ones are IPv4-mapped.
    #[default]
    Loopback,
    /// On addresses that look public and on ports 53 and 80 or 443, so that every client's defaults
    /// apply. Only for a process started by [`in_namespace`], and for one web at a time.
    Namespace,
}

/// A command that runs `program` in new namespaces where [`Network::Namespace`] works. They have no
/// interface but `lo`. It needs `unshare`, `mount` and `ip`.
pub fn in_namespace(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("unshare");
    command.args(["-rnm", "sh", "-c", SET_UP_NAMESPACE, "sh"]).arg(program);
    command
}

/// Hosts named `site0.test`, `site1.test` and so on, each on its own address.
pub(super) struct NamedHosts {
    network: Network,
    kinds: Vec<HostKind>,
    port: u16,
    closed_port: u16,
    /// Bound and not listening, which keeps anyone else from taking `closed_port`.
    _closed: Socket,
}

pub(super) struct Sockets {
    pub listeners: Vec<TcpListener>,
    pub name_server: UdpSocket,
}

impl NamedHosts {
    pub fn bind(options: &RoughOptions, kinds: Vec<HostKind>) -> io::Result<(Self, Sockets)> {
        let (port, name_server_port) = match options.network {
            Network::Loopback => (options.web.port, 0),
            Network::Namespace => {
                check_namespace()?;
                (if options.web.tls { 443 } else { 80 }, 53)
            }
        };
        let socket = socket_on_lo(Domain::IPV4)?;
        drop_packets(&socket, Some(DROPPED))?;
        let mut listeners = vec![listen(socket, (Ipv4Addr::UNSPECIFIED, port).into())?];
        let port = listeners[0].local_addr()?.port();
        // Without IPv6 in the kernel, its addresses are dead already.
        if kinds.contains(&HostKind::DeadIpv6)
            && let Ok(socket) = socket_on_lo(Domain::IPV6)
        {
            socket.set_only_v6(true)?;
            drop_packets(&socket, None)?;
            listeners.push(listen(socket, (Ipv6Addr::UNSPECIFIED, port).into())?);
        }

        let closed = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        closed.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)).into())?;
        let closed_port = closed.local_addr()?.as_socket().map_or(0, |address| address.port());

        let name_server = UdpSocket::bind((Ipv4Addr::LOCALHOST, name_server_port))?;
        name_server.set_nonblocking(true)?;
        SockRef::from(&name_server).set_recv_buffer_size(QUERY_BUFFER_BYTES)?;
        let hosts = Self { network: options.network, kinds, port, closed_port, _closed: closed };
        Ok((hosts, Sockets { listeners, name_server }))
    }

    pub fn count(&self) -> u64 {
        self.kinds.len() as u64
    }

    pub fn kind(&self, host: u64) -> HostKind {
        self.kinds[host as usize]
    }

    pub fn name(host: u64) -> String {
        format!("site{host}.test")
    }

    /// The host that has `name`, which is in lower case and has no final dot.
    pub fn named(&self, name: &str) -> Option<u64> {
        let host = name.strip_prefix("site")?.strip_suffix(".test")?.parse().ok()?;
        (host < self.count() && Self::name(host) == name).then_some(host)
    }

    pub fn port(&self, host: u64) -> u16 {
        if self.kind(host) == HostKind::Refuses { self.closed_port } else { self.port }
    }

    pub fn ipv4(&self, host: u64) -> Ipv4Addr {
        let dropped = if self.kind(host) == HostKind::DropsPackets { DROPPED } else { 0 };
        ((self.first_ipv4() + host as u32) | dropped).into()
    }

    pub fn ipv6(&self, host: u64) -> impl Iterator<Item = Ipv6Addr> {
        let count = if self.kind(host) == HostKind::DeadIpv6 { DEAD_IPV6_ADDRESSES } else { 0 };
        (0..count).map(move |index| match (self.network, index) {
            (Network::Loopback, 0) => Ipv6Addr::LOCALHOST,
            (Network::Loopback, _) => {
                Ipv4Addr::from((self.first_ipv4() + index) | DROPPED).to_ipv6_mapped()
            }
            (Network::Namespace, _) => {
                (PUBLIC_V6.to_bits() + (u128::from(host) << 16) + u128::from(index) + 1).into()
            }
        })
    }

    /// The host that a connection to `address` asks for.
    pub fn at(&self, address: IpAddr) -> Option<u64> {
        let IpAddr::V4(address) = address else { return None };
        let host = address.to_bits().checked_sub(self.first_ipv4())?;
        Some(u64::from(host)).filter(|&host| host < self.count())
    }

    fn first_ipv4(&self) -> u32 {
        match self.network {
            Network::Loopback => Ipv4Addr::new(127, 1, 0, 1).to_bits(),
            Network::Namespace => PUBLIC_V4.to_bits(),
        }
    }
}

/// Anywhere else, the name server would send clients to other people's addresses.
fn check_namespace() -> io::Result<()> {
    let devices = std::fs::read_to_string("/proc/thread-self/net/dev")?;
    let mut names = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    if names.all(|name| name == "lo") && UdpSocket::bind((PUBLIC_V4, 0)).is_ok() {
        return Ok(());
    }
    Err(io::Error::other("`Network::Namespace` needs a process that `in_namespace` started"))
}

/// Makes a listener drop packets unanswered: all, or those to an IPv4 address that has `bit`.
#[cfg(target_os = "linux")]
fn drop_packets(socket: &Socket, bit: Option<u32>) -> io::Result<()> {
    use socket2::SockFilter;

    // Classic BPF, as in `linux/filter.h`.
    const LOAD_WORD: u16 = 0x20;
    const JUMP_IF_SET: u16 = 0x45;
    const RETURN: u16 = 0x06;
    const IP_HEADER: i32 = -0x10_0000;
    const DESTINATION: u32 = (IP_HEADER + 16).cast_unsigned();

    let keep_bytes = |count| SockFilter::new(RETURN, 0, 0, count);
    match bit {
        None => socket.attach_filter(&[keep_bytes(0)]),
        Some(bit) => socket.attach_filter(&[
            SockFilter::new(LOAD_WORD, 0, 0, DESTINATION),
            SockFilter::new(JUMP_IF_SET, 0, 1, bit),
            keep_bytes(0),
            keep_bytes(u32::MAX),
        ]),
    }
}

#[cfg(not(target_os = "linux"))]
fn drop_packets(_: &Socket, _: Option<u32>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

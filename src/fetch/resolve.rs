use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;

/// Turns a host name into addresses. It may block; it is called on a bounded pool of threads.
pub type Resolver = Arc<dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync>;

/// Resolves as every other program on the machine does.
pub fn system_resolver() -> Resolver {
    Arc::new(|name| Ok((name, 0).to_socket_addrs()?.map(|found| found.ip()).collect()))
}

use std::net::IpAddr;

use reqwest::header::HeaderMap;

use super::connection::ConnectionMode;
use crate::frontier::ConnectionSlot;

/// When a connection's host may next be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextUse {
    AtOnce,
    AfterDelay,
}

/// One GET.
#[derive(Debug)]
pub struct Request {
    pub url: String,
    /// The host's addresses that passed the guard. A request through a proxy needs none.
    pub addresses: Vec<IpAddr>,
    pub slot: ConnectionSlot,
    pub next_use: NextUse,
    pub mode: ConnectionMode,
    /// Headers for this host alone.
    pub secrets: Option<Box<HeaderMap>>,
}

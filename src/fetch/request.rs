use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::HeaderMap;

use super::connection::ConnectionMode;
use crate::frontier::ConnectionSlot;

/// When a connection's host may next be asked.
#[derive(Clone, Copy, Debug)]
pub struct NextUse {
    pub delay: Duration,
    /// The host has no other URL queued, so only this answer can give it one.
    pub is_doubtful: bool,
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

//! How each host behaves: its kind and its latency.

use std::io;
use std::time::Duration;

use super::prose::{fraction, mix};
use super::{RoughOptions, invalid};

/// What a host of a [`RoughWeb`](super::RoughWeb) does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HostKind {
    Healthy,
    /// Its name does not exist.
    NoSuchName,
    /// The name server never answers for it.
    LookupUnanswered,
    /// The name server answers SERVFAIL for it.
    LookupFails,
    /// Its URLs name a port where nothing listens.
    Refuses,
    /// Packets to its address are dropped.
    DropsPackets,
    /// Accepts a connection and says nothing, not even a TLS handshake.
    Silent,
    /// Serves robots.txt. After a page's last byte it sends a space every
    /// [`RoughOptions::drip_interval`], and never ends the body.
    Drips,
    /// Answers 403 from its request number [`RoughOptions::ban_from`] on.
    Bans,
    /// Healthy over IPv4, but has eight IPv6 addresses that drop packets.
    DeadIpv6,
    /// Its certificate is from an authority that nobody trusts.
    BadCertificate,
}

impl HostKind {
    /// The kinds from which a client that checks certificates gets no whole page.
    pub const DEAD: [Self; 8] = [
        Self::NoSuchName,
        Self::LookupUnanswered,
        Self::LookupFails,
        Self::Refuses,
        Self::DropsPackets,
        Self::Silent,
        Self::Drips,
        Self::BadCertificate,
    ];

    /// Whether every page of such a host can be fetched.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Healthy | Self::DeadIpv6)
    }
}

/// Each host's kind. A share is rounded to whole hosts, and the seed decides only which they are.
pub(super) fn assign_kinds(options: &RoughOptions) -> io::Result<Vec<HostKind>> {
    let shares = options.faults.iter().map(|&(_, share)| share);
    if !shares.clone().all(|share| share >= 0.0) || shares.sum::<f64>() > 1.0 + 1e-9 {
        return Err(invalid("the shares of faults must be 0 or more, and 1 at most together"));
    }
    let hosts = options.web.hosts as usize;
    let mut shuffled = Vec::from_iter(0..hosts);
    shuffled.sort_by_cached_key(|&host| mix(mix(options.seed) ^ host as u64));
    let mut shuffled = shuffled.into_iter();
    let mut kinds = vec![HostKind::Healthy; hosts];
    for &(kind, share) in &options.faults {
        if kind == HostKind::BadCertificate && !options.web.tls {
            return Err(invalid("only a web with `tls` can have bad certificates"));
        }
        let count = (share * hosts as f64).round() as usize;
        shuffled.by_ref().take(count).for_each(|host| kinds[host] = kind);
    }
    Ok(kinds)
}

/// The wait before each of a host's responses.
pub(super) fn latency(options: &RoughOptions, host: u64) -> Duration {
    let spread = options.max_latency.saturating_sub(options.web.latency);
    if spread.is_zero() {
        return options.web.latency;
    }
    options.web.latency + spread.mul_f64(fraction(mix(!options.seed) ^ host).powi(2))
}

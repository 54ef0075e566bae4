//! Passwords in seeds are never stored, so each run must be given them again.

use std::collections::BTreeSet;
use std::sync::mpsc;

use crate::cli::exit::Failure;
use crate::crawl::Seeds;
use crate::seeds::{authority, has_login};

/// Seeds held in memory while looking for logins, and logins noted in one run.
const LOOK_AHEAD: usize = 20_000;

/// Passes `seeds` on, and sends the host of each that holds a login to the receiver.
pub(super) fn watch(seeds: Seeds) -> (Seeds, mpsc::Receiver<String>) {
    let (sender, receiver) = mpsc::channel();
    let mut room = LOOK_AHEAD;
    let seeds = seeds.inspect(move |seed| {
        if let Ok(seed) = seed
            && has_login(&seed.url)
            && room > 0
        {
            room -= 1;
            let _ = sender.send(authority(&seed.url).to_owned());
        }
    });
    (Box::new(seeds), receiver)
}

/// Passes `seeds` on if they hold a login for each of `hosts`.
pub(super) fn require(mut hosts: BTreeSet<String>, mut seeds: Seeds) -> Result<Seeds, Failure> {
    let mut read = Vec::new();
    while let Some(host) = hosts.first() {
        let Some(seed) = seeds.next().filter(|_| read.len() < LOOK_AHEAD).transpose()? else {
            let hint = if read.len() < LOOK_AHEAD { "" } else { ", ahead of the long list" };
            return Err(Failure::Usage(format!(
                "this crawl ran with a login for {host}, and secrets are not stored; give its \
                 seed again with the user name and password{hint}"
            )));
        };
        if has_login(&seed.url) {
            hosts.remove(authority(&seed.url));
        }
        read.push(Ok(seed));
    }
    Ok(Box::new(read.into_iter().chain(seeds)))
}

//! The names that only the system's own resolver can find, such as those of mDNS or some VPNs.

use std::net::ToSocketAddrs;
use std::sync::Arc;

use super::Resolver;

/// Resolves as every other program on the machine does.
pub fn resolver() -> Resolver {
    Arc::new(|name| Ok((name, 0).to_socket_addrs()?.map(|found| found.ip()).collect()))
}

/// Which names the system may know that `/etc/hosts` and the name servers do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SystemNames {
    None,
    /// This machine's, its containers' and those under `.local`.
    Local,
    Any,
}

impl SystemNames {
    pub fn read() -> Self {
        match std::fs::read_to_string("/etc/nsswitch.conf") {
            _ if !cfg!(target_os = "linux") => Self::Any,
            text => Self::of_nsswitch(&text.unwrap_or_default()),
        }
    }

    fn of_nsswitch(text: &str) -> Self {
        let line = text.lines().find_map(|line| line.trim_start().strip_prefix("hosts:"));
        let words = line.unwrap_or_default().split_whitespace();
        let sources = words.take_while(|word| !word.starts_with('#')).map(|word| match word {
            "files" | "dns" => Self::None,
            _ if word.contains(['[', '=', ']']) => Self::None,
            _ if word.starts_with("mdns") || word.starts_with("my") => Self::Local,
            _ => Self::Any,
        });
        sources.max().unwrap_or(Self::None)
    }

    pub fn may_know(self, name: &str) -> bool {
        let name = name.trim_end_matches('.');
        let is_local = !name.contains('.') || name.ends_with(".local");
        self == Self::Any || self == Self::Local && is_local
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_system_is_asked_only_for_names_that_another_source_may_have() {
        for (sources, expected) in [
            ("files dns # ldap", [false, false, false]),
            ("files mdns4_minimal [NOTFOUND=return] dns myhostname", [false, true, true]),
            ("resolve [!UNAVAIL=return] files dns", [true, true, true]),
        ] {
            let system = SystemNames::of_nsswitch(&format!("#hosts: nis\nhosts: {sources}\n"));
            assert_eq!(["a.com", "a.local", "a"].map(|name| system.may_know(name)), expected);
        }
    }
}

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

/// Decides which addresses a discovered link may reach.
#[derive(Clone, Debug)]
pub struct Guard {
    allowed: Vec<IpNet>,
}

impl Guard {
    pub fn new(allow_networks: &[IpNet]) -> Self {
        Self { allowed: allow_networks.to_vec() }
    }

    pub fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        is_public(address) || self.allowed.iter().any(|network| network.contains(&address))
    }
}

/// By the IANA special-purpose address registries: false for what is not globally reachable.
fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => {
            let inner =
                |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
            match address.segments() {
                // NAT64 and 6to4 lead to the IPv4 address inside them.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                    is_public_v4(inner(high, low))
                }
                [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
                [first, ..] => (0x2000..0x4000).contains(&first),
            }
        }
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );
    !(special
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

/// The addresses of a host that needs no DNS: an IP address, or `localhost` and the names below it
/// (RFC 6761). `host` is spelled as a parsed URL spells it, which folds all numeric forms into one.
pub fn literal_addresses(host: &str) -> Option<Vec<IpAddr>> {
    if host.trim_end_matches('.').rsplit('.').next() == Some("localhost") {
        return Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    host.trim_matches(['[', ']']).parse().ok().map(|address| vec![address])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(guard: &Guard, host: &str) -> bool {
        let url = url::Url::parse(&format!("http://{host}/")).unwrap();
        let addresses = literal_addresses(url.host_str().unwrap()).unwrap();
        addresses.into_iter().any(|address| guard.allows(address))
    }

    #[test]
    fn every_spelling_of_a_private_address_is_refused() {
        let private = "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 10.1.2.3 172.16.0.1 \
            172.31.255.255 192.168.0.1 169.254.1.1 100.64.0.1 198.18.0.1 192.0.0.1 224.0.0.1 \
            255.255.255.255 localhost LOCALHOST. a.localhost [::1] [::] [::ffff:127.0.0.1] \
            [::ffff:a00:1] [::10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:7f00:1::] \
            [fe80::1] [fd00::1] [fec0::1] [ff02::1] [2001::1] １２７.0.0.1";
        for host in private.split_whitespace() {
            assert!(!allows(&Guard::new(&[]), host), "{host}");
        }
    }

    #[test]
    fn public_and_allowed_addresses_pass() {
        let public = "1.2.3.4 172.32.0.1 100.128.0.1 [2a00::1] [::ffff:1.2.3.4] [64:ff9b::1.2.3.4]";
        for host in public.split_whitespace() {
            assert!(allows(&Guard::new(&[]), host), "{host}");
        }
        let guard = Guard::new(&["10.0.0.0/8".parse().unwrap()]);
        assert!(allows(&guard, "10.9.9.9") && allows(&guard, "[::ffff:10.9.9.9]"));
        assert!(!allows(&guard, "192.168.0.1"));
        assert_eq!(literal_addresses("notlocalhost"), None);
    }
}

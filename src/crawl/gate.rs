//! What every request passes: the address guard, and the choice of the secrets that go with it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::error::Error;
use super::options::Options;
use crate::fetch::{Guard, Network, basic_login};
use crate::frontier::Reach;
use crate::link::Parts;
use crate::seeds::authority;

const MAX_LOGINS: usize = 10_000;
/// Of each family.
const MAX_ADDRESSES: usize = 4;

/// A seed's user name and password.
struct Login {
    header: HeaderValue,
    over_http: bool,
}

/// Its secrets live only in memory.
pub struct RequestGate {
    guard: Guard,
    /// The headers of each `[hosts]` table that has any.
    host_headers: BTreeMap<String, HeaderMap>,
    logins: RwLock<HashMap<String, Login>>,
    /// Is told of each site that has credentials.
    network: Arc<Network>,
}

impl RequestGate {
    pub fn new(options: &Options, network: Arc<Network>) -> Result<Self, Error> {
        let mut host_headers = BTreeMap::<String, HeaderMap>::new();
        for (host, settings) in &options.hosts {
            for (name, secret) in &settings.headers {
                let key = || format!("hosts.\"{host}\".headers.{name}");
                let name =
                    HeaderName::try_from(name).map_err(|error| Error::setting(key(), error))?;
                let value = HeaderValue::try_from(secret.expose());
                let mut value = value.map_err(|error| Error::setting(key(), error))?;
                value.set_sensitive(true);
                if let Ok(url) = Url::parse(&format!("http://{host}")) {
                    network.credentials.add(&url, [name.clone()]);
                }
                host_headers.entry(host.clone()).or_default().insert(name, value);
            }
        }
        let guard = Guard::new(&options.fetch.allow_networks);
        Ok(Self { guard, host_headers, logins: RwLock::default(), network })
    }

    /// Remembers the login in `seed`, if it has one.
    pub fn add_login(&self, seed: &Url) -> Result<(), Error> {
        let Some(login) = basic_login(seed) else { return Ok(()) };
        let mut logins = self.logins.write().unwrap_or_else(PoisonError::into_inner);
        if logins.len() >= MAX_LOGINS {
            let cause = format!("more than {MAX_LOGINS} hosts have a password");
            return Err(Error::setting("seeds", cause));
        }
        self.network.credentials.add(seed, []);
        let mut header = HeaderValue::try_from(login).expect("base64 is ASCII");
        header.set_sensitive(true);
        logins.insert(
            authority(seed).to_owned(),
            Login { header, over_http: seed.scheme() == "http" },
        );
        Ok(())
    }

    /// Which of a host's addresses, of which it has at least one, connections may go to. A host
    /// `is_trusted` if the user plainly meant it.
    pub fn reach(&self, mut addresses: Vec<IpAddr>, is_trusted: bool) -> Reach {
        let first = addresses[0];
        addresses.retain(|&address| is_trusted || self.guard.allows(address));
        // The first family is tried first, and a route to IPv6 is more often dead.
        let family = |is_v4| addresses.iter().copied().filter(move |it| it.is_ipv4() == is_v4);
        let addresses: Vec<_> =
            [true, false].into_iter().flat_map(|is_v4| family(is_v4).take(MAX_ADDRESSES)).collect();
        if addresses.is_empty() { Reach::Barred(first) } else { Reach::At(addresses) }
    }

    /// The headers that go to this URL's host and to no other. None steps down to http.
    ///
    /// `is_seeded` says whether a seed is on the URL's host and port; if the URL is http, an http seed.
    pub fn secrets_for(
        &self,
        url: Parts<'_>,
        mut is_seeded: impl FnMut() -> Result<bool, Error>,
    ) -> Result<Option<Box<HeaderMap>>, Error> {
        let mut headers = None::<Box<HeaderMap>>;
        let logins = self.logins.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(login) = logins.get(url.authority).filter(|login| url.https || login.over_http)
        {
            headers.get_or_insert_default().insert(AUTHORIZATION, login.header.clone());
        }
        if self.host_headers.is_empty() {
            return Ok(headers);
        }
        for name in [url.host(), url.authority] {
            let Some(table) = self.host_headers.get(name) else { continue };
            // A table without a port is for the default ports, and for those that seeds name.
            if url.https && name == url.authority || is_seeded()? {
                headers.get_or_insert_default().extend(table.clone());
            }
        }
        Ok(headers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crawl::HostOptions;
    use crate::crawl::budget::{Budget, Resources};
    use crate::fetch::Secret;
    use crate::memory::Credit;

    fn gate() -> RequestGate {
        let mut options = Options::new("");
        let headers = vec![("x-token".to_owned(), Secret::new("t"))];
        options.hosts.insert("a.test".into(), HostOptions { headers, ..HostOptions::default() });
        options.fetch.proxy_from_env = false;
        let Budget { network, credit, .. } = Budget::new(&options, Resources::of(&options));
        let network = Network::new(&options.fetch, None, Vec::new(), network, Credit::new(credit));
        RequestGate::new(&options, Arc::new(network.unwrap())).unwrap()
    }

    #[test]
    fn a_secret_goes_only_to_its_own_origin() {
        let gate = gate();
        gate.add_login(&"https://ann:pw@b.test/".parse().unwrap()).unwrap();
        for (url, is_seeded, expected) in [
            ("https://a.test/", false, 1),
            ("http://a.test/", false, 0),
            ("http://a.test/", true, 1),
            ("https://a.test:8/", false, 0),
            ("https://b.test/", false, 1),
            ("http://b.test/", true, 0),
            ("https://c.test/", true, 0),
        ] {
            assert_eq!(
                gate.secrets_for(Parts::of(url), || Ok(is_seeded))
                    .unwrap()
                    .map_or(0, |it| it.len()),
                expected,
                "{url}"
            );
        }
    }

    #[test]
    fn many_addresses_of_one_family_crowd_out_none_of_the_other() {
        let v6 = (0..8).map(|n| IpAddr::from([0x2a00, 0, 0, 0, 0, 0, 0, n]));
        let Reach::At(kept) = gate().reach(v6.chain([[1, 2, 3, 4].into()]).collect(), false) else {
            panic!("they are public");
        };
        assert_eq!(
            kept.iter().map(IpAddr::is_ipv4).collect::<Vec<_>>(),
            [true, false, false, false, false]
        );
    }

    #[test]
    fn private_addresses_are_dropped_unless_the_host_is_trusted() {
        let [private, public] = [[10, 0, 0, 1], [1, 2, 3, 4]].map(IpAddr::from);
        assert!(
            matches!(gate().reach(vec![private, public], false), Reach::At(left) if left == [public])
        );
        assert!(matches!(gate().reach(vec![private], false), Reach::Barred(_)));
        assert!(matches!(gate().reach(vec![private], true), Reach::At(_)));
    }
}

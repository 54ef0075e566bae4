//! Which requests go through a proxy: by the setting, or by the environment as curl reads it.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Position, Url};

use super::credentials::basic_login;
use super::guard::literal_addresses;
use super::options::FetchOptions;

const SETTING: &str = "fetch.proxy";
/// For http, then https, the first that is set. `HTTP_PROXY` is left out because a CGI program
/// gets it from a request's header.
const VARIABLES: [&[&str]; 2] = [
    &["http_proxy", "all_proxy", "ALL_PROXY"],
    &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
];
const USUAL_PORT: u16 = 1080;

/// The setting or variable at fault, and why.
type Refusal = (&'static str, String);

pub struct Proxy {
    pub(super) connector: reqwest::Proxy,
    /// Its URL without the login.
    name: String,
    /// The setting or variable that names it.
    source: &'static str,
    url: Url,
}

impl Proxy {
    fn new(text: &str, source: &'static str) -> Option<Self> {
        let mut url = Url::parse(text).ok().filter(Url::has_host)?;
        // A URL forgets its scheme's default port, so the text is read under another scheme.
        let port = Url::parse(&format!("x{}", text.trim())).ok()?.port();
        let default_port = match url.scheme() {
            "http" if source == SETTING => 80,
            "https" => 443,
            "http" | "socks5" | "socks5h" => USUAL_PORT,
            _ => return None,
        };
        url.set_port(port.or(Some(default_port))).ok()?;
        let name =
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
        if url.scheme() == "socks5" {
            // Otherwise names would be looked up here, and past the address guard.
            url.set_scheme("socks5h").ok()?;
        }
        Some(Self { connector: reqwest::Proxy::all(url.clone()).ok()?, name, source, url })
    }

    /// Its host and port.
    pub(super) fn address(&self) -> String {
        let port = self.url.port_or_known_default().unwrap_or(USUAL_PORT);
        format!("{}:{port}", self.url.host_str().unwrap_or_default())
    }

    pub(super) fn speaks_http(&self) -> bool {
        self.url.scheme().starts_with("http")
    }

    /// The header line with its login, which is empty if it has none. `None` unless it is plain http.
    pub(super) fn plain_login_header(&self) -> Option<String> {
        let header =
            basic_login(&self.url).map(|login| format!("Proxy-Authorization: {login}\r\n"));
        (self.url.scheme() == "http").then(|| header.unwrap_or_default())
    }
}

impl std::fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.name)
    }
}

/// The route of every request.
#[derive(Debug, Default)]
pub struct Proxies {
    /// For http, then https.
    by_scheme: [Option<Proxy>; 2],
    /// `None` unless the proxies come from the environment.
    exceptions: Option<NoProxy>,
}

impl Proxies {
    pub fn new(options: &FetchOptions) -> Result<Self, Refusal> {
        Self::with(options, |name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    fn with(options: &FetchOptions, env: impl Fn(&str) -> Option<String>) -> Result<Self, Refusal> {
        const UNUSABLE: &str = "not an http, https, socks5 or socks5h URL";
        if let Some(secret) = &options.proxy {
            let proxy = || Proxy::new(secret.expose(), SETTING).ok_or((SETTING, UNUSABLE.into()));
            return Ok(Self { by_scheme: [Some(proxy()?), Some(proxy()?)], exceptions: None });
        }
        let first_set = |names: &[&'static str]| {
            names.iter().find_map(|&name| Some((name, env(name).filter(|it| !it.is_empty())?)))
        };
        let (_, no_proxy) = first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
        if !options.proxy_from_env || no_proxy == "*" {
            return Ok(Self::default());
        }
        let [http, https] = VARIABLES.map(|names| {
            let Some((name, value)) = first_set(names) else { return Ok(None) };
            let url = if value.contains("://") { value } else { format!("http://{value}") };
            let advice = "correct it, or ignore it with the setting fetch.proxy_from_env=false";
            Proxy::new(&url, name).map(Some).ok_or_else(|| (name, format!("{UNUSABLE}; {advice}")))
        });
        let by_scheme = [http?, https?];
        let exceptions = by_scheme.iter().any(Option::is_some).then(|| NoProxy::new(&no_proxy));
        Ok(Self { by_scheme, exceptions })
    }

    /// The proxy for a request, or `None` if it goes direct. `host` is as a parsed URL spells it.
    pub fn route(&self, https: bool, host: &str) -> Option<&Proxy> {
        let proxy = self.by_scheme[usize::from(https)].as_ref()?;
        self.exceptions.as_ref().is_none_or(|list| !list.contains(host)).then_some(proxy)
    }

    /// Whether a request's host is a name that only its proxy looks up.
    pub fn resolves(&self, https: bool, host: &str) -> bool {
        self.route(https, host).is_some() && literal_addresses(host).is_none()
    }

    /// For http, then https, whether the environment gives it a proxy.
    pub fn env_schemes(&self) -> [bool; 2] {
        self.by_scheme.each_ref().map(|proxy| proxy.is_some() && self.exceptions.is_some())
    }

    /// Refuses to send directly a scheme that an `earlier` [`Self::env_schemes`] had a proxy for.
    pub fn check_resume(&self, earlier: [bool; 2]) -> Result<(), Refusal> {
        match (0..2).find(|&scheme| earlier[scheme] && self.by_scheme[scheme].is_none()) {
            None => Ok(()),
            Some(scheme) => Err((
                VARIABLES[scheme][0],
                "this crawl ran through a proxy from the environment, which now gives none; set \
                 it again, or connect directly with the setting fetch.proxy_from_env=false"
                    .into(),
            )),
        }
    }

    /// Which requests the environment sends to a proxy, if any, whatever that proxy's address.
    pub fn env_routes(&self) -> Option<String> {
        let schemes = match self.env_schemes() {
            [true, true] => "http and https",
            [true, false] => "http",
            [false, _] => "https",
        };
        Some(format!("from the environment for {schemes}, {}", self.exceptions.as_ref()?))
    }

    /// The proxies in words, without their logins.
    pub fn describe(&self) -> Option<String> {
        let named = |proxy: &Proxy| format!("{} ({})", proxy.name, proxy.source);
        let proxies = match self.by_scheme.each_ref().map(|proxy| proxy.as_ref().map(named)) {
            [None, None] => return None,
            [Some(http), Some(https)] if http == https => http,
            [Some(http), Some(https)] => format!("{http} for http, {https} for https"),
            [Some(http), None] => format!("{http} for http only"),
            [None, Some(https)] => format!("{https} for https only"),
        };
        Some(self.exceptions.iter().fold(proxies, |text, list| format!("{text}, {list}")))
    }
}

/// The hosts that are reached directly: this machine, and those in `no_proxy`.
#[derive(Debug, Default)]
struct NoProxy {
    domains: Vec<String>,
    networks: Vec<IpNet>,
}

impl NoProxy {
    fn new(text: &str) -> Self {
        let mut list = Self::default();
        for entry in text.split([',', ' ', '\t']).map(|entry| entry.trim_matches('.')) {
            match entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
                Ok(network) => list.networks.push(network),
                Err(_) if entry.is_empty() => {}
                Err(_) => list.domains.push(entry.to_ascii_lowercase()),
            }
        }
        list
    }

    fn contains(&self, host: &str) -> bool {
        match literal_addresses(host) {
            Some(addresses) => addresses.iter().map(IpAddr::to_canonical).any(|address| {
                let is_local = address.is_loopback() || address.is_unspecified();
                is_local || self.networks.iter().any(|network| network.contains(&address))
            }),
            None => self.domains.iter().any(|domain| {
                let rest = host.trim_end_matches('.').strip_suffix(domain.as_str());
                rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }),
        }
    }
}

impl std::fmt::Display for NoProxy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("except loopback")?;
        self.domains.iter().try_for_each(|domain| write!(formatter, ", {domain}"))?;
        self.networks.iter().try_for_each(|network| write!(formatter, ", {network}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fetch::Secret;

    /// The proxies for http and https requests to `host`, under `variables` such as `a=1;b=2`.
    fn routes(options: &FetchOptions, variables: &str, host: &str) -> String {
        let env = |name: &str| {
            variables.split(';').find_map(|it| Some(it.strip_prefix(&format!("{name}="))?.into()))
        };
        let proxies = Proxies::with(options, env).unwrap();
        [false, true].map(|https| proxies.route(https, host).map_or("-", |it| &it.name)).join(" ")
    }

    #[test]
    fn variables_are_read_as_curl_reads_them() {
        for (variables, wanted) in [
            ("HTTP_PROXY=a:1", "- -"),
            ("http_proxy=a", "http://a:1080 -"),
            ("http_proxy=http://u:p@a:80/", "http://a -"),
            ("HTTPS_PROXY=https://a", "- https://a"),
            ("HTTPS_PROXY=a:1;https_proxy=b:2", "- http://b:2"),
            ("https_proxy=;HTTPS_PROXY=a:1;ALL_PROXY=socks5://b", "socks5://b:1080 http://a:1"),
            ("http_proxy=a:1;https_proxy=a:1;all_proxy=socks4://b", "http://a:1 http://a:1"),
            ("all_proxy=a:1;NO_PROXY=*", "- -"),
            ("all_proxy=a:1;NO_PROXY=*;no_proxy=x", "http://a:1 http://a:1"),
        ] {
            assert_eq!(
                routes(&FetchOptions::default(), variables, "x.test"),
                wanted,
                "{variables}"
            );
        }
    }

    #[test]
    fn no_proxy_takes_domains_and_networks() {
        let variables = "all_proxy=p:1;no_proxy=A.test, .b.test.,,10.0.0.0/8 fd00::1,2.3.4";
        let is_direct = |host| routes(&FetchOptions::default(), variables, host) == "- -";
        let direct = "a.test x.a.test a.test. b.test 10.1.2.3 [fd00::1] localhost 127.0.0.2 [::1]";
        assert!(direct.split(' ').all(is_direct));
        assert!(!"aa.test a.test.x test 11.0.0.1 [fd00::2] 1.2.3.4".split(' ').any(is_direct));
    }

    #[test]
    fn the_setting_overrides_every_variable() {
        let options = FetchOptions { proxy: Some(Secret::new("http://s")), ..Default::default() };
        assert_eq!(routes(&options, "all_proxy=a;no_proxy=*", "localhost"), "http://s http://s");
    }
}

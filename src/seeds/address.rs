//! A seed's address as people type it.

use url::{Host, Position, Url};

/// Why some text is no seed. No message quotes the text, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadSeed {
    #[error("not a URL ({0})")]
    Malformed(#[from] url::ParseError),
    #[error("only http:// and https:// URLs can be crawled")]
    Scheme,
    #[error("not a URL or a host name")]
    NoHost,
    #[error("there is a space or tab inside; give one URL a line, and write a space as %20")]
    InnerSpace,
    #[error("not UTF-8; save the list as UTF-8")]
    Encoding,
}

/// Reads an http or https URL, or `host[:port][/path]`, which means https, or http for loopback.
pub fn parse_url(text: &str) -> Result<Url, BadSeed> {
    let written_host = text.split(['/', '?', '#']).next().unwrap_or_default();
    // Both `https://` and `mailto:` start with a scheme; `host:8080` does not.
    let scheme = written_host.split_once(':').filter(|(scheme, rest)| {
        scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && !rest.starts_with(|first: char| first.is_ascii_digit())
    });
    let url = match scheme {
        Some(_) => Url::parse(text)?,
        None => parse_bare(text, written_host)?,
    };
    let is_name = |name: &str| {
        name.starts_with(|first: char| first != '.')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
    };
    if !matches!(url.scheme(), "http" | "https") {
        Err(BadSeed::Scheme)
    } else if url.domain().is_some_and(|name| !is_name(name)) {
        Err(BadSeed::NoHost)
    } else {
        Ok(url)
    }
}

fn parse_bare(text: &str, written_host: &str) -> Result<Url, BadSeed> {
    let url = Url::parse(&format!("https://{text}")).map_err(|_| BadSeed::NoHost)?;
    // A column title, a number, a path or an email address would all parse as a host.
    let is_meant = match url.host() {
        _ if written_host.is_empty() || written_host.contains('@') => false,
        Some(Host::Domain(name)) => name == "localhost" || written_host.contains(['.', ':']),
        Some(Host::Ipv4(address)) => written_host.starts_with(&address.to_string()),
        _ => true,
    };
    if !is_meant {
        Err(BadSeed::NoHost)
    } else if is_loopback(&url) || url.port() == Some(80) {
        Ok(Url::parse(&format!("http://{text}"))?)
    } else {
        Ok(url)
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether a list's line, parsed as `url`, plainly names this machine or a private network.
/// Link-local addresses and numeric spellings such as `2130706433` do not count.
pub(super) fn is_plainly_local(url: &Url, line: &str) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => {
            let written = line.split_once("://").map_or(line, |(_, rest)| rest);
            let written = written.split(['/', '\\', '?', '#']).next().unwrap_or_default();
            let written = written.rsplit('@').next().unwrap_or_default();
            (address.is_loopback() || address.is_private())
                && written.split(':').next() == url.host_str()
        }
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local(),
        None => false,
    }
}

/// Whether `text` starts with `http://` or `https://`.
pub(super) fn has_scheme(text: &str) -> bool {
    let scheme = text.split_once("://").unwrap_or_default().0;
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

/// `host` or `host:port`.
pub fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// Whether `url` holds a user name or a password.
pub fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// `url` as it may be shown or stored.
pub fn without_login(url: &Url) -> String {
    [&url[..Position::BeforeUsername], &url[Position::BeforeHost..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_host_gets_its_scheme() {
        for (text, url) in [
            ("Example.COM/A?u=http://x", "https://example.com/A?u=http://x"),
            ("example.com:80", "http://example.com/"),
            ("bücher.example", "https://xn--bcher-kva.example/"),
            ("localhost:8080/a", "http://localhost:8080/a"),
            ("127.0.0.2:443", "http://127.0.0.2:443/"),
            ("[::1]:81", "http://[::1]:81/"),
            ("10.0.0.1", "https://10.0.0.1/"),
            ("HTTP://wiki", "http://wiki/"),
        ] {
            assert_eq!(parse_url(text).unwrap().as_str(), url);
        }
    }

    #[test]
    fn other_text_is_no_seed() {
        for text in ["url", "42", "1.5", "/a.b", "ann@example.com", "a.com,b.com", "http://../"] {
            assert_eq!(parse_url(text), Err(BadSeed::NoHost), "{text}");
        }
        for text in ["ftp://example.com", "mailto:ann@example.com", "htps://example.com"] {
            assert_eq!(parse_url(text), Err(BadSeed::Scheme), "{text}");
        }
    }

    #[test]
    fn only_plain_local_addresses_are_trusted_in_a_list() {
        let trusted = |line| is_plainly_local(&parse_url(line).unwrap(), line);
        for line in ["localhost:1", "http://a:b@127.0.0.1/", "192.168.1.1:8/", "http://[fd00::1]"] {
            assert!(trusted(line), "{line}");
        }
        for line in ["wiki.corp", "169.254.0.1", "http://2130706433/127.0.0.1", "http://[fe80::1]"]
        {
            assert!(!trusted(line), "{line}");
        }
    }
}

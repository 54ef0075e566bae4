use url::Url;

/// Makes `url` what the crawler stores and requests: no fragment, user name or password.
/// Returns `None` unless it is http or https.
pub fn crawlable(mut url: Url) -> Option<Url> {
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    url.set_fragment(None);
    if !url.username().is_empty() || url.password().is_some() {
        url.set_password(None).and_then(|()| url.set_username("")).ok()?;
    }
    Some(url)
}

/// The pieces of a URL that [`crawlable`] returned, found without parsing it again.
#[derive(Clone, Copy, Debug)]
pub struct Parts<'a> {
    pub url: &'a str,
    pub https: bool,
    /// The host, and the port unless it is the scheme's default. Politeness is kept by this name.
    pub authority: &'a str,
    pub path_and_query: &'a str,
}

impl<'a> Parts<'a> {
    pub fn of(url: &'a str) -> Self {
        let secure = url.strip_prefix("https://");
        let rest = secure.or_else(|| url.strip_prefix("http://")).unwrap_or(url);
        let slash = rest.bytes().position(|byte| byte == b'/').unwrap_or(rest.len());
        let (authority, path_and_query) = rest.split_at(slash);
        Self { url, https: secure.is_some(), authority, path_and_query }
    }

    /// The scheme and authority, without a closing slash.
    pub fn origin(&self) -> &'a str {
        &self.url[..self.url.len() - self.path_and_query.len()]
    }

    /// The host as a URL spells it: an IPv6 address has brackets.
    pub fn host(&self) -> &'a str {
        let digits = self.authority.bytes().rev().take_while(u8::is_ascii_digit).count();
        self.authority[..self.authority.len() - digits].strip_suffix(':').unwrap_or(self.authority)
    }

    /// `:` and the port, or nothing for the scheme's default.
    pub fn port_suffix(&self) -> &'a str {
        &self.authority[self.host().len()..]
    }

    pub fn path(&self) -> &'a str {
        self.path_and_query.split_once('?').map_or(self.path_and_query, |(path, _)| path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_agree_with_the_url_parser() {
        for text in
            ["http://a.b", "https://u:p@a.b:8/x/y?q=/?#f", "http://[::1]/", "http://[::1]:9/?"]
        {
            let url = crawlable(Url::parse(text).unwrap()).unwrap();
            let parts = Parts::of(url.as_str());
            assert_eq!(parts.https, url.scheme() == "https");
            assert_eq!(Some(parts.host()), url.host_str());
            assert_eq!(parts.path(), url.path());
            assert_eq!(parts.origin(), url.origin().ascii_serialization());
            let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
            assert_eq!(parts.port_suffix(), port);
        }
        assert_eq!(crawlable(Url::parse("mailto:a@b").unwrap()), None);
    }
}

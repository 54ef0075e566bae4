//! Keeps out of the archive the secrets that a server sends to a logged-in crawl.

use std::sync::{PoisonError, RwLock};

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::cookies::{cookie_name, site};

/// A header with one of these in its name may carry a secret.
const SECRET_WORDS: [&str; 10] =
    ["cookie", "auth", "token", "session", "csrf", "xsrf", "jwt", "secret", "api-key", "apikey"];

/// Stands for every site.
const EVERYWHERE: &str = "";

/// The sites that the crawl has credentials for, each with the names of its configured headers.
/// A site is a registrable domain, since that is how far a cookie reaches.
#[derive(Debug, Default)]
pub struct Credentials(RwLock<HashMap<String, Vec<HeaderName>>>);

impl Credentials {
    pub fn add(&self, url: &Url, headers: impl IntoIterator<Item = HeaderName>) {
        let mut sites = self.0.write().unwrap_or_else(PoisonError::into_inner);
        sites.entry(site(url).to_owned()).or_default().extend(headers);
    }

    /// Notes headers that any site may have been sent.
    pub fn add_everywhere<'a>(&self, headers: impl IntoIterator<Item = &'a HeaderName>) {
        let mut sites = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let known = sites.entry(EVERYWHERE.to_owned()).or_default();
        for name in headers {
            if !known.contains(name) {
                known.push(name.clone());
            }
        }
    }

    /// The headers of a response from `url`, as they may be stored.
    pub fn redact(&self, url: &Url, headers: &HeaderMap) -> HeaderMap {
        let mut headers = headers.clone();
        let sites = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if sites.is_empty() {
            return headers;
        }
        let lists = [site(url), EVERYWHERE].map(|site| sites.get(site));
        let is_secret =
            |name: &HeaderName| lists.iter().flatten().any(|list| is_secret(name, list));
        for (name, value) in headers.iter_mut().filter(|(name, _)| is_secret(name)) {
            let cookie = cookie_name(value.as_bytes()).filter(|_| name == "set-cookie");
            let blank =
                cookie.and_then(|name| HeaderValue::from_bytes(&[name, b"="].concat()).ok());
            *value = blank.unwrap_or(HeaderValue::from_static(""));
        }
        headers
    }
}

/// The user name and password in `url` as the value of an `Authorization` header, if it has any.
pub fn basic_login(url: &Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = data_encoding::BASE64.encode(&percent_decode_str(&pair).collect::<Vec<_>>());
    (pair != ":").then(|| format!("Basic {encoded}"))
}

fn is_secret(name: &HeaderName, configured: &[HeaderName]) -> bool {
    let text = name.as_str();
    // A replay needs these, even where a request header has the same name.
    let is_needed = text.starts_with("content-")
        || ["transfer-encoding", "cache-control", "www-authenticate"].contains(&text);
    !is_needed && (configured.contains(name) || SECRET_WORDS.iter().any(|word| text.contains(word)))
}
